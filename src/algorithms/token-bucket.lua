-- The twin of token-bucket.ts. Value: tokens out, the time of that count, progress towards the next token, expiry.
local EXACT, LONGEST_KEPT = 2 ^ 52, 2 ^ 42

-- (a * b + carry) divided by the window, and the remainder, exactly. `b` and `carry` are below the window.
local function longDivide(a, b, carry)
  local low, quotient, rest = a % 32768, 0, 0
  if a > low then
    quotient, rest = longDivide((a - low) / 32768, b, 0)
  end
  local sum = rest * 32768 + low * b + carry
  return quotient * 32768 + math.floor(sum / window), sum % window
end

local function pour(used, progress, elapsed)
  local gained, tokens = progress + elapsed * count, 0
  if gained < EXACT then
    progress = gained % window
    tokens = (gained - progress) / window
  else
    tokens, progress = longDivide(elapsed, count % window, progress)
    tokens = tokens + elapsed * math.floor(count / window)
  end
  if used > tokens then
    return used - tokens, progress
  end
  return 0, 0
end

local function step(k, verb, wanted)
  local value = heads[k] or stored[k]
  local used, asOf, progress, expires = 0, now, 0, 0
  if value and #value == 32 then
    used, asOf, progress, expires = decode('<dddd', value)
    if not (expires > now and expires < FAR and used >= 0 and asOf >= 0 and asOf < FAR and progress < window) then
      used, asOf, progress, expires = 0, now, 0, 0
    elseif now > asOf then
      used, progress = pour(used, progress, now - asOf)
      asOf = now
    end
  end

  local after
  if amount > 0 and (verb == TAKE and used + amount <= capacity or verb == CHARGE) then
    after = used + amount
  elseif verb == REFUND and receipt > now and expires > 0 then
    if (receipt - now) * count < amount * window then
      after, progress = pour(used, progress, receipt - now)
    else
      after, progress = math.max(0, used - amount), used > amount and progress or 0
    end
  end

  if after then
    local untilFull = after * window / (count > 1 and count or 1)
    if untilFull > expires - asOf then
      local fullAt = asOf + math.min(math.ceil(untilFull), LONGEST_KEPT)
      expires = fullAt > expires and fullAt + window or expires
      rewrite(k, encode('<dddd', after, asOf, progress, expires), expires)
    else
      heads[k] = encode('<dddd', after, asOf, progress, expires)
    end
  end
  local mark, least = progress - (asOf - now) * count, wanted * window - (expires - now) * count
  return used, mark > least and mark or least
end
