-- Lists what this user may not run. A script that is denied half-way keeps its earlier writes, so ask first.
local key = key_of('product', 'counts')
local needed = {
  {'APPEND', key, 0}, {'DEL', key}, {'GET', key}, {'GETRANGE', key, 0, 0}, {'SET', key, 0}, {'UNLINK', key},
  {'HDEL', meta, 0}, {'HGET', meta, 0}, {'HGETALL', meta}, {'HINCRBY', meta, 0, 0}, {'HMGET', meta, 0},
  {'HSET', meta, 0, 0}, {'HSETNX', meta, 0, 0}, {'TIME'}, {'ZADD', due, 0, 0}, {'ZRANGE', due, 0, 0},
  {'ZREM', due, 0}, {'SADD', key, 0}, {'RPUSH', key, 0}, {'LRANGE', key, 0, 0},
  {'SPOP', key}, {'ZCOUNT', key, 0, 0}, {'LPUSH', key, 0}, {'LTRIM', key, 0, 0}, {'EXISTS', key},
  {'ZUNIONSTORE', due, 1, products},
}
local denied = {}
for _, command in ipairs(needed) do
  if not redis.acl_check_cmd(unpack(command)) then denied[#denied + 1] = command[1] end
end
return denied
