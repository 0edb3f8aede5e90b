-- The twin of concurrency.ts, for counters.lua, which says what each step is given and returns.
-- Reads and writes a sorted set with one member for each slot, scored by the end of its lease. `chargeId` is the
-- lease's id and `window` its length, and adding a lease again renews it. It has no timing and no restore.
-- While a set has no ended leases, `stored` keeps its size for the rest of the batch.

-- By key: the longest lease that its expiry is known to cover.
local covered = {}

-- Of the set that `usage` last read: the slots in use, and those whose lease has ended.
local used, ended

local function members(amount, score)
  local id, arguments = text(chargeId) .. ':', {}
  for slot = 1, amount do
    arguments[#arguments + 1] = score
    arguments[#arguments + 1] = id .. text(slot)
  end
  work = work + 2 * amount
  return unpack(arguments)
end

function usage(k, verb)
  used, ended = stored[k], 0
  if type(used) == 'number' then
    return used
  elseif verb == REFUND then
    -- A release needs no count, so it spares two commands.
    used = false
    return 0
  end
  ended = redis.pcall('ZCOUNT', KEYS[k], '-inf', text(now))
  if type(ended) ~= 'number' then
    call('UNLINK', KEYS[k])
    ended = 0
  end
  used = call('ZCARD', KEYS[k]) - ended
  stored[k] = ended == 0 and used
  return used
end

function add(k, amount)
  local key = KEYS[k]
  -- Ended leases go faster than new ones come, but never all at once.
  if ended > 0 then
    call('ZREMRANGEBYRANK', key, '0', text(math.min(ended, amount + 100) - 1))
  end
  local added = call('ZADD', key, members(amount, text(now + window)))
  if used == 0 or (covered[k] or 0) < window and call('PTTL', key) < window + grace / 2 then
    call('PEXPIRE', key, text(window + grace))
  end
  covered[k], stored[k] = window, ended == 0 and used + added
end

function refund(k, amount)
  local removed = redis.pcall('ZREM', KEYS[k], members(amount))
  stored[k] = used and type(removed) == 'number' and used - removed
end

function timing()
  return 0
end
