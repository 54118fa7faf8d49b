import { randomBytes, randomUUID } from 'node:crypto';
import { DynamoDBDocumentClient, GetCommand } from '@aws-sdk/lib-dynamodb';
import { idempotentHandler } from 'oncekey';
import { dynamoStore, commit as sdkCommit } from 'oncekey/dynamodb';
import { commit as liteCommit } from 'oncekey/dynamodb-lite';
import { storeContract } from 'oncekey/testing';
import { beforeAll, describe, expect, test } from 'vitest';
import { createTable, localClient } from '../../dev/embedded-dynamodb.js';
import { StoreError } from '../../src/core/store/store.js';
import { crash, latch, outcome, protect } from '../support/calls.js';
import { restEvent } from '../support/events.js';
import { startMoto } from '../support/moto.js';
import { createIndexedTable, once, scanAll, startWire, transports, useEngine, wireClock } from '../support/stores.js';

const engine = useEngine(startMoto);
const { tableName } = engine;
beforeAll(() => createTable(engine.client, 'accounts'));

const credit = (id, extra = {}) => ({
  Update: {
    TableName: 'accounts',
    Key: { id },
    UpdateExpression: 'ADD balance :one',
    ExpressionAttributeValues: { ':one': 1 },
    ...extra,
  },
});
const account = async (id) =>
  (await DynamoDBDocumentClient.from(engine.client).send(new GetCommand({ TableName: 'accounts', Key: { id } }))).Item;
/** moto has no locking, and counts bytes at their base64 length against the item limit. dynalite runs these checks. */
const BEYOND_MOTO = /simultaneous|a result of \d+ [KM]B/;
const isTransaction = ({ action }) => action === 'TransactWriteItems';

for (const [name, connect] of Object.entries(transports)) {
  describe(`store contract: moto through ${name}`, () => {
    for (const check of storeContract(() => connect(engine.endpoint, { tableName }))) {
      if (!BEYOND_MOTO.test(check.name)) test(check.name, check.run);
    }
  });

  describe(`moto through ${name}`, () => {
    const commit = name === 'the light transport' ? liteCommit : sdkCommit;

    async function setUp(work = ({ id }) => commit('paid', [credit(id)]), options = { onUnknown: 'rerun' }) {
      const wire = await startWire(engine.endpoint);
      const clock = wireClock(wire);
      const store = connect(wire.url, { tableName, cacheBytes: 0 });
      const { call } = protect(work, { store: clock.watch(store), clock, ...options });
      return { wire, store, pay: (input) => clock.run(call(input)), id: randomUUID() };
    }

    test('a first call is two store calls, and a replay is one', async () => {
      const { wire, pay, id } = await setUp(() => 'paid');
      await pay({ id });
      expect(wire.calls).toHaveLength(2);
      expect(await pay({ id })).toBe('paid');
      expect(wire.calls).toHaveLength(3);
    });

    test('a commit lands once, with its result', async () => {
      const { pay, id } = await setUp();
      expect([await pay({ id }), await pay({ id })]).toEqual(['paid', 'paid']);
      expect(await account(id)).toEqual({ id, balance: 1 });
    });

    test.each(['lose-reply', 'drop'])('a commit lands once after %s', async (fault) => {
      const { wire, pay, id } = await setUp(({ id }) =>
        commit('paid', [credit(id, { ConditionExpression: 'attribute_not_exists(id)' })]),
      );
      wire.fault = once(isTransaction, fault);
      expect(await pay({ id })).toBe('paid');
      expect(await account(id)).toEqual({ id, balance: 1 });
    });

    test('when every reply to a commit is lost, a consistent read settles it', async () => {
      const { wire, pay, id } = await setUp();
      wire.fault = (call) => (isTransaction(call) ? 'lose-reply' : undefined);
      expect(await pay({ id })).toBe('paid');
      expect(wire.calls.at(-1).input).toMatchObject({ ConsistentRead: true });
      expect(await account(id)).toEqual({ id, balance: 1 });
    });

    test('a commit that never arrives is not reported as a success', async () => {
      const { wire, pay, id } = await setUp();
      wire.fault = (call) => (isTransaction(call) ? 'drop' : undefined);
      expect(await outcome(pay({ id }))).toBe('commit-failed');
      expect(await account(id)).toBeUndefined();
    });

    test('a conflict with another transaction is retried', async () => {
      const { wire, pay, id } = await setUp();
      const CancellationReasons = [{ Code: 'TransactionConflict' }, { Code: 'None' }];
      wire.fault = once(isTransaction, [400, 'TransactionCanceledException', { CancellationReasons }]);
      expect(await pay({ id })).toBe('paid');
      expect(await account(id)).toEqual({ id, balance: 1 });
    });

    test("a failed condition on the user's item is reported with its index, and nothing lands", async () => {
      let ConditionExpression = 'attribute_exists(id)';
      const { pay, id } = await setUp(({ id }) =>
        commit('paid', [credit(id), credit(`${id}-2`, { ConditionExpression })]),
      );
      await expect(pay({ id })).rejects.toMatchObject({ code: 'commit-failed', index: 1 });
      expect(await account(id)).toBeUndefined();
      ConditionExpression = undefined;
      expect(await pay({ id })).toBe('paid');
      expect(await account(id)).toEqual({ id, balance: 1 });
    });

    test("a stale owner's commit does not land", async () => {
      const { store, id } = await setUp();
      // The first attempt's signs of life never arrive.
      const write = (given, signal) =>
        given.urgent ? Promise.reject(new StoreError('permanent', 'down')) : store.write(given, signal);
      const [entered, resume] = [latch(), latch()];
      const { call, clock } = protect(
        async (_, run) => {
          entered.open();
          if (run.attempt === 1) await resume.opened;
          return commit(run.attempt, [credit(id)]);
        },
        { store: { ...store, write }, onUnknown: 'rerun' },
      );
      const stale = outcome(call({ id }));
      await entered.opened;
      await clock.advance(61_000);
      expect(await call({ id })).toBe(2);
      resume.open();
      expect(await stale).toBe('in-progress');
      expect(await account(id)).toEqual({ id, balance: 1 });
    });

    test('with `atomic`, a first call is one trip, and a duplicate runs but lands nothing', async () => {
      let runs = 0;
      const { wire, pay, id } = await setUp(({ id }) => commit(++runs, [credit(id)]), { atomic: true });
      expect([await pay({ id }), await pay({ id })]).toEqual([1, 1]);
      expect(wire.calls.map(({ action }) => action)).toEqual(['TransactWriteItems', 'TransactWriteItems']);
      expect(await account(id)).toEqual({ id, balance: 1 });
    });

    test.each(['lose-reply', 'drop'])(
      'with `atomic`, a commit lands once after %s, and its own condition does not refuse the retry',
      async (fault) => {
        const work = ({ id }) => commit('paid', [credit(id, { ConditionExpression: 'attribute_not_exists(id)' })]);
        const { wire, pay, id } = await setUp(work, { atomic: true });
        wire.fault = once(isTransaction, fault);
        expect([await pay({ id }), await pay({ id })]).toEqual(['paid', 'paid']);
        expect(await account(id)).toEqual({ id, balance: 1 });
      },
    );

    test('with `atomic`, a refused commit holds no key', async () => {
      let ConditionExpression = 'attribute_exists(id)';
      const { pay, id } = await setUp(({ id }) => commit('paid', [credit(id, { ConditionExpression })]), {
        atomic: true,
      });
      await expect(pay({ id })).rejects.toMatchObject({ code: 'commit-failed', index: 0 });
      ConditionExpression = undefined;
      expect(await pay({ id })).toBe('paid');
    });

    test("a record shares a transaction, a table and a scan with the application's items", async () => {
      const layout = { partitionKey: 'pk', sortKey: 'sk', ttl: 'ttl', prefix: 'oncekey#' };
      const TableName = await createIndexedTable(engine.client, layout);
      const store = connect(engine.endpoint, {
        tableName: TableName,
        layout,
        unsettledIndex: 'unsettled',
        cacheBytes: 0,
      });
      const order = { Put: { TableName, Item: { pk: 'user#1', sk: 'order#1' } } };
      const { call, work } = protect(({ id }) => (id === 'paid' ? commit(1, [order]) : crash()), { store });
      for (const id of ['paid', 'paid', 'held']) await outcome(call({ id }));
      expect(work).toHaveBeenCalledTimes(2);
      expect((await scanAll(store)).records.map(({ key }) => key).sort()).toEqual(['held', 'paid']);
      expect((await scanAll(store, { unsettled: true })).records).toMatchObject([{ key: 'held' }]);
    });

    test('values of every kind reach the table', async () => {
      const values = {
        raw: Uint8Array.from(randomBytes(4)),
        tags: new Set(['a']),
        nested: { B: 'text', list: [1, null] },
      };
      const { pay, id } = await setUp(({ id }) =>
        commit(1, [{ Put: { TableName: 'accounts', Item: { id, ...values } } }]),
      );
      await pay({ id });
      expect(await account(id)).toEqual({ id, ...values });
    });

    test('a request that passes through without a key still lands its commit', async () => {
      const { wire, store, id } = await setUp();
      const handler = idempotentHandler(() => commit({ statusCode: 200 }, [credit(id)]), { store, scope: 'all' });
      wire.fault = once(isTransaction, 'lose-reply');
      expect(await handler(restEvent({ method: 'PUT', key: null }))).toEqual({ statusCode: 200 });
      expect(await account(id)).toEqual({ id, balance: 1 });
    });
  });
}

test("a document client's marshalling options apply to a commit", async () => {
  const id = randomUUID();
  const marshallOptions = { removeUndefinedValues: true };
  const client = DynamoDBDocumentClient.from(localClient(engine.endpoint), { marshallOptions });
  const Item = { id, nested: { gone: undefined } };
  await protect(() => sdkCommit(1, [{ Put: { TableName: 'accounts', Item } }]), {
    store: dynamoStore({ client, tableName }),
  }).call({ id });
  expect(await account(id)).toStrictEqual({ id, nested: {} });
});
