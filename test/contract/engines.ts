// The three real engines behind one shape. `connect` takes a release's entry points, and gives one process's store.
import { randomUUID } from 'node:crypto';
import { createClient, RESP_TYPES } from '@redis/client';
import { dynamoStore } from 'oncekey/dynamodb';
import { postgresStore } from 'oncekey/postgres';
import { valkeyStore } from 'oncekey/valkey';
import pg from 'pg';
import { afterAll, beforeAll } from 'vitest';
import { createTable, startDynalite } from '../../dev/embedded-dynamodb.js';
import { startPostgres, startValkey } from '../support/servers.js';
import { itemsOf } from '../support/stores.js';

const today = { dynamoStore, postgresStore, valkeyStore };

/** `dump` gives every byte that the engine holds, read without a store. */
export const engines = {
  async DynamoDB(start = startDynalite) {
    const [{ client, stop }, tableName] = [await start(), `keys-${randomUUID()}`];
    await createTable(client, tableName);
    const bytesOf = (item) => Object.values(item).map(({ B, ...text }) => Buffer.from(B ?? JSON.stringify(text)));
    return {
      ...{ client, tableName, stop },
      connect: (release = today) => release.dynamoStore({ client, tableName }),
      dump: async () => Buffer.concat((await itemsOf(client, tableName)).flatMap(bytesOf)),
    };
  },

  async Postgres(release = today) {
    const server = await startPostgres();
    const pool = new pg.Pool(server.settings);
    const table = 'records';
    await release.postgresStore({ pool, table }).migrate();
    const bytesOf = (row) =>
      Object.values(row).map((value) => Buffer.from(Buffer.isBuffer(value) ? value : JSON.stringify(value)));
    return {
      pool,
      stop: () => pool.end().then(server.stop),
      connect: (release = today) => release.postgresStore({ pool, table }),
      dump: async () => Buffer.concat((await pool.query(`SELECT * FROM ${table}`)).rows.flatMap(bytesOf)),
    };
  },

  async Valkey() {
    const server = await startValkey();
    const client = await createClient({ url: server.url, RESP: 2 }).connect();
    const raw = client.withTypeMapping({ [RESP_TYPES.BLOB_STRING]: Buffer });
    const bytesOf = async (key) => ((await client.type(key)) === 'hash' ? raw.hVals(key) : []);
    return {
      stop: () => client.close().then(server.stop),
      connect: (release = today) => release.valkeyStore({ client }),
      dump: async () => Buffer.concat((await Promise.all((await client.keys('*')).map(bytesOf))).flat()),
    };
  },
};

/** Each engine's name and start, with any table as `release` makes it. */
export const enginesOf = (release) => [
  ['DynamoDB', () => engines.DynamoDB()],
  ['Postgres', () => engines.Postgres(release)],
  ['Valkey', () => engines.Valkey()],
];

/** Runs an engine for the tests of the current suite. */
export function useRunning(start) {
  const engine = {};
  beforeAll(async () => void Object.assign(engine, await start()));
  afterAll(() => engine.stop?.());
  return engine;
}
