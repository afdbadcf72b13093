-- A product's quotes are a list that is only added to, and pruned now and then: reading costs more than writing.
-- `own` gathers one product's changes during a batch.
local KEPT_FOR_A_LABEL, PRUNE_EVERY = 3, 64

local function add_quotes(own, joined)
  local quotes, position = own.quotes or {}, 1
  own.quotes = quotes
  while position <= #joined do
    quotes[#quotes + 1], position = struct.unpack('<Hc0', joined, position)
  end
end

-- Takes away the review's stored quotes, and those added so far.
local function drop_quotes(own, review)
  own.quotes, own.dropped = own.quotes or {}, own.dropped or {}
  own.dropped[review] = #own.quotes
end

-- Each label's newest quotes by date, and then by arrival. The first `stored` of them were in Redis.
local function newest(quotes, stored, dropped)
  local best, buckets, chosen, kept = {}, {}, {}, {}
  for i = #quotes, 1, -1 do
    local label, bucket = struct.unpack('<HI3', quotes[i])
    if not dropped or i - stored > (dropped[struct.unpack('<Hc0', quotes[i], 6)] or -stored) then
      local places, place = best[label] or {}, 1
      best[label], buckets[i] = places, bucket
      while places[place] and buckets[places[place]] >= bucket do place = place + 1 end
      if place <= KEPT_FOR_A_LABEL then
        table.insert(places, place, i)
        chosen[i], chosen[places[KEPT_FOR_A_LABEL + 1] or 0], places[KEPT_FOR_A_LABEL + 1] = true, nil, nil
      end
    end
  end
  for i = 1, #quotes do kept[#kept + 1] = chosen[i] and quotes[i] or nil end
  return kept
end

local function store_quotes(product, own)
  local key, added = key_of(product, 'quotes'), own.quotes
  if not own.dropped and #added < PRUNE_EVERY then
    if call('RPUSH', key, unpack(added)) % PRUNE_EVERY >= #added then return end
    added = {}
  end
  local quotes = call('LRANGE', key, 0, -1)
  local stored = #quotes
  for i = 1, #added do quotes[stored + i] = added[i] end
  local kept = newest(quotes, stored, own.dropped)
  if #kept == stored and #added == 0 then return end
  call('DEL', key)
  call_with(kept, 'RPUSH', key)
end
