-- The twin of fixed-window.ts, for counters.lua, which says what each step is given and returns.
-- Reads and writes a string of two doubles: the end of the window, and the units used.
-- Its timing is the wait in milliseconds.
usesStrings = true

-- The counter that `usage` last read.
local ends, used

function usage(k)
  local value = heads[k] or stored[k]
  if value and #value == 16 then
    ends, used = decode('<dd', value)
    if ends > now and ends < FAR and used >= 0 then
      if ends - now > 2 * window + MAX_SKEW and periodEnd == 0 then
        ends = now - now % window + window
        rewrite(k, encode('<dd', ends, used), ends)
      end
      return used
    end
  end
  ends, used = 0, 0
  return 0
end

function add(k, amount)
  if ends > 0 then
    heads[k] = encode('<dd', ends, used + amount)
    return
  elseif periodEnd == 0 then
    ends = now - now % window + window
  else
    ends = now < periodStart and periodStart or now < periodEnd and periodEnd or nextPeriodEnd
  end
  rewrite(k, encode('<dd', ends, amount), ends)
end

function refund(k, amount)
  if ends == chargeId and used > 0 then
    heads[k] = encode('<dd', ends, math.max(0, used - amount))
  end
end

function restore(k, amount)
  if chargeId > now and (ends == 0 or ends == chargeId) then
    rewrite(k, encode('<dd', chargeId, used + amount), chargeId)
  end
end

function timing()
  return ends - now
end
