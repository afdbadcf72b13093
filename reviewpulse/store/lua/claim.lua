-- Takes the lease, and returns the counts of the products that have been due the longest.
local now, token, lease_seconds, most_products, most_bytes = unpack(ARGV)
local waiting = call('ZRANGE', due, '-inf', now, 'BYSCORE', 'LIMIT', 0, most_products)
local windows, lease_until = unpack(call('HMGET', meta, 'windows', 'lease_until'))
local server_time = tonumber(call('TIME')[1])
-- A lease that ends far ahead was taken before the server's clock was set back.
local leased = lease_until and math.abs(lease_until - lease_seconds - server_time) < tonumber(lease_seconds)
if #waiting == 0 or not windows or leased then return {} end
call('HSET', meta, 'lease', token, 'lease_until', server_time + lease_seconds)

local ids, strings, room = {}, {}, tonumber(most_bytes)
for i, product in ipairs(waiting) do
  ids[i], strings[i] = product, call('GET', key_of(product, 'counts')) or ''
  room = room - #strings[i]
  if room < 0 and i > 1 then break end
end
local ranked = {}
for window in windows:gmatch('[^,]+') do ranked[#ranked + 1] = call('EXISTS', prefix .. 'best:' .. window) end
return {windows, ranked, call('GET', labels), ids, call('HMGET', names, unpack(ids)), strings}
