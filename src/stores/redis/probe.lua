-- Tries on a scratch key every command that decisions need, so that a server that cannot take them (a replica, one
-- that is full, a user without permission) is never reported as back.
-- KEYS     scratch keys; the first is used, and any other shows that the server is not part of a Cluster
-- Reply    the time, as a double
local call, key = redis.call, KEYS[1]
call('SET', key, '', 'PX', '1000')
call('SETRANGE', key, '0', '.')
call('MGET', key)
call('PTTL', key)
call('PEXPIRE', key, '1000')
call('UNLINK', key)
call('HGET', key, '')
call('ZCOUNT', key, '0', '0')
call('ZRANGE', key, '0', '0')
call('ZRANGEBYSCORE', key, '0', '0')
call('ZREMRANGEBYRANK', key, '0', '0')
call('ZREM', key, '')
call('ZADD', key, '0', '')
call('UNLINK', key)
local time = call('TIME')
return struct.pack('<d', time[1] * 1000 + math.floor(time[2] / 1000))
