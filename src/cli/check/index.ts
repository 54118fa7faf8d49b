import { randomBytes, randomUUID } from 'node:crypto';
import { systemClock } from '../../core/clock.js';
import type { Condition } from '../../core/record/condition.js';
import type { StoredRecord } from '../../core/record/record.js';
import { callStore, readRecord, writeRecord } from '../../core/store/retries.js';
import type { IdempotencyStore } from '../../core/store/store.js';
import { budgetBeforeWork, TOMBSTONE_SECONDS } from '../../core/timing.js';
import { command, STORE } from '../arguments.js';
import { toFailure } from '../failure.js';
import { type Finding, fault, ok, report } from '../findings.js';
import { type Desk, openDesk } from '../stores/open.js';
import { tell } from '../terminal.js';

/** It is completed from the start, so no sweep or alarm sees it, even if the command is killed. */
function scratchRecord(id: string): StoredRecord {
  const now = Date.now();
  const names = { id, operation: 'oncekey-check', scope: '', key: 'scratch', fingerprint: id };
  const times = { createdAtMs: now, updatedAtMs: now, leaseEndsAtMs: now, retentionSeconds: TOMBSTONE_SECONDS };
  const expiresAtSeconds = Math.floor(now / 1000) + TOMBSTONE_SECONDS;
  return { ...names, ...times, expiresAtSeconds, state: 'completed', owner: randomUUID(), attempt: 1 };
}

/** Makes the calls that work and sweeps make. It stops at a failure, as each call needs the one before. */
async function* tryCalls(store: IdempotencyStore): AsyncGenerator<Finding> {
  const [connection, budget] = [{ store, clock: systemClock }, budgetBeforeWork(Number.POSITIVE_INFINITY)];
  const id = randomBytes(32).toString('hex');
  const [first, rival, last] = [scratchRecord(id), scratchRecord(id), scratchRecord(id)];
  const ifNew: Condition = [[['id', 'absent']]];
  const lands = async (record: StoredRecord, condition: Condition): Promise<boolean> =>
    (await writeRecord(connection, { record, condition }, budget)).kind === 'written';
  const list = async (signal: AbortSignal) => store.scan?.({ unsettled: true }, signal);
  const calls: [check: string, subject: string, done: string, works: () => Promise<unknown>][] = [
    ['Write', 'A scratch record', 'written', () => lands(first, ifNew)],
    ['Duplicate', 'A second write of its key', 'blocked', async () => !(await lands(rival, ifNew))],
    ['Update', "Its owner's change", 'written', () => lands(last, [[['owner', '=', first.owner]]])],
    ['Read', 'That change', 'read back', async () => (await readRecord(connection, id, budget))?.owner === last.owner],
    ['List', "A page of a sweep's records", 'read', () => callStore(connection, budget, list)],
  ];
  const REMEDY = 'Connect straight to the primary, with no cache, replica or trigger in the way.';
  for (const [check, subject, done, works] of calls) {
    const remedy = await works().then(
      (worked) => (worked ? undefined : REMEDY),
      (error) => toFailure(error).message,
    );
    if (remedy) return yield fault(check, `${subject} was not ${done}.`, remedy);
    yield ok(check, `${subject} was ${done}.`);
  }
}

export async function* storeFindings(desk: Desk): AsyncGenerator<Finding> {
  yield* tryCalls(desk.store);
  yield* desk.findings();
}

export const check = command({
  help: `oncekey check
  Tells whether the store is set up to keep its records, and exits with 1 if
  not. It writes one completed scratch record, which expires in 15 minutes.`,
  flags: STORE,
  async run(options) {
    const desk = await openDesk(options);
    if (!options.json) await tell([`Checking ${desk.storeName}.`, '']);
    await report(storeFindings(desk), options);
  },
});
