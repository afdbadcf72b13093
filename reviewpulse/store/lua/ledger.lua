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

-- The quotes of each product that has had an entry replaced, kept in step with Redis: `values` by place,
-- and `places` that each review has held.
local quotes_of = {}

local function note_quote(held, place, review, value)
  local places = held.places[review]
  if places then places[#places + 1] = place else held.places[review] = {place} end
  held.values[place] = value
end

local function quoted_review(value)
  return (struct.unpack('<Hc0', value, 4))
end

local function drop_quotes(product, review)
  local held = quotes_of[product]
  if not held then
    local stored = call('HGETALL', key_of(product, 'quotes'))
    held = {values = {}, places = {}}
    for i = 1, #stored, 2 do note_quote(held, stored[i], quoted_review(stored[i + 1]), stored[i + 1]) end
    quotes_of[product] = held
  end
  local places = held.places[review]
  for i = 1, places and #places or 0 do
    local value = held.values[places[i]]
    if value and quoted_review(value) == review then
      call('HDEL', key_of(product, 'quotes'), places[i])
      held.values[places[i]] = nil
    end
  end
end

local places_of = setmetatable({}, {__index = function(known, label)
  known[label] = {label .. 'a', label .. 'b', label .. 'c'}
  return known[label]
end})

-- Each label has three places. A quote takes an empty one, or the oldest if that is no newer.
local function keep_quotes(product, review, tally, quotes)
  local key, held = key_of(product, 'quotes'), quotes_of[product]
  local bucket, position = struct.unpack('<I3', tally), 1
  local origin = struct.pack('<I3Hc0', bucket, #review, review)
  while position <= #quotes do
    local label, text
    label, text, position = struct.unpack('<c2Hc0', quotes, position)
    local places = places_of[label]
    local values, chosen, oldest = not held and call('HMGET', key, unpack(places)), nil, bucket + 1
    for i = 1, 3 do
      local value = held and held.values[places[i]] or values and values[i]
      local age = value and struct.unpack('<I3', value) or -1
      if age < oldest then chosen, oldest = places[i], age end
    end
    if chosen then
      call('HSET', key, chosen, origin .. text)
      if held then note_quote(held, chosen, review, origin .. text) end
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
    -- A consumer's review is nearly always new, and a rescore's nearly never.
    local old = rescoring and call('HGET', ledger, review)
    if not old and call('HSETNX', ledger, review, entry) == 1 then
      difference = tally
    else
      old = old or call('HGET', ledger, review)
      if rescoring and not is_newer(old, entry) or is_newer(entry, old) then
        call('HSET', ledger, review, entry)
        drop_quotes(product, review)
        old = old:sub(VERSION_BYTES + 1)
        difference = old == tally and '' or old == '' and tally or negated(old) .. tally
      end
    end
    if difference then
      if quotes ~= '' then keep_quotes(product, review, tally, quotes) end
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
