-- The twin of sliding-log.ts, for counters.lua, which says what each step is given and returns.
-- Reads and writes a sorted set with one member for each admission, scored by its time. Its timing is the wait.
-- Member: time, a sequence number that makes it unique, its units, and a summary of the set as it then stood (total
-- units, oldest time). Only the newest member's summary is read, which spares adding up the window.
local MEMBER, SIZE = '>I6I4ddI6', 32
-- The most members that one step reads, so that a huge log cannot hold Redis up.
local MOST = 500

local function fields(member)
  if member and #member == SIZE then
    return decode(MEMBER, member)
  end
  return 0, 0, 0, 0, 0
end

local function members(log, from, howMany)
  local found = call('ZRANGE', log.key, text(from), text(from + howMany - 1))
  work = work + #found
  return found
end

local function replace(log, old, time, new)
  if new ~= old then
    call('ZADD', log.key, text(time), new)
    call('ZREM', log.key, old)
  end
end

-- `log.added` is set once the log has changed. If it holds no admissions, the newest member's summary is updated.
local function save(log)
  local added = log.added
  if added and added[1] then
    call('ZADD', log.key, unpack(added))
    if log.expires then
      call('PEXPIRE', log.key, text(log.expires - now + grace))
    end
  elseif added then
    local last = call('ZRANGE', log.key, '-1', '-1')[1]
    local time, sequence, units = fields(last)
    if last then
      replace(log, last, time, encode(MEMBER, time, sequence, units, log.total, log.oldest))
    end
  end
  log.added, log.expires = false, false
end
logs, saveLog = {}, save

local function append(log, time, amount)
  if time > log.newest then
    log.expires = laterExpiry(log.newest, time) or log.expires
    log.newest, log.sequence = time, 0
  end
  log.sequence, log.total = log.sequence + 1, log.total + amount
  local added, member = log.added, encode(MEMBER, log.newest, log.sequence, amount, log.total, log.oldest)
  if added then
    added[#added + 1], added[#added + 2] = text(log.newest), member
  else
    log.added = { text(log.newest), member }
  end
end

-- Moves the newest member back to now, and the others with it. Those past MOST join the oldest that is kept.
local function shiftBack(log)
  local kept, step, rest = members(log, -MOST, MOST), log.newest - now, log.total
  for _, member in ipairs(kept) do
    rest = rest - select(3, fields(member))
  end
  call('UNLINK', log.key)
  log.newest, log.total, log.oldest = -window, 0, fields(kept[1]) - step
  for index, member in ipairs(kept) do
    local time, _, units = fields(member)
    append(log, time - step, index == 1 and units + math.max(0, rest) or units)
  end
  save(log)
end

-- Removes what has left the window. Any that are too many to remove now count as `stale`, at one unit each.
local function trim(log, cutoff)
  local removed, chunk = 0, 4
  while removed < MOST and log.oldest <= cutoff do
    local found = members(log, removed, chunk)
    for index, member in ipairs(found) do
      local time, _, units = fields(member)
      log.oldest = time
      if time > cutoff or index == chunk then
        break
      end
      removed, log.total = removed + 1, math.max(0, log.total - units)
    end
    if #found < chunk then
      break
    end
    chunk = math.min(chunk * 8, MOST / 2)
  end
  if removed > 0 then
    call('ZREMRANGEBYRANK', log.key, '0', text(removed - 1))
    log.added = {}
  end
  if log.oldest <= cutoff then
    log.stale = call('ZCOUNT', log.key, '-inf', text(cutoff))
  end
end

local function open(k)
  local key, cutoff = KEYS[k], now - window
  local found = redis.pcall('ZRANGE', key, '-1', '-1')
  local newest, sequence, _, total, oldest = fields(found[1])
  if not (newest > cutoff and total > 0) then
    if found[1] or found.err then
      call('UNLINK', key)
    end
    newest, sequence, total, oldest = -window, 0, 0, now
  end
  local log = {
    key = key, newest = newest, sequence = sequence, total = total, oldest = oldest,
    stale = 0, added = false, expires = false,
  }
  if newest > now + MAX_SKEW then
    shiftBack(log)
  end
  if log.oldest <= cutoff then
    trim(log, cutoff)
  end
  logs[k], work = log, work + 3
  return log
end

-- The log that `usage` last read.
local log

function usage(k)
  log = logs[k] or open(k)
  return log.total > log.stale and log.total - log.stale or 0
end

function add(_, amount)
  append(log, now, amount)
end

function refund(k, amount)
  if log.total <= log.stale or chargeId <= now - window then
    return
  end
  save(log)
  local left, score = amount, text(chargeId)
  while left > 0 do
    local member = call('ZRANGEBYSCORE', log.key, score, score, 'LIMIT', '0', '1')[1]
    if not member then
      break
    end
    local time, sequence, units = fields(member)
    if units > left then
      replace(log, member, time, encode(MEMBER, time, sequence, units - left, 0, 0))
    else
      call('ZREM', log.key, member)
    end
    log.total, left, work = log.total - math.min(units, left), left - units, work + 4
  end
  log.oldest, log.added = fields(members(log, 0, 1)[1]), {}
  save(log)
  logs[k] = nil
end

function restore(_, amount)
  local time = math.min(chargeId, now)
  if time <= now - window then
    return
  end
  log.oldest = math.min(log.oldest, time)
  if time >= log.newest then
    return append(log, time, amount)
  end
  save(log)
  log.total, log.added, work = log.total + amount, {}, work + 4
  call('ZADD', log.key, text(time), encode(MEMBER, time, 0, amount, log.total, now))
end

-- Past MOST members, every unit is taken to be a member: exact at a cost of 1, and never early.
function timing(wanted)
  if wanted <= 1 and log.stale == 0 then
    return log.oldest + window - now
  end
  save(log)
  local rank = log.stale
  for _, member in ipairs(members(log, rank, math.max(1, math.min(wanted, MOST)))) do
    local time, _, units = fields(member)
    if units >= wanted then
      return time + window - now
    end
    rank, wanted = rank + 1, wanted - units
  end
  local member = members(log, rank + wanted - 1, 1)[1]
  return (member and fields(member) or log.newest) + window - now
end
