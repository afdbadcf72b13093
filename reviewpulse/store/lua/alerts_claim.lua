-- Takes the alerts' lease, and returns the products to look at. They stay queued until they have been.
local now, token, lease_seconds, most = unpack(ARGV)
local changed, queue, lease = prefix .. 'changed', prefix .. 'alerts:queue', prefix .. 'alerts:lease'
local server_time = tonumber(call('TIME')[1])
local taken_at = call('HGET', lease, 'taken_at')
if taken_at and math.abs(server_time - taken_at) < tonumber(lease_seconds) then return {} end

local room = most - call('ZCOUNT', queue, '-inf', now)
if room > 0 then
  for _, product in ipairs(call('SPOP', changed, room)) do call('ZADD', queue, 'LT', now, product) end
end
local waiting = call('ZRANGE', queue, '-inf', now, 'BYSCORE', 'LIMIT', 0, most)
if #waiting > 0 then call('HSET', lease, 'token', token, 'taken_at', server_time) end
return waiting
