-- The running consumers' models. ARGV: a consumer's id, its model and its field mapping. With no model, it
-- takes that consumer and the silent ones off the roll, and returns the models of the rest.
local roll, id, model, fields = prefix .. 'consumers', unpack(ARGV)
local now, SILENT_SECONDS = call('TIME')[1], 15
if model then
  call('HSET', roll, id, now .. ' ' .. model)
  call('HSET', meta, 'model', model, 'fields', fields)
  return {}
end
local held, models = call('HGETALL', roll), {}
for i = 1, #held, 2 do
  local seen_at, own = held[i + 1]:match('(%d+) (.*)')
  if held[i] == id or math.abs(now - seen_at) > SILENT_SECONDS then
    call('HDEL', roll, held[i])
  else
    models[#models + 1] = own
  end
end
return models
