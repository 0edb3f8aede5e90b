-- Adds changes to a large edit that is not yet committed. An edit that is abandoned expires.
-- KEYS[1]  the edit's own list
-- ARGV     changes, as for lists.lua
-- Returns  1
redis.call('RPUSH', KEYS[1], (unpack or table.unpack)(ARGV))
return redis.call('PEXPIRE', KEYS[1], '60000')
