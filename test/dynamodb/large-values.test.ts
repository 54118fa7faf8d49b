import { randomBytes } from 'node:crypto';
import { DeleteItemCommand } from '@aws-sdk/client-dynamodb';
import { NotExecutedError } from 'oncekey';
import { describe, expect, test } from 'vitest';
import { startDynalite } from '../../dev/embedded-dynamodb.js';
import { decodeKeptInput } from '../../src/core/record/results.js';
import { crash, DAY_MS, latch, outcome, pause, protect } from '../support/calls.js';
import {
  bothTransports,
  createIndexedTable,
  itemsOf,
  once,
  startWire,
  useEngine,
  wireClock,
} from '../support/stores.js';

const engine = useEngine(startDynalite);
const { signal } = new AbortController();
const input = { id: 'order', file: randomBytes(500_000) };
const writesPart = ({ input }) => input.Item?.part !== undefined;
const erasesPart = ({ input }) => input.Item && !input.Item.part && !input.Item.state;
const readsPart = ({ input }) => input.Key?.id.S.includes('#');

describe.each(bothTransports)('through %s', (_, connect) => {
  async function setUp() {
    const tableName = await createIndexedTable(engine.client);
    const wire = await startWire(engine.endpoint);
    const clock = wireClock(wire);
    const newStore = () => connect(wire.url, { tableName, cacheBytes: 0 });
    const items = () => itemsOf(engine.client, tableName);
    const head = async () => (await items()).find(({ state }) => state);
    return {
      ...{ wire, clock, tableName, newStore, head },
      /** Each call is made by a new process. */
      run(work, options, given = input) {
        const { call } = protect(work, { store: clock.watch(newStore()), clock, keepInput: true, ...options });
        return clock.run(outcome(call(given)));
      },
      parts: async () => (await items()).filter(({ part }) => part),
      async keepsInput() {
        const record = await newStore().read((await head()).id.S, signal);
        return record.input !== undefined && input.file.equals(decodeKeptInput(record.input).input.file);
      },
    };
  }

  test('a small input stays in its record, and costs no trip', async () => {
    const { wire, run } = await setUp();
    await run(() => 1, {}, { id: 'order' });
    expect(wire.calls.map(({ input }) => 'input' in input.Item)).toEqual([true, false]);
  });

  test('a large input is written first, once for all renewals and attempts, and erased at the end', async () => {
    const { wire, clock, run, parts, keepsInput } = await setUp();
    await run(() => pause(clock, 25_000).then(crash));
    expect(wire.calls.map(({ state }) => state)).toEqual([
      undefined,
      undefined,
      'running',
      'running',
      'running',
      'unknown',
    ]);
    expect(await keepsInput()).toBe(true);

    wire.calls.length = 0;
    expect(await run(keepsInput, { onUnknown: 'rerun' })).toBe(true);
    // These are the retry's own copy, which it brought before it knew of the record.
    expect(wire.calls.filter(writesPart)).toHaveLength(2);
    expect([await keepsInput(), await parts()]).toEqual([false, []]);
  });

  test("a blocked duplicate erases its own copy, and not the record's", async () => {
    const { run, parts, keepsInput } = await setUp();
    await run(crash);
    expect(await run(crash)).toBe('outcome-unknown');
    expect([(await parts()).length, await keepsInput()]).toEqual([2, true]);
  });

  test('a claim that is blocked by its own first copy keeps its input', async () => {
    const { wire, run, keepsInput } = await setUp();
    wire.fault = once(({ state }) => state === 'running', 'lose-reply');
    expect(await run(keepsInput)).toBe(true);
  });

  test('a release erases the input, and the next attempt keeps it again', async () => {
    const { run, parts, keepsInput } = await setUp();
    await run(() => Promise.reject(new NotExecutedError()));
    expect(await parts()).toEqual([]);
    expect(await run(keepsInput)).toBe(true);
  });

  test('an erasure that fails is tried again, and one that always fails does not fail the call', async () => {
    const { wire, run, parts } = await setUp();
    const types = [];
    const onEvent = ({ type }) => types.push(type);
    wire.fault = once(erasesPart, [400, 'ThrottlingException']);
    await run(() => 1, { onEvent });
    expect(await parts()).toEqual([]);
    wire.fault = (call) => (erasesPart(call) ? 'drop' : undefined);
    await run(() => 1, { onEvent }, { ...input, id: 'other' });
    expect(types).toEqual(['executed', 'executed']);
  });

  test('work does not start unless its input is safe, and no key is held', async () => {
    const { wire, run, head } = await setUp();
    wire.fault = (call) => (call.input.Item?.id.S.endsWith('#1') ? [403, 'AccessDeniedException'] : undefined);
    expect([await run(crash), await head()]).toEqual(['store-unavailable', undefined]);
  });

  test('the parts outlast a record whose expiry has moved', async () => {
    const { clock, run, parts, head, keepsInput } = await setUp();
    await run(crash);
    await clock.advance(10 * DAY_MS);
    await run(crash, { onUnknown: 'rerun' });
    const expiry = Number((await head()).expiration.N);
    expect((await parts()).map(({ expiration }) => Number(expiration.N) > expiry)).toEqual([true, true]);
    expect(await keepsInput()).toBe(true);
  });

  test('a record whose input has lost a part is read without it, and still holds its key', async () => {
    const { tableName, run, parts, keepsInput } = await setUp();
    await run(crash);
    await engine.client.send(new DeleteItemCommand({ TableName: tableName, Key: { id: (await parts())[0].id } }));
    expect([await keepsInput(), await run(crash)]).toEqual([false, 'outcome-unknown']);
  });

  test('a stale attempt erases the parts of a result that it could not store', async () => {
    const { clock, newStore, run, parts } = await setUp();
    const [entered, resume] = [latch(), latch()];
    const work = () => entered.open() || resume.opened.then(() => input.file);
    // Its own clock stands still, so it gives no sign of life.
    const stale = protect(work, { store: newStore() }).call(input);
    await entered.opened;
    await clock.advance(120_000);
    expect(await run(() => 'successor', { keepInput: false, onUnknown: 'rerun' })).toBe('successor');
    resume.open();
    await stale;
    expect(await parts()).toEqual([]);
  });

  test('a redaction erases the parts first, and finishes that when it is run again', async () => {
    const { wire, newStore, run, parts, head } = await setUp();
    await run(() => input.file, { keepInput: false });
    const id = (await head()).id.S;
    async function redact() {
      const seen = await newStore().read(id, signal);
      const record = { ...seen, owner: 'redacted', key: '', result: Uint8Array.of(0) };
      return newStore().write({ record, condition: [[['owner', '=', seen.owner]]] }, signal);
    }
    wire.fault = (call) => (erasesPart(call) && call.input.Item.id.S.endsWith('#1') ? 'drop' : undefined);
    await expect(redact()).rejects.toThrow();
    expect((await head()).parts.N).toBe('2');
    wire.fault = () => undefined;
    expect([await redact(), await parts()]).toEqual([{ kind: 'written' }, []]);
    expect(await run(crash, { keepInput: false })).toBe('result-unavailable');
  });

  test("a result's download carries on after a try that timed out", async () => {
    const { wire, run } = await setUp();
    const result = randomBytes(1_800_000);
    await run(() => result, { keepInput: false });
    wire.fault = once(({ input }) => input.Key?.id.S.endsWith('#4'), 'hang');
    expect(result.equals(await run(crash, { keepInput: false }))).toBe(true);
    expect(
      wire.calls
        .filter(readsPart)
        .map(({ input }) => input.Key.id.S.at(-1))
        .sort(),
    ).toEqual([...'012344']);
  });

  test('readers of a large result get the same bytes, together or later', async () => {
    const { wire, tableName, run, head } = await setUp();
    await run(() => input.file, { keepInput: false });
    const [store, id] = [connect(wire.url, { tableName }), (await head()).id.S];
    const records = [
      ...(await Promise.all([store.read(id, signal), store.read(id, signal)])),
      await store.read(id, signal),
    ];
    expect(new Set(records.map(({ result }) => result)).size).toBe(1);
    expect(wire.calls.filter(readsPart)).toHaveLength(2);
    expect(Object.keys(records[0])).not.toContain('parts');
  });
});
