-- Changes one log, and cuts it to its bounds.
-- KEYS     the log, a sorted set of lines by their time
-- ARGV     the most lines, the earliest time and the time to live; how many lines to remove, and those lines; then the
--          time and the text of each line to add
-- Returns  1
local log, firstAdded = KEYS[1], 5 + ARGV[4]
-- Adding comes first, because a server that is full refuses only a script's first write.
redis.call('ZADD', log, unpack(ARGV, firstAdded))
-- A longer time to live comes from a process that keeps more history, whose lines this one must not cut off.
local isKeptLonger = redis.call('PTTL', log) > tonumber(ARGV[3])
if not isKeptLonger then
  redis.call('PEXPIRE', log, ARGV[3])
end
if firstAdded > 5 then
  redis.call('ZREM', log, unpack(ARGV, 5, firstAdded - 1))
end
local tooOld = isKeptLonger and 0 or redis.call('ZCOUNT', log, '-inf', '(' .. ARGV[2])
local surplus = math.max(redis.call('ZCARD', log) - ARGV[1], tooOld)
if surplus > 0 then
  redis.call('ZREMRANGEBYRANK', log, 0, surplus - 1)
end
return 1
