-- The label table, and the counts of as many of the given products as fit. ARGV: the bytes, then the ids.
local strings, room = {}, tonumber(ARGV[1])
for i = 2, #ARGV do
  strings[i - 1] = call('GET', key_of(ARGV[i], 'counts')) or ''
  room = room - #strings[i - 1]
  if room < 0 then break end
end
return {call('GET', labels), strings}
