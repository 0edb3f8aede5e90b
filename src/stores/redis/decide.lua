-- Applies a batch of calls in order. Each counter is read once and written at most once.
--
-- KEYS     the counters; then the lists, if ARGV[3] is given
-- ARGV[1]  doubles: the time (-1 for Redis's own), the grace added to expiries, then sets of terms (see `use`)
-- ARGV[2]  16-bit words, three for each check: the number of checks in its call, its terms, its key
-- ARGV[3]  the stamp of the lists that the caller has seen; if they have changed, nothing is applied
-- Reply    doubles: the time; then for each check the units in use before it and the mark for its reset, and for a
--          check without room the mark for its retry. It stops short, between two calls, after too much work.
local call, decode, encode, unpack = redis.call, struct.unpack, struct.pack, unpack or table.unpack
local LOOK, TAKE, CHARGE, REFUND, RESET = 0, 1, 2, 3, 4
-- No stored time is this late, so a value that holds one is corrupt and counts as absent.
local FAR = 2 ^ 47
local MOST_WORK, KEPT = 1000, 0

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

-- By key: the whole value; a newer start for it; when a rewritten value expires; a sorted set with a `save` to call.
local stored, heads, expiries, opened = call('MGET', unpack(KEYS, 1, counters)), {}, {}, {}
local work = 0

-- Without `expires` the key keeps the expiry that it has.
local function rewrite(k, value, expires)
  stored[k], heads[k], expiries[k] = value, nil, expires or expiries[k] or KEPT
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

-- Each makes a step(key, verb, wanted), which returns the units that were in use and the mark for `wanted` of them.
local algorithms = {}
ALGORITHMS()

local steps, step, inUse = {}, nil, nil
local function use(terms)
  local code
  asked, code, window, count, capacity, amount, receipt, periodStart, periodEnd, nextPeriodEnd =
    decode('<dddddddddd', ARGV[1], 17 + terms * 80)
  step = steps[code] or algorithms[string.char(code)]()
  steps[code], inUse = step, terms
end

local words = #ARGV[2] / 2
local checks = { decode('<' .. string.rep('H', words), ARGV[2]) }

local function allFit(from, to)
  for at = from, to, 3 do
    use(checks[at + 1])
    if step(checks[at + 2], LOOK, 1) + amount > capacity then
      return false
    end
  end
  return true
end

local reply, size, callEnd, isRefused = { now }, 1, 0, false
for at = 1, words, 3 do
  if at > callEnd then
    if work > MOST_WORK then
      break
    end
    callEnd = at + checks[at] * 3 - 1
    isRefused = callEnd > at + 2 and not allFit(at, callEnd)
  end
  if checks[at + 1] ~= inUse then
    use(checks[at + 1])
  end

  local k, used, mark = checks[at + 2], 0, 0
  if asked == RESET then
    call('UNLINK', KEYS[k])
    stored[k], heads[k], expiries[k], opened[k] = false, nil, nil, nil
  else
    used, mark = step(k, isRefused and LOOK or asked, 1)
  end
  reply[size + 1] = used
  reply[size + 2] = mark
  size = size + 2

  if used + amount > capacity and asked <= TAKE then
    local _, retryMark = nil, mark
    if used > capacity then
      _, reply[size] = step(k, LOOK, math.min(used, used - capacity + 1))
    end
    if amount <= capacity and used + amount - capacity > 1 then
      _, retryMark = step(k, LOOK, used + amount - capacity)
    end
    size = size + 1
    reply[size] = retryMark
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
    opened[k]:save()
  end
end
return encode('<' .. string.rep('d', size), unpack(reply, 1, size))
