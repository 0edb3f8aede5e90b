-- Applies a batch of calls to counters, in order. Each counter is read once and written at most once.
--
-- KEYS     the counters; then the recent resets, if ARGV[1] says so; then the lists, if ARGV[3] is given
-- ARGV[1]  doubles: the time (-1 for Redis's own), the grace added to expiries, the time after which the caller
--          has stopped waiting, 1 if the resets are given, and then sets of ten terms
-- ARGV[2]  runs of checks, each a kind, a set of terms, a key and a length. The kinds:
--            NEXT_KEYS           calls of one check each, on this key and those after it
--            SAME_KEY            calls of one check each, all on this key
--            FIRST_TRIAL, TRIAL  the checks of one call, to see if all have room; they get no reply
--            AFTER_TRIAL         the same checks again, to be charged if all had room
-- ARGV[3]  the version of the lists that the caller has seen; if they have changed, nothing is applied
-- Returns  doubles: the time; then for each check the units in use before it and the timing of its reset, and for a
--          check without room the timing of its retry. It stops short, between two calls, after too much work.
--          If the batch is late, the time is negative and its calls were only peeked at.
local call, decode, encode, unpack = redis.call, struct.unpack, struct.pack, unpack or table.unpack
local PEEK, TAKE, CHARGE, REFUND, RESET, RESTORE = 0, 1, 2, 3, 4, 5
local NEXT_KEYS, SAME_KEY, FIRST_TRIAL, TRIAL, AFTER_TRIAL = 0, 1, 2, 3, 4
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
local stored, heads, expiries, logs = {}, {}, {}, {}
local work, usesStrings, saveLog = 0, false, nil

-- Without `expires` the key keeps the expiry that it has.
local function rewrite(k, value, expires)
  stored[k], heads[k], expiries[k], work = value, nil, expires or expiries[k] or KEEP_EXPIRY, work + #value / 64
end

-- Turning a number into text is slow, and a batch needs the same few again and again.
local texts = {}
local function text(number)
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
local algorithms = {}
ALGORITHMS()

if usesStrings then
  stored = call('MGET', unpack(KEYS, 1, counters))
end

local runs, allTerms, termsInUse, isRefused = ARGV[2], {}, nil, false
local asked, amount, usage, add, refund, timing, restore
local reply, size = { now > deadline and -now or now, 0, 0, 0 }, 1
for at = 1, #runs, 6 do
  local kind, terms, k, length = decode('<BHHB', runs, at)
  if work > MOST_WORK and kind <= FIRST_TRIAL then
    break
  end
  if terms ~= termsInUse then
    local values, algorithm = allTerms[terms] or { decode('<dddddddddd', ARGV[1], terms * 80 - 47) }, nil
    asked, algorithm, window, count, capacity, amount, chargeId, periodStart, periodEnd, nextPeriodEnd = unpack(values)
    local steps = algorithms[algorithm]
    allTerms[terms], termsInUse = values, terms
    usage, add, refund, timing, restore = steps[1], steps[2], steps[3], steps[4], steps[5]
    asked = asked == TAKE and now > deadline and PEEK or asked
  end

  if kind == FIRST_TRIAL or kind == TRIAL then
    isRefused = kind == TRIAL and isRefused or usage(k) + amount > capacity
  elseif kind == SAME_KEY and asked == TAKE and usage(k) + length * amount <= capacity then
    local used = usage(k)
    if amount > 0 then
      add(k, length * amount)
    end
    local reset = timing(1)
    for turn = 0, length - 1 do
      reply[size + 1] = used + turn * amount
      size = size + 2
      reply[size] = reset
    end
  else
    local verb, stride = kind == AFTER_TRIAL and isRefused and PEEK or asked, kind == NEXT_KEYS and 1 or 0
    for _ = 1, length do
      local used = usage(k, verb)
      reply[size + 1] = used
      size = size + 2
      if used + amount > capacity and verb <= TAKE then
        reply[size] = timing(math.min(used, math.max(1, used - capacity + 1)))
        size = size + 1
        reply[size] = amount <= capacity and timing(used + amount - capacity) or 0
      elseif verb <= CHARGE then
        if verb ~= PEEK and amount > 0 then
          add(k, amount)
        end
        reply[size] = timing(1)
      else
        reply[size] = 0
        if verb == RESET then
          call('UNLINK', KEYS[k])
          stored[k], heads[k], expiries[k], logs[k] = false, nil, nil, nil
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
      if work > MOST_WORK then
        break
      end
      k = k + stride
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
  elseif logs[k] then
    saveLog(logs[k])
  end
end
return encode('<' .. string.rep('d', size), unpack(reply, 1, size))
