-- Reads one page of named fields, or changes several.
-- KEYS     the pages, each a hash
-- ARGV     none to read; or for each change a sign ('+' adds, '=' sets, '-' removes), a field and a value. The sign '>'
--          goes on to the next page, and has its time to live in place of a field
-- Returns  after reading, fields and values in turn; after changes, 1
if #ARGV == 0 then
  return redis.call('HGETALL', KEYS[1])
end
local page, ttl = 0, nil
for at = 1, #ARGV, 3 do
  local sign = ARGV[at]
  if sign == '>' then
    page, ttl = page + 1, ARGV[at + 1]
  else
    if sign == '-' then
      redis.call('HDEL', KEYS[page], ARGV[at + 1])
    else
      redis.call(sign == '+' and 'HINCRBY' or 'HSET', KEYS[page], ARGV[at + 1], ARGV[at + 2])
    end
    -- After the first change too, in case a later one fails.
    if ARGV[at - 3] == '>' or (ARGV[at + 3] or '>') == '>' then
      redis.call('PEXPIRE', KEYS[page], ttl)
    end
  end
end
return 1
