-- Counts one batch. ARGV: the time, the label table, how many steps, 4 values a step, then 5 values a change.
local now, known_labels = ARGV[1], ARGV[2]
local first_change = 4 + 4 * ARGV[3]
local struct, unpack, ARGV = struct, unpack, ARGV
local VERSION_BYTES, LARGE_BYTES = 16, 262144

local function is_newer(entry, old)
  local time, partition, offset = struct.unpack('>I6I2I8', entry)
  local old_time, old_partition, old_offset = struct.unpack('>I6I2I8', old)
  if time ~= old_time then return time > old_time end
  if partition ~= old_partition then return partition > old_partition end
  return offset > old_offset
end

local function negated(tally)
  return tally:sub(1, 3) .. '\192' .. tally:sub(5)
end

local function drop_quotes(key, review)
  local held = call('HGETALL', key)
  for i = 1, #held, 2 do
    if struct.unpack('<Hc0', held[i + 1], 4) == review then call('HDEL', key, held[i]) end
  end
end

local places_of = setmetatable({}, {__index = function(known, label)
  known[label] = {label .. 'a', label .. 'b', label .. 'c'}
  return known[label]
end})

-- Each label has three places. A quote takes an empty one, or the oldest if that is no newer.
local function keep_quotes(key, review, tally, quotes)
  local bucket, position = struct.unpack('<I3', tally), 1
  local origin = struct.pack('<I3Hc0', bucket, #review, review)
  while position <= #quotes do
    local label, text
    label, text, position = struct.unpack('<c2Hc0', quotes, position)
    local places = places_of[label]
    local held, chosen, oldest = call('HMGET', key, unpack(places)), nil, bucket + 1
    for i = 1, 3 do
      local age = held[i] and struct.unpack('<I3', held[i]) or -1
      if age < oldest then chosen, oldest = places[i], age end
    end
    if chosen then call('HSET', key, chosen, origin .. text) end
  end
end

-- 1. Refuse the batch if Redis has lost something that it builds on.
if call('GETRANGE', labels, 0, #known_labels - 1) ~= known_labels then return 0 end
for i = 4, first_change - 1, 4 do
  if checkpoint(ARGV[i]) < tonumber(ARGV[i + 1]) then return 0 end
end

-- 2. Keep each review's last record in the ledger, and gather the differences.
local differences, shop = {}, {}
for i = first_change, #ARGV, 5 do
  local product, review, entry, name, quotes = unpack(ARGV, i, i + 4)
  local ledger = key_of(product, 'reviews')
  local difference, tally = nil, entry:sub(VERSION_BYTES + 1)
  if call('HSETNX', ledger, review, entry) == 1 then
    difference = tally
  else
    local old = call('HGET', ledger, review)
    if is_newer(entry, old) then
      call('HSET', ledger, review, entry)
      drop_quotes(key_of(product, 'quotes'), review)
      old = old:sub(VERSION_BYTES + 1)
      difference = old == tally and '' or old == '' and tally or negated(old) .. tally
    end
  end
  if difference then
    if quotes ~= '' then keep_quotes(key_of(product, 'quotes'), review, tally, quotes) end
    -- A new name must reach the product's rates even when no count changes.
    if name ~= '' and call('HGET', names, product) ~= name then
      call('HSET', names, product, name)
      differences[product] = differences[product] or {}
    end
    if difference ~= '' then
      local own = differences[product] or {}
      own[#own + 1], shop[#shop + 1], differences[product] = difference, difference, own
    end
  end
end
if #shop > 0 then differences[SHOP] = shop end

-- 3. Add them to the counts. The shop and large strings go to the front of the queue, to be summed soon.
for product, own in pairs(differences) do
  local added = table.concat(own)
  local size = call('APPEND', key_of(product, 'counts'), added)
  if size == #added and product ~= SHOP then call('ZADD', products, '0', product) end
  call('ZADD', due, 'LT', (size > LARGE_BYTES or product == SHOP) and '0' or now, product)
end

-- 4. Move the checkpoints, and count the dead letters that they pass for the first time.
for i = 4, first_change - 1, 4 do
  local before, dead = checkpoint(ARGV[i]), 0
  for offset in ARGV[i + 3]:gmatch('%d+') do
    if tonumber(offset) >= before then dead = dead + 1 end
  end
  if dead > 0 then call('HINCRBY', meta, 'dead_letters', dead) end
  if tonumber(ARGV[i + 2]) > before then call('HSET', checkpoints, ARGV[i], ARGV[i + 2]) end
end
call('HSET', meta, 'consumed_at', now)
return 1
