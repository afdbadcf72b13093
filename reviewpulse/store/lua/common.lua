-- Put before every script. The key names mirror keys.py.
local call = redis.call
local meta = KEYS[1]
local prefix = meta:sub(1, -#'meta' - 1)
local labels, checkpoints, due = prefix .. 'labels', prefix .. 'checkpoints', prefix .. 'due'
local products, names = prefix .. 'products', prefix .. 'names'
local SHOP = ''

local product_stem = prefix .. '{p:'
local function key_of(product, part)
  if product == SHOP then return prefix .. '{shop}:' .. part end
  return product_stem .. product .. '}:' .. part
end

local function checkpoint(field)
  return tonumber(call('HGET', checkpoints, field) or 0)
end
