-- Put before every script. The key names mirror keys.py.
local call, struct, unpack, ARGV = redis.call, struct, unpack, ARGV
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

local function push(values, first, second)
  local count = #values
  values[count + 1], values[count + 2] = first, second
end

-- One command for many values, or pairs of them, costs much less than one for each. Lua's stack is small.
local function call_with(values, command, key, option)
  for first = 1, #values, 4000 do
    local last = math.min(first + 3999, #values)
    if option then
      call(command, key, option, unpack(values, first, last))
    else
      call(command, key, unpack(values, first, last))
    end
  end
end
