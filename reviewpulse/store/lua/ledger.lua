-- Put before the scripts that change the ledger, after quotes.lua.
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

local function has_labels(known)
  return call('GETRANGE', labels, 0, #known - 1) == known
end

-- Counts the changes, as writer.py packs them. Only when `rescoring` may a record replace its own entry, so a
-- replay by a consumer with another model changes nothing.
local function count(changes, now, rescoring)
  -- Keep each review's last record in the ledger, and gather for each product what differs.
  local touched, shop, position = {}, {}, 1
  while position <= #changes do
    local product, review, entry, name, quotes
    product, review, entry, name, quotes, position = struct.unpack('<I4c0I4c0I4c0I4c0I4c0', changes, position)
    local own = touched[product]
    if not own then
      -- Made with the room that most need: growing a table costs more than making it.
      own = {nil, nil, ledger = key_of(product, 'reviews'), quotes = false}
      touched[product] = own
    end
    local difference, tally = nil, entry:sub(VERSION_BYTES + 1)
    -- A consumer's review is nearly always new, and a rescore's nearly never.
    local old = rescoring and call('HGET', own.ledger, review)
    if not old and call('HSETNX', own.ledger, review, entry) == 1 then
      difference = tally
    else
      old = old or call('HGET', own.ledger, review)
      if rescoring and not is_newer(old, entry) or is_newer(entry, old) then
        call('HSET', own.ledger, review, entry)
        drop_quotes(own, review)
        old = old:sub(VERSION_BYTES + 1)
        difference = old == tally and '' or old == '' and tally or negated(old) .. tally
      end
    end
    if difference then
      if quotes ~= '' then add_quotes(own, quotes) end
      -- An old review's name for its product must not replace a later one.
      if rescoring and name ~= '' and call('HGET', names, product) then name = '' end
      -- A new name must reach the product's rates even when no count changes.
      if name ~= '' and call('HGET', names, product) ~= name then
        call('HSET', names, product, name)
        own.renamed = true
      end
      if difference ~= '' then own[#own + 1], shop[#shop + 1] = difference, difference end
    end
  end
  touched[SHOP] = shop

  -- Add it to the counts. The shop and large strings go to the front of the queue, to be summed soon.
  local new, waiting = {}, {}
  for product, own in pairs(touched) do
    if own.quotes then store_quotes(product, own) end
    if own[1] or own.renamed then
      local added = own[2] and table.concat(own) or own[1] or ''
      local size = call('APPEND', key_of(product, 'counts'), added)
      if size == #added and product ~= SHOP then push(new, '0', product) end
      push(waiting, (size > LARGE_BYTES or product == SHOP) and '0' or now, product)
    end
  end
  call_with(new, 'ZADD', products)
  call_with(waiting, 'ZADD', due, 'LT')
end
