-- The twin of sliding-window.ts. Value: a head (total units, newest time, its units), then the older entries as
-- (time, units), oldest first. A hit in the newest entry's sixtieth of the window changes the head alone.
local function step(k, verb, wanted)
  local OLDER = 25
  local value, cutoff = stored[k], now - window
  local size, used, newest, inNewest = value and #value or 0, 0, 0, 0
  if size >= 24 and size % 16 == 8 then
    used, newest, inNewest = decode('<ddd', heads[k] or value)
  end
  if not (used > 0 and newest > cutoff and newest < FAR) then
    size, used = 0, 0
  end

  -- `first` becomes the first entry that still counts, and `marked` the time of the wanted unit.
  local first, marked = OLDER, newest
  for at = OLDER, size, 16 do
    local time, units = decode('<dd', value, at)
    if time <= cutoff then
      first, used = at + 16, used > units and used - units or 0
    elseif units >= wanted then
      marked = time
      break
    else
      wanted = wanted - units
    end
  end

  if amount > 0 and (verb == TAKE and used + amount <= capacity or verb == CHARGE) then
    local group = now * 60 / window
    if used == 0 then
      marked = now
      rewrite(k, encode('<ddd', amount, now, amount), laterExpiry(-window, now))
    elseif newest * 60 / window < group - group % 1 then
      local older = value:sub(first) .. (inNewest > 0 and encode('<dd', newest, inNewest) or '')
      rewrite(k, encode('<ddd', used + amount, now, amount) .. older, laterExpiry(newest, now))
    else
      if now > newest then
        marked, newest = marked == newest and now or marked, now
      end
      if first == OLDER then
        heads[k] = encode('<ddd', used + amount, newest, inNewest + amount)
      else
        rewrite(k, encode('<ddd', used + amount, newest, inNewest + amount) .. value:sub(first))
      end
    end
  elseif verb == REFUND and used > 0 then
    local group, older, taken = math.floor(receipt * 60 / window), value:sub(first), 0
    if math.floor(newest * 60 / window) == group then
      taken = math.min(amount, inNewest)
      inNewest = inNewest - taken
    end
    for at = #older - 15, 1, -16 do
      local time, units = decode('<dd', older, at)
      if math.floor(time * 60 / window) == group then
        taken = math.min(amount, units)
        older = older:sub(1, at - 1) .. (taken < units and encode('<dd', time, units - taken) or '') .. older:sub(at + 16)
      end
      if taken > 0 then
        break
      end
    end
    rewrite(k, encode('<ddd', used - taken, newest, inNewest) .. older)
  end
  return used, marked - cutoff
end
