-- The twin of distinct.ts, for counters.lua, which says what each step is given and returns.
-- Reads and writes a sorted set of values, scored by when each was last seen. It has no periods, so the terms hold the
-- call's value in `periodEnd`, and 1 in `nextPeriodEnd` for a reservation.
local REPEATED, MOST_TOUCHED = 0.5, 100

-- Of the set that `usage` last read: its key, the earliest time that counts, how many values do, and the time of the
-- call's own value.
local key, earliest, size, seenAt

function usage(k)
  key, earliest, work = KEYS[k], text(now - window + 1), work + 4
  size = redis.pcall('ZCOUNT', key, earliest, '+inf')
  if type(size) ~= 'number' then
    call('UNLINK', key)
    size = 0
  end
  seenAt = size > 0 and tonumber(call('ZSCORE', key, text(periodEnd)))
  seenAt = seenAt and seenAt >= now - window + 1 and seenAt
  return seenAt and math.max(0, math.min(size, capacity) - 1) or size
end

local function put(time)
  if seenAt and seenAt >= time then
    return
  end
  call('ZADD', key, string.format('%.1f', time), text(periodEnd))
  -- Values that have ended, and the oldest beyond the limit, go faster than new ones come, but never all at once.
  local surplus = call('ZCARD', key) - math.min(seenAt and size or size + 1, math.max(1, count))
  if surplus > 0 then
    call('ZREMRANGEBYRANK', key, '0', text(math.min(surplus, MOST_TOUCHED) - 1))
    work = work + math.min(surplus, MOST_TOUCHED) / 4
  end
  call('PEXPIRE', key, text(window + grace))
end

function add()
  if not seenAt or nextPeriodEnd == 0 then
    put(seenAt and now + REPEATED or now)
  end
end

function refund()
  if seenAt == chargeId then
    call('ZREM', key, text(periodEnd))
  end
end

function restore()
  put(chargeId)
end

function timing(units)
  local found = units > 0 and call('ZRANGEBYSCORE', key, earliest, '+inf', 'WITHSCORES', 'LIMIT', text(units - 1), '1')
  local time = math.floor(found and tonumber(found[2]) or now - window)
  if time > now + MAX_SKEW then
    for _, value in ipairs(call('ZRANGEBYSCORE', key, text(time), '+inf', 'LIMIT', '0', text(MOST_TOUCHED))) do
      call('ZADD', key, text(now), value)
    end
    time, work = now, work + MOST_TOUCHED
  end
  return time + window - now
end
