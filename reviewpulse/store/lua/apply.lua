-- Counts one batch. ARGV: the time, the label table, the changes, then 4 values a step.
local now, known_labels, changes = unpack(ARGV, 1, 3)

-- 1. Refuse the batch if Redis has lost something that it builds on.
if not has_labels(known_labels) then return 0 end
for i = 4, #ARGV, 4 do
  if checkpoint(ARGV[i]) < tonumber(ARGV[i + 1]) then return 0 end
end

-- 2. Update the ledger and the counts.
count(changes, now, false)

-- 3. Move the checkpoints, and count the dead letters that they pass for the first time.
for i = 4, #ARGV, 4 do
  local before, dead = checkpoint(ARGV[i]), 0
  for offset in ARGV[i + 3]:gmatch('%d+') do
    if tonumber(offset) >= before then dead = dead + 1 end
  end
  if dead > 0 then call('HINCRBY', meta, 'dead_letters', dead) end
  if tonumber(ARGV[i + 2]) > before then call('HSET', checkpoints, ARGV[i], ARGV[i + 2]) end
end
call('HSET', meta, 'consumed_at', now)
return 1
