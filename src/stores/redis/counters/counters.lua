-- Applies a batch of calls to counters, in order. Each counter is read once and written at most once.
--
-- KEYS     the counters; then the recent resets, if ARGV[1] says so; then the lists, if ARGV[3] is given
-- ARGV[1]  doubles: the time (-1 for Redis's own), the grace added to expiries, the time after which the caller
--          has stopped waiting, 1 if the resets are given, and then sets of ten terms
-- ARGV[2]  runs of checks. Each has a kind, a set of terms, its first key, the step to the next key, and its first and
--          last call. The kinds:
--            ALONE               calls of one check each
--            FIRST_TRIAL, TRIAL  checks of a group of calls, to see which calls lack room; they get no reply
--            IN_GROUP            checks of that group, which are charged unless their call has been found to lack room
-- ARGV[3]  the version of the lists that the caller has seen; if they have changed, nothing is applied
-- Returns  doubles: the time; then for each check the units in use before it and the timing of its reset. A check
--          without room has -1 - units instead, and also the timing of its retry. It stops short, between two calls
--          or groups, after too much work. If the batch is late, the time is negative and its calls were only peeked at.
local call, decode, encode, unpack = redis.call, struct.unpack, struct.pack, unpack or table.unpack
local PEEK, TAKE, CHARGE, REFUND, RESET, RESTORE = 0, 1, 2, 3, 4, 5
local ALONE, FIRST_TRIAL, TRIAL, IN_GROUP = 0, 1, 2, 3
-- No stored time is this late, so a value that holds one is corrupt and counts as absent.
local FAR = 2 ^ 47
local MOST_WORK, KEEP_EXPIRY, MAX_SKEW = 500, 0, 100
local RESETS_KEPT, RESETS_KEPT_MS = 10000, 86400000

local now, grace, deadline, hasResets = decode('<dddd', ARGV[1])
if now < 0 then
  local time = call('TIME')
  now = time[1] * 1000 + math.floor(time[2] / 1000)
end

local counters = #KEYS
if ARGV[3] then
  local version = redis.pcall('HGET', KEYS[counters], 'stamp')
  if (type(version) == 'string' and version or '') ~= ARGV[3] then
    return encode('<d', now)
  end
  counters = counters - 1
end
-- A sorted set: counters, by the time of their last reset.
local resets, resetCount = hasResets == 1 and KEYS[counters], nil
counters = counters - hasResets

-- By key: the whole value; new bytes for its start; the expiry of a value that is rewritten; a sliding log in use.
local heads, expiries, stored, logs = {}, {}, nil, nil
local work, usesStrings, saveLog = 0, false, nil

-- Without `expires` the key keeps the expiry that it has.
local function rewrite(k, value, expires)
  stored[k], heads[k], expiries[k], work = value, nil, expires or expiries[k] or KEEP_EXPIRY, work + #value / 64
end

-- Turning a number into text is slow, and a batch needs the same few again and again.
local texts
local function text(number)
  texts = texts or {}
  local found = texts[number] or string.format('%d', number)
  texts[number] = found
  return found
end

-- The terms of the check at hand, which the steps read. For a refund, `periodStart` is the time of the charge.
local window, count, capacity, chargeId, periodStart, periodEnd, nextPeriodEnd

-- Setting an expiry is slow, so a sliding key gets one for a quarter of its window at a time. This gives the new
-- expiry, if its newest hit has moved on to another quarter.
local function laterExpiry(before, newest)
  local quarter = newest * 4 / window
  quarter = quarter - quarter % 1
  return before * 4 / window < quarter and math.ceil((quarter + 5) * window / 4)
end

-- script.ts puts the algorithms that this batch needs here. Each file defines the steps of algorithm.ts:
--   usage(k, verb)     reads KEYS[k] and returns the units in use; the other steps work on what it read
--   add(k, amount)     charges the counter
--   refund(k, amount)  gives back up to `amount` of the charge that `chargeId` names
--   restore(k, amount) adds the charge that `chargeId` names, which was made earlier elsewhere
--   timing(units)      returns the number that tells when `units` come back; after `add`, only for one unit
-- Where there are several, `algorithms` keeps the steps of each.
local usage, add, timing, refund, restore, algorithms
ALGORITHMS()

stored = usesStrings and call('MGET', unpack(KEYS, 1, counters)) or {}

local runs, allTerms, termsInUse, refused, verb, amount = ARGV[2], nil, nil, nil, nil, nil
local reply, size = { now > deadline and -now or now, 0, 0, 0 }, 1
for at = 1, #runs, 8 do
  local kind, terms, k, step, first, last = decode('<BHHBBB', runs, at)
  if work > MOST_WORK and kind <= FIRST_TRIAL then
    break
  end
  if terms ~= termsInUse then
    local values, algorithm = allTerms and allTerms[terms], nil
    if values then
      verb, algorithm, window, count, capacity, amount, chargeId, periodStart, periodEnd, nextPeriodEnd = unpack(values)
    else
      verb, algorithm, window, count, capacity, amount, chargeId, periodStart, periodEnd, nextPeriodEnd =
        decode('<dddddddddd', ARGV[1], terms * 80 - 47)
      -- The first are not kept, as most batches have no others.
      if termsInUse then
        allTerms = allTerms or {}
        allTerms[terms] =
          { verb, algorithm, window, count, capacity, amount, chargeId, periodStart, periodEnd, nextPeriodEnd }
      end
    end
    if algorithms then
      local steps = algorithms[algorithm]
      usage, add, timing, refund, restore = steps[1], steps[2], steps[3], steps[4], steps[5]
    end
    verb, termsInUse = verb == TAKE and now > deadline and PEEK or verb, terms
  end

  local most, charges = verb <= TAKE and capacity - amount or FAR * FAR, verb ~= PEEK and amount > 0
  if kind == FIRST_TRIAL or kind == TRIAL then
    for turn = first, last do
      if usage(k) > most then
        refused = refused or {}
        refused[turn] = true
      end
      k = k + step
    end
  elseif step == 0 and last > first and verb == TAKE and (kind == ALONE or not refused)
    and usage(k) + (last - first) * amount <= most then
    local used = usage(k)
    if charges then
      add(k, (last - first + 1) * amount)
    end
    local reset = timing(1)
    for turn = 0, last - first do
      reply[size + 1] = used + turn * amount
      size = size + 2
      reply[size] = reset
    end
  else
    for turn = first, last do
      local used = usage(k, verb)
      reply[size + 1] = used
      size = size + 2
      if used > most then
        reply[size - 1], reply[size] = -1 - used, timing(math.min(used, math.max(1, used - capacity + 1)))
        size = size + 1
        reply[size] = amount <= capacity and timing(used + amount - capacity) or 0
        if kind == IN_GROUP then
          refused = refused or {}
          refused[turn] = true
        end
      elseif verb <= CHARGE then
        if charges and not (refused and refused[turn]) then
          add(k, amount)
        end
        reply[size] = timing(1)
      else
        reply[size] = 0
        if verb == RESET then
          call('UNLINK', KEYS[k])
          stored[k], heads[k], expiries[k] = false, nil, nil
          if logs then
            logs[k] = nil
          end
          if resets then
            call('ZADD', resets, text(now), KEYS[k])
            call('ZREMRANGEBYRANK', resets, '0', text(-RESETS_KEPT - 1))
            call('PEXPIRE', resets, text(RESETS_KEPT_MS))
            resetCount = 1
          end
        elseif verb == RESTORE then
          if used < capacity then
            restore(k, math.min(amount, capacity - used))
          end
        elseif amount > 0 then
          resetCount = resetCount or resets and call('ZCARD', resets) or 0
          local resetAt = resetCount > 0 and call('ZSCORE', resets, KEYS[k])
          if not resetAt or tonumber(resetAt) < periodStart then
            refund(k, amount)
          end
        end
      end
      if work > MOST_WORK and kind == ALONE then
        break
      end
      k = k + step
    end
  end
end

for k = 1, counters do
  local head, expires = heads[k], expiries[k]
  if expires then
    local value = head and head .. stored[k]:sub(#head + 1) or stored[k]
    if expires == KEEP_EXPIRY then
      call('SET', KEYS[k], value, 'KEEPTTL')
    else
      call('SET', KEYS[k], value, 'PX', text(expires - now + grace))
    end
  elseif head then
    call('SETRANGE', KEYS[k], '0', head)
  elseif logs and logs[k] then
    saveLog(logs[k])
  end
end
return encode(size == 3 and '<ddd' or '<' .. string.rep('d', size), unpack(reply, 1, size))
