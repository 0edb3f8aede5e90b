-- The twin of token-bucket.ts, for counters.lua, which says what each step is given and returns.
-- Reads and writes a string of four doubles: tokens out, the time of that count, progress towards the next token, and
-- the expiry. Its timing is that progress.
usesStrings = true
local EXACT, LONGEST_KEPT = 2 ^ 52, 2 ^ 42

-- The bucket that `usage` last read, refilled up to now.
local used, asOf, progress, expires

-- (a * b + carry) divided by the window, and the remainder, exactly. `b` and `carry` are below the window.
local function longDivide(a, b, carry)
  local low, quotient, rest = a % 32768, 0, 0
  if a > low then
    quotient, rest = longDivide((a - low) / 32768, b, 0)
  end
  local sum = rest * 32768 + low * b + carry
  return quotient * 32768 + math.floor(sum / window), sum % window
end

local function refill(elapsed)
  local gained, tokens = progress + elapsed * count, 0
  if gained < EXACT then
    progress = gained % window
    tokens = (gained - progress) / window
  else
    tokens, progress = longDivide(elapsed, count % window, progress)
    tokens = tokens + elapsed * math.floor(count / window)
  end
  if used > tokens then
    used = used - tokens
  else
    used, progress = 0, 0
  end
end

function usage(k)
  local value = heads[k] or stored[k]
  if value and #value == 32 then
    used, asOf, progress, expires = decode('<dddd', value)
    if expires > now and expires < FAR and used >= 0 and asOf >= 0 and asOf < FAR and progress < window then
      if now > asOf then
        refill(now - asOf)
        asOf = now
      elseif asOf > now + MAX_SKEW then
        asOf, expires = now, expires - (asOf - now)
        rewrite(k, encode('<dddd', used, asOf, progress, expires), math.max(expires, now))
      end
      return used
    end
  end
  used, asOf, progress, expires = 0, now, 0, 0
  return 0
end

function add(k, amount)
  used = used + amount
  local untilFull = used * window / (count > 1 and count or 1)
  if untilFull > expires - asOf then
    local fullAt = asOf + math.min(math.ceil(untilFull), LONGEST_KEPT)
    expires = fullAt > expires and fullAt + window or expires
    rewrite(k, encode('<dddd', used, asOf, progress, expires), expires)
  else
    heads[k] = encode('<dddd', used, asOf, progress, expires)
  end
end

function refund(k, amount)
  if chargeId <= now or expires == 0 then
    return
  elseif (chargeId - now) * count < amount * window then
    refill(chargeId - now)
  else
    used, progress = math.max(0, used - amount), used > amount and progress or 0
  end
  -- Adding nothing saves the bucket.
  add(k, 0)
end

function restore(k, amount)
  local toCome = math.min((chargeId - now) * count, amount * window)
  if toCome > 0 then
    local tokens = math.ceil(toCome / window)
    progress = used == 0 and math.max(0, tokens * window - toCome) or progress
    add(k, tokens)
  end
end

function timing(units)
  local sinceLastToken, least = progress - (asOf - now) * count, units * window - (expires - now) * count
  return sinceLastToken > least and sinceLastToken or least
end
