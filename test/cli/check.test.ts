// TTL that is on, and real Postgres and Valkey servers are in test/tier2/check.test.ts.

import { ScanCommand } from '@aws-sdk/client-dynamodb';
import { postgresSchema, postgresStore } from 'oncekey/postgres';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { storeFindings } from '../../src/cli/check/index.js';
import { postgresFindings } from '../../src/cli/check/postgres.js';
import { startPglite } from '../support/pglite.js';
import { createIndexedTable, startWire } from '../support/stores.js';
import { jsonLines, useDesk } from './desk.js';
import { matching, resultsOf, troubleIn } from './findings.js';

describe('on dynalite, which has no TTL', () => {
  const newDesk = useDesk();
  const TTL = /^fault: It is off.*Turn on TTL for the attribute "expiration"/;

  test('the table is printed, and one completed record is left that nothing would act on', async () => {
    const { client, run, json, env } = await newDesk();
    const TableName = await createIndexedTable(client);
    const wire = await startWire(env.AWS_ENDPOINT_URL);
    const where = ['--table', TableName, '--index', 'unsettled'];
    expect(await run('check', ...where, '--endpoint', wire.url)).toEqual({
      code: 1,
      stdout: `Write            ok           A scratch record was written.
Duplicate        ok           A second write of its key was blocked.
Update           ok           Its owner's change was written.
Read             ok           That change was read back.
List             ok           A page of a sweep's records was read.
TTL              FAULT        It is off, so expired records are never deleted.
                              Fix: Turn on TTL for the attribute "expiration".
Replicas         ok           The table is in one Region.
Index            ok           Sweeps can use the index unsettled.

`,
      stderr: `Checking DynamoDB table ${TableName}.\n\noncekey: 1 fault found; 7 ok, 0 warnings, 0 not checked.\n`,
    });
    const actions = new Set(wire.calls.map(({ action }) => action));
    expect(actions).toEqual(new Set(['PutItem', 'GetItem', 'Scan', 'DescribeTimeToLive', 'DescribeTable']));
    expect(new Set(wire.calls.flatMap(({ state }) => state ?? []))).toEqual(new Set(['completed']));
    const { Items } = await client.send(new ScanCommand({ TableName }));
    expect(Items).toEqual([expect.not.objectContaining({ unsettled: expect.anything() })]);
    expect(Items[0].expiration.N - Math.floor(Items[0].created.N / 1000)).toBe(900);
    expect(await json('list', '--state', 'unknown', ...where)).toEqual([]);
    expect(await json('show', 'scratch', '--result', ...where)).toMatchObject([{ state: 'completed' }]);
  });

  test.each([
    ['no index', [], { TTL, Index: /^warning.*scans the whole table/ }],
    ['a missing index', ['--index', 'gone'], { TTL, List: /^fault/, Index: /^fault: The index gone is missing/ }],
    [
      'a missing table',
      ['--table', 'absent'],
      { Write: /^fault.*does not exist/, TTL: /^not checked/, 'Replicas, index': /^not checked/ },
    ],
    ['other keys', ['--layout', '{"partitionKey":"pk"}'], { TTL, Write: /^fault.*names its keys/, Index: /^warning/ }],
  ])('%s', async (_, args, trouble) => {
    const { json } = await newDesk();
    expect(troubleIn(await json('check', ...args))).toEqual(matching(trouble));
  });

  // Neither emulator has global tables, so the member that the SDK documents is added to a real description.
  test('a description that lists a replica is a fault', async () => {
    const { client, json, env } = await newDesk();
    const wire = await startWire(env.AWS_ENDPOINT_URL);
    wire.fault = async ({ action, forward }) => {
      if (action !== 'DescribeTable') return undefined;
      const { Table } = JSON.parse((await forward())[1]);
      return [200, '', { Table: { ...Table, Replicas: [{ RegionName: 'eu-west-1', ReplicaStatus: 'ACTIVE' }] } }];
    };
    const findings = await json('check', '--table', await createIndexedTable(client), '--endpoint', wire.url);
    expect(troubleIn(findings)).toEqual(matching({ TTL, Replicas: /^fault.*eu-west-1/ }));
  });

  test.each([
    ['PutItem', 1, { Write: /^fault.*dynamodb:PutItem/ }],
    ['GetItem', 1, { Duplicate: /^fault.*dynamodb:GetItem/ }],
    ['Scan', 1, { List: /^fault.*dynamodb:Scan/ }],
    ['DescribeTable', 0, { 'Replicas, index': /^not checked.*AccessDenied.*dynamodb:DescribeTable/ }],
  ])('without the right to %s or to read the TTL', async (denied, code, trouble) => {
    const { client, run, env } = await newDesk();
    const wire = await startWire(env.AWS_ENDPOINT_URL);
    wire.fault = ({ action }) => [denied, 'DescribeTimeToLive'].includes(action) && [400, 'AccessDeniedException'];
    const ran = await run('check', '--table', await createIndexedTable(client), '--endpoint', wire.url, '--json');
    expect(troubleIn(jsonLines(ran))).toEqual(matching({ ...trouble, TTL: /^not checked.*DescribeTimeToLive/ }));
    expect(ran.code).toBe(code);
  });
});

describe('on PGlite, which runs without fsync', () => {
  let pool;
  beforeAll(async () => {
    pool = await startPglite();
  });
  afterAll(() => pool.end());

  let tables = 0;
  async function checkAfter(sql) {
    const table = `Keys${++tables}`;
    await pool.query(`RESET ROLE; RESET ALL; ${postgresSchema({ table })} ${sql.replaceAll('$T', table)}`);
    const desk = { store: postgresStore({ pool, table }), findings: () => postgresFindings(pool, table) };
    const findings = [];
    for await (const finding of storeFindings(desk)) findings.push(finding);
    return findings;
  }
  const asRoleThatMay = (rights) => `CREATE ROLE "$T"; GRANT ${rights} ON "$T" TO "$T"; SET ROLE "$T"`;

  test("the store's own rights are enough, and an index may have any name", async () => {
    const sql = `ALTER INDEX "$T_open" RENAME TO mine; ${asRoleThatMay('SELECT, INSERT, UPDATE, DELETE')}`;
    const checks = ['Write', 'Duplicate', 'Update', 'Read', 'List', 'Replicas', 'Table', 'Indexes', 'Delete'];
    const allOk = Object.fromEntries(checks.map((check) => [check, 'ok']));
    expect(resultsOf(await checkAfter(sql))).toEqual({ ...allOk, Commits: 'warning' });
  });

  test.each([
    ['DROP TABLE "$T"', { Write: /^fault.*store.migrate/, Table: /^not checked/ }],
    ['DROP INDEX "$T_open"', { Indexes: /^fault.*oncekey schema/ }],
    ['DROP INDEX "$T_expiry"', { Indexes: /^fault/ }],
    ['ALTER TABLE "$T" DROP CONSTRAINT "$T_pkey"', { Write: /^fault.*not oncekey's/ }],
    ['ALTER TABLE "$T" SET UNLOGGED', { Table: /^fault.*SET LOGGED/ }],
    ['SET synchronous_commit = off', { Commits: /^fault: synchronous_commit is off/ }],
    [asRoleThatMay('SELECT, INSERT, UPDATE'), { Delete: /^fault.*Grant it DELETE/ }],
    [asRoleThatMay('SELECT, INSERT, DELETE'), { Update: /^fault.*the role needs/ }],
    [
      `CREATE FUNCTION forget() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN DELETE FROM "$T"; RETURN NULL; END';
       CREATE TRIGGER forget AFTER INSERT ON "$T" EXECUTE FUNCTION forget()`,
      { Duplicate: /^fault: A second write of its key was not blocked/ },
    ],
  ])('after %s', async (sql, trouble) => {
    expect(troubleIn(await checkAfter(sql))).toEqual(matching({ Commits: /^warning: fsync is off/, ...trouble }));
  });
});
