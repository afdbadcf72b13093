-- Starts a run, which ends any other, and returns its progress. Progress on another job is dropped.
local progress, job = prefix .. 'rescore', ARGV[1]
local run, old_job = unpack(call('HMGET', progress, 'run', 'job'))
if old_job ~= job then call('UNLINK', progress) end
-- Numbered by the clock, or after lost writes two runs could get the same number.
local time = call('TIME')
run = math.max((run or 0) + 1, time[1] * 1e6 + time[2])
call('HSET', progress, 'run', string.format('%d', run), 'step', 0, 'job', job)
return call('HGETALL', progress)
