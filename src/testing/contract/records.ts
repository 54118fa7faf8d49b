// Checks of a store's own methods.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import type { Condition, Test } from '../../core/record/condition.js';
import type { StoredRecord } from '../../core/record/record.js';
import type { IdempotencyStore, WriteOutcome } from '../../core/store/store.js';
import { uniqueToken } from '../../encoding/identity.js';

/** `store` and `other` stand for two processes. */
export type Check = (store: IdempotencyStore, other: IdempotencyStore) => Promise<void>;

const ABSENT: Condition = [[['id', 'absent']]];
const ODD_TEXT = `'); DROP TABLE x; -- $1 :v0 #a {b} \\ " \u0000 é 😀`;

const signal = (): AbortSignal => AbortSignal.timeout(30_000);
const ownedBy = ({ owner }: StoredRecord): Condition => [[['owner', '=', owner]]];

function newRecord(changes?: Partial<StoredRecord>): StoredRecord {
  const nowMs = Date.now();
  const times = { createdAtMs: nowMs, updatedAtMs: nowMs, leaseEndsAtMs: nowMs + 60_000 };
  const expiry = { retentionSeconds: 3600, expiresAtSeconds: Math.ceil(nowMs / 1000) + 3600 };
  const names = { id: randomBytes(32).toString('hex'), operation: 'contract', scope: 's', key: 'k', fingerprint: 'f' };
  return { state: 'running', owner: uniqueToken(), attempt: 1, ...names, ...times, ...expiry, ...changes };
}

const put = (store: IdempotencyStore, record: StoredRecord, condition: Condition): Promise<WriteOutcome> =>
  store.write({ record, condition }, signal());

async function create(store: IdempotencyStore, changes?: Partial<StoredRecord>): Promise<StoredRecord> {
  const record = newRecord(changes);
  assert.equal((await put(store, record, ABSENT)).kind, 'written', 'A record must be written where there is none.');
  return record;
}

/** A store may drop undefined members, and give bytes back in any class. */
function assertSame(actual: StoredRecord | undefined, expected: StoredRecord): void {
  const comparable = (record?: StoredRecord): object =>
    Object.fromEntries(
      Object.entries(record ?? {})
        .filter(([, value]) => value !== undefined)
        .map(([name, value]) => [name, value instanceof Uint8Array ? [...value] : value]),
    );
  assert.deepEqual(comparable(actual), comparable(expected));
}

/** Each condition, and whether `record` meets it. */
function conditionsOn(record: StoredRecord): [Condition, boolean][] {
  const [yes, no]: [Test, Test] = [
    ['state', '=', 'running'],
    ['state', '=', 'unknown'],
  ];
  const single: [Test, boolean][] = [
    [['id', 'absent'], false],
    [['owner', '=', record.owner], true],
    [['owner', '=', record.owner.toUpperCase()], false],
  ];
  for (const field of ['updatedAtMs', 'expiresAtSeconds'] as const) {
    single.push([[field, '<=', record[field]], true], [[field, '<=', record[field] - 1], false]);
    single.push([[field, '<=', 9], false]);
  }
  const combined: [Condition, boolean][] = [
    [[[yes, no]], false],
    [[[no, yes]], false],
    [[[no], [yes]], true],
    [[[yes], [no]], true],
    [[[['id', 'absent']], [yes]], true],
  ];
  return [...single.map(([test, met]): [Condition, boolean] => [[[test]], met]), ...combined];
}

async function race(stores: IdempotencyStore[], id: string, condition: Condition): Promise<StoredRecord> {
  const rivals = Array.from({ length: 10 }, () => stores.map((store) => ({ store, record: newRecord({ id }) }))).flat();
  const outcomes = await Promise.all(rivals.map(({ store, record }) => put(store, record, condition)));
  const [winner, ...others] = rivals.filter((_, index) => outcomes[index]?.kind === 'written');
  assert.ok(winner && others.length === 0, 'Exactly one of the writes must land.');
  for (const outcome of outcomes) if (outcome.kind === 'blocked') assertSame(outcome.current, winner.record);
  return winner.record;
}

async function scanned(store: IdempotencyStore, unsettled: boolean): Promise<string[]> {
  const ids: string[] = [];
  let cursor: unknown;
  do {
    const page = await store.scan?.({ unsettled, cursor }, signal());
    for (const { id } of page?.records ?? []) ids.push(id);
    cursor = page?.cursor;
  } while (cursor !== undefined);
  return ids;
}

export const RECORD_CHECKS: Record<string, Check> = {
  async 'every field comes back as it was written, from a read and from a blocked write'(store, other) {
    const record: Required<Omit<StoredRecord, 'encrypted'>> = {
      ...newRecord({ state: 'unknown', key: ODD_TEXT, scope: ODD_TEXT }),
      ...{ compared: 'c', silentAtMs: 1, cause: '503', stepsToken: 't', stepsExpireAtSeconds: 2, unfinished: true },
      ...{ step: ODD_TEXT, parentId: 'p', resultDueAtMs: 3, resumes: 0, resumeAtMs: 4, execution: 'e', envelope: true },
      ...{ tenant: 'a', route: 'POST /', http: false, requestId: 'r', settledBy: 'b', reason: ODD_TEXT },
      result: Uint8Array.from({ length: 256 }, (_, byte) => byte),
      input: Uint8Array.of(9, 0, 255, 9).subarray(1, 3),
    };
    await create(store, record);
    assertSame(await other.read(record.id, signal()), record);
    const outcome = await put(other, newRecord({ id: record.id }), ABSENT);
    assertSame(outcome.kind === 'blocked' ? outcome.current : undefined, record);
  },

  async 'a write replaces the whole record'(store, other) {
    const first = await create(store, { stepsToken: 'steps', cause: '503', result: Uint8Array.of(1) });
    assertSame(await other.read(first.id, signal()), first);
    const next = newRecord({ id: first.id });
    await put(store, next, ownedBy(first));
    assertSame(await other.read(first.id, signal()), next);
  },

  async 'a write lands only if its condition is met'(store) {
    let record = await create(store, { owner: `a${uniqueToken()}` });
    for (const [condition, met] of conditionsOn(record)) {
      const next = { ...record, attempt: record.attempt + 1 };
      const message = `The condition ${JSON.stringify(condition)} must ${met ? 'pass' : 'fail'}.`;
      assert.equal((await put(store, next, condition)).kind, met ? 'written' : 'blocked', message);
      if (met) record = next;
      assertSame(await store.read(record.id, signal()), record);
    }
  },

  async 'only `absent` passes where there is no record'(store) {
    const record = newRecord();
    for (const condition of [ownedBy(record), [[['expiresAtSeconds', '<=', 2 ** 40]]] satisfies Condition]) {
      const outcome = await put(store, record, condition);
      assert.ok(outcome.kind === 'blocked' && outcome.current === undefined, 'The write must be blocked by nothing.');
    }
    assert.equal(await store.read(record.id, signal()), undefined);
    assert.equal((await put(store, record, ABSENT)).kind, 'written');
  },

  async 'one of many simultaneous writes lands, and the others are shown it'(store, other) {
    const { id } = newRecord();
    await race([store, other], id, ownedBy(await race([store, other], id, ABSENT)));
  },

  async '`scan`, if there is one, gives each open record once, and all records on request'(store, other) {
    if (!store.scan) return;
    const open = [
      await create(store, { state: 'unknown' }),
      await create(store, { state: 'released', unfinished: true }),
    ];
    while (open.length < 30) open.push(await create(store));
    const completed = await create(store, { state: 'completed' });
    for (const unsettled of [true, false]) {
      const expected = (unsettled ? open : [...open, completed]).map(({ id }) => id);
      const found = (await scanned(other, unsettled)).filter((id) => expected.includes(id));
      assert.deepEqual(found.sort(), expected.sort());
    }
  },

  async '`prune`, if there is one, deletes only what has expired'(store) {
    if (!store.prune) return;
    // In 1970, so that no other record is touched.
    const expired = await create(store, { updatedAtMs: 0, expiresAtSeconds: 1000 });
    const live = await create(store, { updatedAtMs: 0, expiresAtSeconds: 1001 });
    for (let more = true; more; ) more = await store.prune(1_000_999, signal());
    assert.equal(await store.read(expired.id, signal()), undefined);
    assertSame(await store.read(live.id, signal()), live);
  },
};
