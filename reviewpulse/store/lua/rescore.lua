-- Counts one batch of a rescore, and notes its progress. ARGV: the time, the label table, the run, its step,
-- the changes, then 2 values for each field of progress.
local progress, now, run, step = prefix .. 'rescore', ARGV[1], tonumber(ARGV[3]), tonumber(ARGV[4])
local changes = ARGV[5]

local stored = call('HMGET', progress, 'run', 'step')
local last_run = tonumber(stored[1] or 0)
if last_run > run then return 'superseded' end
if last_run < run or tonumber(stored[2]) < step or not has_labels(ARGV[2]) then return 'lost' end

count(changes, now, true)
for i = 6, #ARGV, 2 do call('HSET', progress, ARGV[i], ARGV[i + 1]) end
call('HSET', progress, 'step', step + 1)
if changes ~= '' then call('HSET', meta, 'rescoring_at', now) end
return 'done'
