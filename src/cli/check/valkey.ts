import { driverFor, run, type ValkeyClient } from '../../stores/valkey/driver.js';
import { GROUPS, indexKey } from '../../stores/valkey/keys.js';
import { script } from '../../stores/valkey/scripts.js';
import { type Finding, fault, ifReadable, ok, warning } from '../findings.js';

const INFO = `return redis.call('INFO', 'memory') .. redis.call('INFO', 'persistence') .. redis.call('INFO', 'replication')`;

/** Only running work and sweeps use these commands, so the scratch record has not tried them. */
const DENIED = `local denied = {}
for _, call in ipairs({{'ZADD', 0, 'id'}, {'TTL'}, {'TYPE'}, {'HMGET', 'state'}}) do
  if not redis.acl_check_cmd(call[1], KEYS[1], unpack(call, 2)) then table.insert(denied, '+' .. call[1]:lower()) end
end
return table.concat(denied, ' ')`;

function eviction(infos: string[]): Finding {
  const policy = infos
    .map((info) => /maxmemory_policy:(\S+)/.exec(info)?.[1] ?? 'hidden')
    .find((name) => name !== 'noeviction');
  if (!policy) return ok('Eviction', 'maxmemory-policy is noeviction.');
  const detail = `maxmemory-policy is ${policy}, and the work of an evicted key can run again.`;
  return fault('Eviction', detail, 'Set it to noeviction on every node.');
}

function durability(infos: string[]): Finding {
  const replicated = infos.map((info) => /connected_slaves:[1-9]/.test(info));
  if (infos.some((info, at) => !replicated[at] && !info.includes('aof_enabled:1'))) {
    const detail = 'There is no append-only file or replica, so a restart loses records and their work can run again.';
    return fault('Durability', detail, 'Set appendonly to yes, and appendfsync to always.');
  }
  if (!replicated.includes(true))
    return ok('Durability', 'The append-only file is on. A power cut needs appendfsync always, which is not checked.');
  const remedy = 'Pass a downstream key to every provider, or use DynamoDB or Postgres.';
  return warning('Durability', 'A failover can lose the latest records, whose work could then run again.', remedy);
}

export async function* valkeyFindings(client: ValkeyClient, prefix: string): AsyncGenerator<Finding> {
  const driver = driverFor(client);
  // A script goes to the node that has its key, so one for each group reaches every primary that has records.
  const groups = Array.from({ length: driver.primaries().length > 1 ? GROUPS : 1 }, (_, group) =>
    indexKey(prefix, group),
  );
  const askAll = (source: string): Promise<string[]> =>
    Promise.all(groups.map(async (key) => String(await run(driver, script(1, source), [key]))));
  yield* await ifReadable('Server', 'this user +info', async () => {
    const infos = await askAll(INFO);
    return [eviction(infos), durability(infos)];
  });
  yield* await ifReadable('Rights', 'scripts to call acl_check_cmd, which needs version 7', async () => {
    const denied = (await askAll(DENIED)).find(Boolean);
    if (!denied) return [ok('Rights', 'This user may also track running work.')];
    return [fault('Rights', 'This user lacks commands that running work or sweeps need.', `Allow it ${denied}.`)];
  });
}
