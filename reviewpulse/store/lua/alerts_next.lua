-- Takes the next notice that is due, and books its retry at once, in case the sender dies.
local now, first_pause, longest_pause = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local outbox = prefix .. 'alerts:outbox'
local id = call('ZRANGE', outbox, '-inf', now, 'BYSCORE', 'LIMIT', 0, 1)[1]
if not id then return false end
local attempt = call('HINCRBY', prefix .. 'alerts:attempts', id, 1)
call('ZADD', outbox, now + math.min(first_pause * 2 ^ (attempt - 1), longest_pause), id)
return {call('HGET', prefix .. 'alerts:unsent', id), attempt}
