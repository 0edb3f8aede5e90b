-- Reads or changes one page of named fields.
-- KEYS[1]  the page, a hash
-- ARGV     none to read; or the time to live, then for each change a sign ('+' adds, '=' sets, '-' removes), a field
--          and a value
-- Returns  after reading, fields and values in turn; after changes, 1
if #ARGV == 0 then
  return redis.call('HGETALL', KEYS[1])
end
for at = 2, #ARGV, 3 do
  if ARGV[at] == '-' then
    redis.call('HDEL', KEYS[1], ARGV[at + 1])
  else
    redis.call(ARGV[at] == '+' and 'HINCRBY' or 'HSET', KEYS[1], ARGV[at + 1], ARGV[at + 2])
  end
  if at == 2 or at + 3 > #ARGV then
    redis.call('PEXPIRE', KEYS[1], ARGV[1])
  end
end
return 1
