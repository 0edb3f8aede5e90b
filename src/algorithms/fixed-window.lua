-- The twin of fixed-window.ts and calendar.ts. Value: the end of the window, and the units used.
local function step(k, verb)
  local value = heads[k] or stored[k]
  local ends, used = 0, 0
  if value and #value == 16 then
    ends, used = decode('<dd', value)
    if not (ends > now and ends < FAR and used >= 0) then
      ends, used = 0, 0
    end
  end

  if amount > 0 and (verb == TAKE and used + amount <= capacity or verb == CHARGE) then
    if ends > 0 then
      heads[k] = encode('<dd', ends, used + amount)
    else
      if periodEnd == 0 then
        ends = now - now % window + window
      else
        ends = now < periodStart and periodStart or now < periodEnd and periodEnd or nextPeriodEnd
      end
      rewrite(k, encode('<dd', ends, amount), ends)
    end
  elseif verb == REFUND and ends == receipt and used > 0 then
    heads[k] = encode('<dd', ends, math.max(0, used - amount))
  end
  return used, ends - now
end
