-- A digit for each record: 1 if it is to be scored. ARGV: the model's label, 1 to pick records that were
-- never counted too, then the product, review and version of each record.
local mark, restoring, picks = struct.pack('<HH', 1, ARGV[1]), ARGV[2] == '1', {}

local function needs_model(entry)
  local at = VERSION_BYTES
  repeat at = entry:find(mark, at + 1, true) until not at or at % 4 == 1
  return not at and #entry > VERSION_BYTES
end

for i = 3, #ARGV, 3 do
  local entry, version = call('HGET', key_of(ARGV[i], 'reviews'), ARGV[i + 1]), ARGV[i + 2]
  local picked
  if entry and entry:sub(1, VERSION_BYTES) == version then
    picked = needs_model(entry)
  else
    picked = restoring and (not entry or is_newer(version, entry))
  end
  picks[#picks + 1] = picked and '1' or '0'
end
return table.concat(picks)
