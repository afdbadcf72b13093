-- A product's quotes are a list, an item for each review, that is only added to, and pruned now and then:
-- reading costs more than writing. `own` gathers one product's changes during a batch.
local KEPT_FOR_A_LABEL, PRUNE_EVERY, PLACES = 3, 96, 2 ^ 24

local function add_quotes(own, item)
  if own.quotes then own.quotes[#own.quotes + 1] = item else own.quotes = {item} end
end

-- Takes away the review's stored quotes, and those added so far.
local function drop_quotes(own, review)
  own.quotes, own.dropped = own.quotes or {}, own.dropped or {}
  own.dropped[review] = #own.quotes
end

-- The items with one of a label's newest quotes, by date, then arrival. The first `stored` were in Redis.
local function newest(items, stored, dropped)
  local order, labels_of = {}, {}
  for i = 1, #items do
    -- From past the array's header, and not as far as the sentences.
    local _, bucket, review, own_labels = cmsgpack.unpack_limit(items[i], 3, 1)
    labels_of[i] = own_labels
    if i - stored > (dropped and dropped[review] or -stored) then order[#order + 1] = bucket * PLACES + i end
  end
  table.sort(order)
  local seen, chosen, kept = {}, {}, {}
  for place = #order, 1, -1 do
    local i = order[place] % PLACES
    for _, label in ipairs(labels_of[i]) do
      seen[label] = (seen[label] or 0) + 1
      if seen[label] <= KEPT_FOR_A_LABEL then chosen[i] = true end
    end
  end
  for i = 1, #items do
    if chosen[i] then kept[#kept + 1] = items[i] end
  end
  return kept
end

local function store_quotes(product, own)
  local key, added = key_of(product, 'quotes'), own.quotes
  if not own.dropped and #added < PRUNE_EVERY then
    if call('RPUSH', key, unpack(added)) % PRUNE_EVERY >= #added then return end
    added = {}
  end
  local items = call('LRANGE', key, 0, -1)
  local stored = #items
  for i = 1, #added do items[stored + i] = added[i] end
  local kept = newest(items, stored, own.dropped)
  if #kept == stored and #added == 0 then return end
  call('DEL', key)
  call_with(kept, 'RPUSH', key)
end
