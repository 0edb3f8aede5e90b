-- Passes short notices between the processes on one store, and counts those processes.
-- KEYS[1]  sorted set: the latest notices, by serial number
-- KEYS[2]  sorted set: the processes that are deciding, by when they last said so
-- ARGV     the caller's id; 1 if it is deciding, else 0; the serial number that it has read up to; its own notices
-- Returns  the serial number reached, the number of processes, and the notices of others that are new to the caller
local call, notices, processes = redis.call, KEYS[1], KEYS[2]
local KEPT, MOST_READ, NOTICES_KEPT_MS, PROCESS_KEPT_MS = 2000, 200, 86400000, 5000

local function text(number)
  return string.format('%d', number)
end

local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local serial = tonumber(call('ZRANGE', notices, '-1', '-1', 'WITHSCORES')[2] or 0)
local unread = math.min(call('ZCOUNT', notices, '(' .. ARGV[3], '+inf'), ARGV[3] == '0' and KEPT or MOST_READ)
local found = unread > 0 and call('ZRANGE', notices, text(-unread), '-1') or {}

for index = 4, #ARGV do
  -- Going by the time, the numbers grow even across a restart.
  serial = math.max(serial + 1, now * 1000)
  call('ZADD', notices, text(serial), ARGV[index])
end
if #ARGV > 3 then
  call('ZREMRANGEBYRANK', notices, '0', text(-KEPT - 1))
  call('PEXPIRE', notices, text(NOTICES_KEPT_MS))
end

if ARGV[2] == '1' then
  call('ZADD', processes, text(now), ARGV[1])
  call('PEXPIRE', processes, text(PROCESS_KEPT_MS))
else
  call('ZREM', processes, ARGV[1])
end
local gone = call('ZCOUNT', processes, '-inf', text(now - PROCESS_KEPT_MS))
if gone > 0 then
  call('ZREMRANGEBYRANK', processes, '0', text(gone - 1))
end
return { text(serial), call('ZCARD', processes), found }
