-- Changes and reads the bans, allowances, quotas and plans, a bounded number at a time.
--
-- KEYS[1]  hash: entry id -> JSON; `stamp` -> "epoch:version"; `floor` -> the newest removal that has been forgotten
-- KEYS[2]  sorted set: ids, removed ones too, by the version of their last change
-- KEYS[3]  sorted set: the same ids, by when they can be forgotten
-- KEYS[4]  list: the changes of a large edit that is committed and not yet applied
-- KEYS[5]  for `commit`: the list in which that edit was staged
-- ARGV     the time ('' for Redis's own), then one of
--            write CHANGE...      returns 1; a change is four lines: a condition, keep-until, id, JSON (empty to remove
--                                 the entry). The condition is empty, the start of the entry that it replaces, `shorter`
--                                 to replace only an entry that ends no later, or `<` and a time,
--                                 which the entry's last change must be before
--            forget               drops some entries that have run out; returns 1 if there may be more
--            commit COUNT         returns 1 if committed, 0 while another edit is being applied, -1 if staging was lost
--            read EPOCH VERSION IS_RELOADING
--                                 returns epoch, version reached, whether there is more, whether it started over, the
--                                 floor, and lines of id and JSON in turn, with the time of a removal in place of JSON
local call, unpack = redis.call, unpack or table.unpack
local entries, changes, expiries, pending = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local PAGE, DRAIN, FORGET, REMOVAL_KEPT_MS = 400, 100, 200, 600000
-- The keys outlive their last entry by a week, so that a process that was cut off can tell a lifted ban from a lost one.
-- Redis frees a key that expires in one go, so large ones never do, and `forget` empties them in steps.
local GRACE_MS, LARGEST_EXPIRING = 604800000, 1000

local function text(number)
  return string.format('%d', number)
end

-- Redis gives a score as text and Dragonfly as a number, and not every Lua can read 'inf'.
local function numberIn(score)
  return tonumber(score) or math.huge
end

local time = call('TIME')
local now = tonumber(ARGV[1]) or time[1] * 1000 + math.floor(time[2] / 1000)
local meta = call('HMGET', entries, 'stamp', 'floor')
local epoch, version = string.match(meta[1] or '', '^([%d.]+):(%d+)$')
local floor = tonumber(meta[2] or 0) or 0
version = tonumber(version or 0)
local versionBefore = version

local function endOf(entry)
  return numberIn(string.match(entry, '"until":(%w+)') or 0)
end

-- A change may name the start of the entry that it replaces. If another has come since, that one stays, and is announced
-- again so that the change's maker learns of it.
local function isOvertaken(id, replacedSince, new)
  local old = replacedSince ~= '' and call('HGET', entries, id)
  if replacedSince == 'shorter' then
    return old and endOf(old) > endOf(new)
  end
  local keepUntil = old and call('ZSCORE', expiries, id)
  return keepUntil and numberIn(keepUntil) > now and string.match(old, '"since":(%d+)') ~= replacedSince
end

local function removalTime(id)
  local keepUntil = numberIn(call('ZSCORE', expiries, id) or math.huge)
  return keepUntil < math.huge and keepUntil - REMOVAL_KEPT_MS or 0
end

local function lastChange(id)
  local old = call('HGET', entries, id)
  return old and (tonumber(string.match(old, '"since":(%d+)') or 0)) or removalTime(id)
end

-- A removal is recorded even if there is no entry, as a process may be about to write a lost one back.
local function apply(change)
  local condition, keepUntil, id, value = string.match(change, '^(.-)\n(.-)\n(.-)\n(.*)$')
  local before = tonumber(string.match(condition, '^<(%d+)$') or '')
  if before and lastChange(id) >= before then
    return
  elseif value == '' then
    call('ZADD', expiries, text(now + REMOVAL_KEPT_MS), id)
    call('HDEL', entries, id)
  elseif before or not isOvertaken(id, condition, value) then
    call('HSET', entries, id, value)
    call('ZADD', expiries, keepUntil, id)
  end
  version = version + 1
  call('ZADD', changes, text(version), id)
end

local function forget(most)
  local ids = call('ZRANGEBYSCORE', expiries, '-inf', text(now), 'LIMIT', '0', text(most))
  for _, id in ipairs(ids) do
    if call('HDEL', entries, id) == 0 then
      floor = math.max(floor, tonumber(call('ZSCORE', changes, id) or 0))
    end
    call('ZREM', changes, id)
    call('ZREM', expiries, id)
  end
  return #ids
end

-- The keys expire together after their last entry, and never while one entry holds until it is lifted.
local function save()
  epoch = epoch or time[1] .. '.' .. time[2]
  call('HSET', entries, 'stamp', epoch .. ':' .. text(version), 'floor', text(floor))
  local last = numberIn(call('ZRANGE', expiries, '-1', '-1', 'WITHSCORES')[2] or 0)
  for index = 1, 3 do
    if last == math.huge or call('LLEN', pending) > 0 or call('ZCARD', expiries) > LARGEST_EXPIRING then
      call('PERSIST', KEYS[index])
    else
      call('PEXPIRE', KEYS[index], text(math.max(0, last - now) + GRACE_MS))
    end
  end
end

local function finish()
  if version > versionBefore then
    forget(version - versionBefore + 20)
    save()
    -- For idle processes, which seldom poll. The user may lack the permission.
    redis.pcall('PUBLISH', entries, '')
  end
end

if ARGV[2] == 'forget' then
  local forgotten = forget(FORGET)
  if forgotten > 0 then
    save()
  end
  return forgotten == FORGET and 1 or 0
elseif ARGV[2] == 'write' then
  for index = 3, #ARGV do
    apply(ARGV[index])
  end
  finish()
  return 1
elseif ARGV[2] == 'commit' then
  if call('LLEN', KEYS[5]) ~= tonumber(ARGV[3]) then
    return -1
  elseif call('RENAMENX', KEYS[5], pending) == 0 then
    return 0
  end
  call('PERSIST', pending)
  version = version + 1
  finish()
  return 1
end

local waiting = call('LLEN', pending)
for _, change in ipairs(waiting > 0 and call('LPOP', pending, text(DRAIN)) or {}) do
  apply(change)
end
finish()

local reached = tonumber(ARGV[4])
local startsOver = (epoch or '') ~= ARGV[3] or reached > version or (reached < floor and ARGV[5] == '0')
local ids = call('ZRANGEBYSCORE', changes, '(' .. text(startsOver and 0 or reached), '+inf', 'LIMIT', '0', text(PAGE))
local lines = {}
for index, value in ipairs(#ids > 0 and call('HMGET', entries, unpack(ids)) or {}) do
  lines[index] = ids[index] .. '\n' .. (value or text(removalTime(ids[index])))
end
reached = #ids == PAGE and tonumber(call('ZSCORE', changes, ids[PAGE])) or version
local hasMore = reached < version or waiting > DRAIN
return { epoch or '', reached, hasMore and 1 or 0, startsOver and 1 or 0, floor, table.concat(lines, '\n') }
