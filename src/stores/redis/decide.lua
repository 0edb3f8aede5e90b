-- Applies a batch of calls in order. Each counter is read once and written at most once.
--
-- KEYS     the counters; then the lists, if ARGV[3] is given
-- ARGV[1]  doubles: the time (-1 for Redis's own), the grace added to expiries, then sets of ten terms
-- ARGV[2]  runs of checks, each a role, a set of terms, a key and a length. The roles:
--            ACROSS          calls of one check each, on this key and those after it
--            AGAIN           calls of one check each, all on this key
--            FIRST_TRY, TRY  the checks of one call, to see if all have room; they get no reply
--            PART            the same checks again, to be charged if all had room
-- ARGV[3]  the stamp of the lists that the caller has seen; if they have changed, nothing is applied
-- Reply    doubles: the time; then for each check the units in use before it and the mark for its reset, and for a
--          check without room the mark for its retry. It stops short, between two calls, after too much work.
local call, decode, encode, unpack = redis.call, struct.unpack, struct.pack, unpack or table.unpack
local LOOK, TAKE, CHARGE, REFUND = 0, 1, 2, 3
local ACROSS, AGAIN, FIRST_TRY, TRY, PART = 0, 1, 2, 3, 4
-- No stored time is this late, so a value that holds one is corrupt and counts as absent.
local FAR = 2 ^ 47
local MOST_WORK, KEPT = 500, 0

local now, grace = decode('<dd', ARGV[1])
if now < 0 then
  local time = call('TIME')
  now = time[1] * 1000 + math.floor(time[2] / 1000)
end

local counters = #KEYS
if ARGV[3] then
  local stamp = redis.pcall('HGET', KEYS[counters], 'stamp')
  if (type(stamp) == 'string' and stamp or '') ~= ARGV[3] then
    return encode('<d', now)
  end
  counters = counters - 1
end

-- By key: the whole value; a newer start for it; when a rewritten value expires; a sorted set for `saveOpened`.
local stored, heads, expiries, opened = {}, {}, {}, {}
local work, saveOpened = 0, nil

-- Without `expires` the key keeps the expiry that it has.
local function rewrite(k, value, expires)
  stored[k], heads[k], expiries[k], work = value, nil, expires or expiries[k] or KEPT, work + #value / 64
end

-- Turning a number into text is dear, and a batch needs the same few again and again.
local texts = {}
local function text(number)
  local found = texts[number] or string.format('%d', number)
  texts[number] = found
  return found
end

-- The terms of the check at hand.
local asked, window, count, capacity, amount, receipt, periodStart, periodEnd, nextPeriodEnd

-- Setting an expiry is dear, so a sliding key gets one for a quarter of its window at a time. This gives the new
-- expiry, if its newest hit has moved on to another quarter.
local function laterExpiry(before, newest)
  local quarter = newest * 4 / window
  quarter = quarter - quarter % 1
  return before * 4 / window < quarter and math.ceil((quarter + 5) * window / 4)
end

-- The algorithms that this batch needs. Each file defines a step(key, verb, wanted), which returns the units that
-- were in use and the mark for `wanted` of them.
local steps = {}
ALGORITHMS()

-- The first three keep strings.
if steps[1] or steps[2] or steps[3] then
  stored = call('MGET', unpack(KEYS, 1, counters))
end

local runs, allTerms, inUse, step, isRefused = ARGV[2], {}, nil, nil, false
local reply, size = { now, 0, 0, 0 }, 1
for at = 1, #runs, 6 do
  local role, terms, k, length = decode('<BHHB', runs, at)
  if work > MOST_WORK and role <= FIRST_TRY then
    break
  end
  if terms ~= inUse then
    local values, algorithm = allTerms[terms] or { decode('<dddddddddd', ARGV[1], terms * 80 - 63) }, nil
    asked, algorithm, window, count, capacity, amount, receipt, periodStart, periodEnd, nextPeriodEnd = unpack(values)
    allTerms[terms], inUse, step = values, terms, steps[algorithm]
  end

  if role == FIRST_TRY or role == TRY then
    isRefused = role == TRY and isRefused or step(k, LOOK, 1) + amount > capacity
  elseif role == AGAIN and step(k, LOOK, 1) + length * amount <= capacity then
    local each = amount
    amount = length * each
    local used, mark = step(k, asked, 1)
    amount = each
    for turn = 0, length - 1 do
      reply[size + 1] = used + turn * each
      size = size + 2
      reply[size] = mark
    end
  else
    local verb, stride = role == PART and isRefused and LOOK or asked, role == ACROSS and 1 or 0
    for _ = 1, length do
      local used, mark = step(k, verb, 1)
      reply[size + 1] = used
      size = size + 2
      reply[size] = mark
      if used + amount > capacity and verb <= TAKE then
        if used > capacity then
          reply[size] = select(2, step(k, LOOK, math.min(used, used - capacity + 1)))
        end
        if amount <= capacity and used + amount - capacity > 1 then
          mark = select(2, step(k, LOOK, used + amount - capacity))
        end
        size = size + 1
        reply[size] = mark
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
    if expires == KEPT then
      call('SET', KEYS[k], value, 'KEEPTTL')
    else
      call('SET', KEYS[k], value, 'PX', text(expires - now + grace))
    end
  elseif head then
    call('SETRANGE', KEYS[k], '0', head)
  elseif opened[k] then
    saveOpened(opened[k])
  end
end
return encode('<' .. string.rep('d', size), unpack(reply, 1, size))
