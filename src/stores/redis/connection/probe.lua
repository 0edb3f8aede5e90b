-- Tries on a scratch key every command that the store needs, so that a server that cannot take them (a replica, one
-- that is full, a user without permission) is never reported as back.
-- KEYS     scratch keys; the first is used, and any other shows that the server is not part of a Cluster
-- Returns  the time, as a double; then the id of the server's run, if the user may ask for it
local call, key = redis.call, KEYS[1]
call('SET', key, '', 'PX', '1000')
call('SETRANGE', key, '0', '.')
call('MGET', key)
call('PTTL', key)
call('PEXPIRE', key, '1000')
call('UNLINK', key)
for _, command in ipairs({ 'HGET', 'HMGET', 'HDEL', 'ZSCORE', 'ZREM' }) do
  call(command, key, '')
end
for _, command in ipairs({ 'HGETALL', 'LLEN', 'LPOP', 'ZCARD', 'PERSIST' }) do
  call(command, key)
end
for _, command in ipairs({ 'ZCOUNT', 'ZRANGE', 'ZRANGEBYSCORE', 'ZREMRANGEBYRANK' }) do
  call(command, key, '0', '0')
end
for _, command in ipairs({ 'ZADD', 'HSET', 'HINCRBY' }) do
  call(command, key, '0', '0')
  call('UNLINK', key)
end
local time = call('TIME')
local info = redis.pcall('INFO', 'server')
local runId = type(info) == 'string' and string.match(info, 'run_id:(%w+)') or ''
return struct.pack('<d', time[1] * 1000 + math.floor(time[2] / 1000)) .. runId
