// What runs on the server. Reads are scripts too, since a client may send a plain read to a replica that is behind.
import { createHash } from 'node:crypto';

export interface Script {
  readonly source: string;
  readonly sha: string;
  readonly keyCount: number;
}

export function script(keyCount: number, source: string): Script {
  return { keyCount, source, sha: createHash('sha1').update(source).digest('hex') };
}

/** KEYS: the record, its group's index. ARGV: the plan as JSON, then the record's fields and values. */
export const WRITE = script(
  2,
  `
local plan = cjson.decode(ARGV[1])
local exists = redis.call('EXISTS', KEYS[1]) == 1

local function passes(test)
  if test[1] == 'id' then return not exists end
  local value = exists and redis.call('HGET', KEYS[1], test[1])
  if test[2] == 'absent' then return not value end
  if test[2] == '=' then return value == test[3] end
  return tonumber(value) ~= nil and tonumber(value) <= test[3]
end

local function isLate()
  local time = redis.pcall('TIME')
  if not time.err then return tonumber(time[1]) > plan.notAfterSeconds end
  -- Some servers hide TIME from scripts. A key that is told to expire in the past vanishes, which shows the same.
  redis.call('HSET', KEYS[1], 'format', '')
  redis.pcall('EXPIREAT', KEYS[1], plan.notAfterSeconds)
  return redis.call('DEL', KEYS[1]) == 0
end

local met = false
for _, tests in ipairs(plan.condition) do
  met = true
  for _, test in ipairs(tests) do met = met and passes(test) end
  if met then break end
end
if not met then return {'blocked', redis.call('HGETALL', KEYS[1])} end

if exists then
  -- A full server lets a script go on once it has deleted something, so work that has begun can still end.
  redis.call('DEL', KEYS[1])
else
  if isLate() then return {'late'} end
  -- Only here could an eviction do harm, as an evicted key looks like a new one.
  if not plan.allowEviction then
    local info = redis.pcall('INFO', 'memory')
    local policy = type(info) == 'string' and string.match(info, 'maxmemory_policy:([%w-]+)') or ''
    if policy ~= 'noeviction' then return {'evicts', policy} end
  end
end

redis.call('HSET', KEYS[1], unpack(ARGV, 2))
redis.call('EXPIRE', KEYS[1], plan.ttlSeconds)
if plan.open then
  redis.call('ZADD', KEYS[2], 0, plan.id)
  if redis.call('TTL', KEYS[2]) < plan.ttlSeconds then redis.call('EXPIRE', KEYS[2], plan.ttlSeconds) end
else
  redis.call('ZREM', KEYS[2], plan.id)
end
return {'written'}
`,
);

export const READ = script(1, `return redis.call('HGETALL', KEYS[1])`);

/** KEYS: an index. ARGV: where to start, how many ids to give. */
export const OPEN_IDS = script(1, `return redis.call('ZRANGEBYLEX', KEYS[1], ARGV[1], '+', 'LIMIT', 0, ARGV[2])`);

/** KEYS: a record, its group's index. ARGV: its id, then the fields to give. Takes an expired id off the index. */
export const READ_HEAD = script(
  2,
  `
local kind = redis.call('TYPE', KEYS[1]).ok
if kind == 'hash' then return redis.call('HMGET', KEYS[1], unpack(ARGV, 2)) end
if kind ~= 'none' then return {} end
redis.pcall('ZREM', KEYS[2], ARGV[1])
return false
`,
);

/** Gives a key as the server sees it, with the client's own prefix. */
export const FULL_NAME = script(1, 'return KEYS[1]');
