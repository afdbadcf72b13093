-- Runs plain commands, given as JSON, if the lease is still ours, and gives it back.
local lease = prefix .. 'alerts:lease'
if call('HGET', lease, 'token') ~= ARGV[1] then return 0 end
for _, command in ipairs(cjson.decode(ARGV[2])) do call(unpack(command)) end
call('DEL', lease)
return 1
