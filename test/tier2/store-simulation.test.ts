// The simulation's schedules on real servers. Every answer of a store is compared with the model's.

import { createClient } from '@redis/client';
import { Cluster } from 'iovalkey';
import { valkeyStore } from 'oncekey/valkey';
import { expect, onTestFinished, test } from 'vitest';
import { comparedTable } from '../../dev/simulation/dynamo-table.js';
import { describeFailure, search } from '../../dev/simulation/search.js';
import { keysOf } from '../../src/stores/valkey/keys.js';
import { engines } from '../contract/engines.js';
import { startValkey, startValkeyCluster } from '../support/servers.js';

const RUNS = 300;

async function matchesModel(store, remove): Promise<void> {
  let writes = 0;
  const counted = { ...store, write: (...args) => store.write(...args).finally(() => writes++) };
  const { failure } = await search(1, RUNS, () => comparedTable(counted, remove));
  expect(failure && describeFailure(failure)).toBeUndefined();
  expect(writes).toBeGreaterThan(5 * RUNS);
}

const onValkey = (client) => matchesModel(valkeyStore({ client }), (id) => client.del(keysOf('oncekey:', id)[0]));

test('Postgres answers as the model does', async () => {
  const { pool, connect, stop } = await engines.Postgres();
  onTestFinished(stop);
  await matchesModel(connect(), (id) => pool.query('DELETE FROM records WHERE id = $1', [id]));
});

test('Valkey answers as the model does', async () => {
  const server = await startValkey();
  const client = await createClient({ url: server.url }).connect();
  onTestFinished(() => client.close().finally(server.stop));
  await onValkey(client);
});

test('a Valkey cluster answers as the model does', async () => {
  const { nodes, stop } = await startValkeyCluster();
  const client = new Cluster(nodes.map(({ host, port }) => ({ host, port })));
  onTestFinished(() => client.quit().finally(stop));
  await onValkey(client);
});
