-- Put before the scripts that change the ledger.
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

-- For the products whose quotes this call has read: the review that each place quotes.
local quoted = {}

local function drop_quotes(key, review)
  local reviews = quoted[key]
  if not reviews then
    local held = call('HGETALL', key)
    reviews = {}
    for i = 1, #held, 2 do reviews[held[i]] = struct.unpack('<Hc0', held[i + 1], 4) end
    quoted[key] = reviews
  end
  for place, holder in pairs(reviews) do
    if holder == review then
      call('HDEL', key, place)
      reviews[place] = nil
    end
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
    if chosen then
      call('HSET', key, chosen, origin .. text)
      if quoted[key] then quoted[key][chosen] = review end
    end
  end
end

local function has_labels(known)
  return call('GETRANGE', labels, 0, #known - 1) == known
end

-- Counts the changes from ARGV[first_change] on, 5 values each. Only when `rescoring` may a record replace
-- its own entry, so a replay by a consumer with another model changes nothing.
local function count(first_change, now, rescoring)
  -- Keep each review's last record in the ledger, and gather the differences.
  local differences, shop = {}, {}
  for i = first_change, #ARGV, 5 do
    local product, review, entry, name, quotes = unpack(ARGV, i, i + 4)
    local ledger = key_of(product, 'reviews')
    local difference, tally = nil, entry:sub(VERSION_BYTES + 1)
    if call('HSETNX', ledger, review, entry) == 1 then
      difference = tally
    else
      local old = call('HGET', ledger, review)
      if is_newer(entry, old) or rescoring and not is_newer(old, entry) then
        call('HSET', ledger, review, entry)
        drop_quotes(key_of(product, 'quotes'), review)
        old = old:sub(VERSION_BYTES + 1)
        difference = old == tally and '' or old == '' and tally or negated(old) .. tally
      end
    end
    if difference then
      if quotes ~= '' then keep_quotes(key_of(product, 'quotes'), review, tally, quotes) end
      -- An old review's name for its product must not replace a later one.
      if rescoring and name ~= '' and call('HGET', names, product) then name = '' end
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

  -- Add them to the counts. The shop and large strings go to the front of the queue, to be summed soon.
  for product, own in pairs(differences) do
    local added = table.concat(own)
    local size = call('APPEND', key_of(product, 'counts'), added)
    if size == #added and product ~= SHOP then call('ZADD', products, '0', product) end
    call('ZADD', due, 'LT', (size > LARGE_BYTES or product == SHOP) and '0' or now, product)
  end
end
