-- Writes a part of a round's derived values; the last part gives the lease back. ARGV: the time, the lease's
-- token, 1 if last, how many products, 5 values a product, then plain commands, each after its length.
local now, token, last = unpack(ARGV, 1, 3)
local first_command = 5 + 5 * ARGV[4]
if call('HGET', meta, 'lease') ~= token then return 0 end

local waiting, settled = {}, {}
for i = 5, first_command - 1, 5 do
  local product, size_read, compacted, rates, expiry = unpack(ARGV, i, i + 4)
  local counts = key_of(product, 'counts')
  -- Others only append while the lease is held, so what they added is the string's tail.
  local tail = call('GETRANGE', counts, size_read, '-1')
  if compacted == '' and tail == '' and product ~= SHOP then
    call('DEL', counts, key_of(product, 'rates'))
    call('ZREM', products, product)
    call('HDEL', names, product)
  else
    if compacted ~= '=' then call('SET', counts, compacted .. tail) end
    call('SET', key_of(product, 'rates'), rates)
  end
  if tail ~= '' then
    push(waiting, now, product)
  elseif expiry ~= '0' then
    push(waiting, expiry, product)
  else
    push(settled, product)
  end
end
call_with(waiting, 'ZADD', due)
call_with(settled, 'ZREM', due)

local i = first_command
while i <= #ARGV do
  call(unpack(ARGV, i + 1, i + ARGV[i]))
  i = i + ARGV[i] + 1
end
if last == '1' then call('HDEL', meta, 'lease', 'lease_until') end
return 1
