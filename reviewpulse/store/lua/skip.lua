-- Moves a checkpoint over records that are gone, and says so, in one step.
local field, offset, whole_from = unpack(ARGV)
if checkpoint(field) >= tonumber(offset) then return 0 end
call('HSET', checkpoints, field, offset)
if tonumber(whole_from) > tonumber(call('HGET', meta, 'incomplete_before') or -1) then
  call('HSET', meta, 'incomplete_before', whole_from)
end
return 1
