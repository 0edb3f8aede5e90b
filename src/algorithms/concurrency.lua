-- The twin of concurrency.ts. A sorted set with one member for each slot, scored by the end of its lease.
-- `receipt` is the lease's id and `window` its length. Charging a lease again renews it.
-- While a set has no ended leases, `stored` keeps its size for the rest of the batch.

-- By key: the longest lease that its expiry is known to cover.
local covered = {}

local function members(score)
  local id, arguments = text(receipt) .. ':', {}
  for slot = 1, amount do
    arguments[#arguments + 1] = score
    arguments[#arguments + 1] = id .. text(slot)
  end
  work = work + 2 * amount
  return unpack(arguments)
end

local function step(k, verb)
  local key, used, ended = KEYS[k], stored[k], 0
  if verb == REFUND then
    local removed = amount > 0 and redis.pcall('ZREM', key, members())
    stored[k] = type(used) == 'number' and type(removed) == 'number' and used - removed
    return 0, 0
  end

  if type(used) ~= 'number' then
    ended = redis.pcall('ZCOUNT', key, '-inf', text(now))
    if type(ended) ~= 'number' then
      call('UNLINK', key)
      ended = 0
    end
    used = call('ZCARD', key) - ended
  end

  local added = 0
  if amount > 0 and (verb == TAKE and used + amount <= capacity or verb == CHARGE) then
    -- Ended leases go faster than new ones come, but never all at once.
    if ended > 0 then
      call('ZREMRANGEBYRANK', key, '0', text(math.min(ended, amount + 100) - 1))
    end
    added = call('ZADD', key, members(text(now + window)))
    if used == 0 or (covered[k] or 0) < window and call('PTTL', key) < window + grace / 2 then
      call('PEXPIRE', key, text(window + grace))
    end
    covered[k] = window
  end
  stored[k] = ended == 0 and used + added
  return used, 0
end
