-- Extends the label table, unless another consumer just did, and sets the windows to keep current, if given.
local layout, windows, labels_before, labels_after = unpack(ARGV)
if (call('GET', labels) or '') ~= labels_before then return 0 end
call('SET', labels, labels_after)
if windows == '' then return 1 end

local old_windows = call('HGET', meta, 'windows') or ''
call('HSET', meta, 'layout', layout, 'windows', windows)
if old_windows ~= windows then
  for window in old_windows:gmatch('[^,]+') do
    if not (',' .. windows .. ','):find(',' .. window .. ',', 1, true) then
      call('UNLINK', prefix .. 'best:' .. window, prefix .. 'worst:' .. window)
    end
  end
  -- Everything is derived again, and a round under way for the old windows is void.
  call('ZUNIONSTORE', due, 2, due, products, 'AGGREGATE', 'MIN')
  call('ZADD', due, 0, SHOP)
  call('HDEL', meta, 'lease', 'lease_until')
end
return 1
