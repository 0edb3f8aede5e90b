-- The twin of sliding-window.ts, for counters.lua, which says what each step is given and returns.
-- Reads and writes a string of doubles: a head (total units, newest time, its units), then the older entries as
-- (time, units), oldest first. A hit in the newest entry's sixtieth of the window changes the head alone.
-- Its timing is the wait in milliseconds.
usesStrings = true
local OLDER = 25

-- The counter that `usage` last read. `first` is the offset of the oldest entry that still counts.
local value, total, newest, inNewest, first, oldest

function usage(k)
  local whole = stored[k] or ''
  local size, cutoff = #whole, now - window
  if size >= 24 and size % 16 == 8 then
    local sum, latest, inLatest = decode('<ddd', heads[k] or whole)
    if sum > 0 and latest > cutoff and latest < FAR then
      if latest > now + MAX_SKEW then
        local shifted = encode('<ddd', sum, now, inLatest)
        for at = OLDER, size, 16 do
          local time, units = decode('<dd', whole, at)
          shifted = shifted .. encode('<dd', time - (latest - now), units)
        end
        whole, latest = shifted, now
        rewrite(k, whole, laterExpiry(-window, now))
      end
      local at, earliest = OLDER, latest
      while at < size do
        local time, units = decode('<dd', whole, at)
        if time > cutoff then
          earliest = time
          break
        end
        at, sum = at + 16, sum > units and sum - units or 0
      end
      value, total, newest, inNewest, first, oldest = whole, sum, latest, inLatest, at, earliest
      return sum
    end
  end
  value, total, first, oldest = whole, 0, OLDER, now
  return 0
end

function add(k, amount)
  local group = now * 60 / window
  if total == 0 then
    oldest = now
    rewrite(k, encode('<ddd', amount, now, amount), laterExpiry(-window, now))
  elseif newest * 60 / window < group - group % 1 then
    -- Each string that Lua makes is costly, so the value is packed at one go.
    local layout = inNewest > 0 and '<dddc0dd' or '<dddc0'
    rewrite(k, encode(layout, total + amount, now, amount, value:sub(first), newest, inNewest), laterExpiry(newest, now))
  else
    if now > newest then
      oldest, newest = oldest == newest and now or oldest, now
    end
    if first == OLDER then
      heads[k] = encode('<ddd', total + amount, newest, inNewest + amount)
    else
      rewrite(k, encode('<dddc0', total + amount, newest, inNewest + amount, value:sub(first)))
    end
  end
end

function refund(k, amount)
  if total == 0 then
    return
  end
  local group, older, taken = math.floor(chargeId * 60 / window), value:sub(first), 0
  if math.floor(newest * 60 / window) == group then
    taken = math.min(amount, inNewest)
    inNewest = inNewest - taken
  end
  for at = #older - 15, 1, -16 do
    if taken > 0 then
      break
    end
    local time, units = decode('<dd', older, at)
    if math.floor(time * 60 / window) == group then
      taken = math.min(amount, units)
      older = older:sub(1, at - 1) .. (taken < units and encode('<dd', time, units - taken) or '') .. older:sub(at + 16)
    end
  end
  rewrite(k, encode('<ddd', total - taken, newest, inNewest) .. older)
end

function restore(k, amount)
  local time, units = math.min(chargeId, now), amount
  if time <= now - window then
    return
  end
  local group = math.floor(time * 60 / window)
  local entries = total == 0 and '' or value:sub(first) .. (inNewest > 0 and encode('<dd', newest, inNewest) or '')
  -- The new entry comes between the first `before` bytes and those past `after`.
  local before, after = #entries, #entries
  while before > 0 do
    local entryTime, inEntry = decode('<dd', entries, before - 15)
    local entryGroup = math.floor(entryTime * 60 / window)
    if entryGroup < group then
      break
    elseif entryGroup == group then
      time, units, before = math.max(time, entryTime), units + inEntry, before - 16
      break
    end
    before, after, work = before - 16, before - 16, work + 0.25
  end
  entries = entries:sub(1, before) .. encode('<dd', time, units) .. entries:sub(after + 1)
  rewrite(k, encode('<d', total + amount) .. entries:sub(-16) .. entries:sub(1, -17), laterExpiry(-window, now))
end

function timing(units)
  if units <= 1 then
    return oldest + window - now
  end
  for at = first, #value, 16 do
    local time, inEntry = decode('<dd', value, at)
    if inEntry >= units then
      return time + window - now
    end
    units = units - inEntry
  end
  return newest + window - now
end
