-- The twin of concurrency.ts. A sorted set with one member for each slot, scored by the end of its lease.
-- `receipt` is the lease's id and `window` its length. Charging a lease again renews it.
local function step(k, verb)
  local key = KEYS[k]
  local used = redis.pcall('ZCOUNT', key, '(' .. text(now), '+inf')
  if type(used) ~= 'number' then
    call('UNLINK', key)
    used = 0
  end

  local isAdding = verb == TAKE and used + amount <= capacity or verb == CHARGE
  if amount > 0 and (isAdding or verb == REFUND) then
    local id, ends, arguments = text(receipt) .. ':', text(now + window), {}
    for slot = 1, amount do
      if isAdding then
        arguments[#arguments + 1] = ends
      end
      arguments[#arguments + 1] = id .. text(slot)
    end
    call(isAdding and 'ZADD' or 'ZREM', key, unpack(arguments))
    work = work + 2 * amount
    if isAdding then
      -- Ended leases go faster than new ones come, but never all at once.
      local ended = math.min(call('ZCOUNT', key, '-inf', text(now)), amount + 100)
      if ended > 0 then
        call('ZREMRANGEBYRANK', key, '0', text(ended - 1))
      end
      if call('PTTL', key) < window + grace / 2 then
        call('PEXPIRE', key, text(window + grace))
      end
    end
  end
  return used, 0
end
