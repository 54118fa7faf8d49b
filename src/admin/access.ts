// Reads and scans, retried as the core's calls are and ended in time for a deadline.
import { type InvocationContext, lambdaInvocation } from '../adapters/lambda/invocation.js';
import { timesOf } from '../core/claim/identify.js';
import type { Logging } from '../core/log.js';
import type { StoredRecord } from '../core/record/record.js';
import { statusOf } from '../core/record/status.js';
import { type Connection, callStore, readRecord } from '../core/store/retries.js';
import type { ScanPage, ScanRequest } from '../core/store/store.js';
import { type Budget, reserveMs } from '../core/timing.js';
import { misconfigured } from '../errors.js';

/** How many records are handled at once, unless the caller says. */
export const CONCURRENCY = 10;

/** What one call of the admin API works with. */
export interface Access extends Connection, Logging {
  /** Until the platform's deadline; infinite if there is none. */
  remainingMs(): number;
  /** The same, less what is kept back to finish in. Nothing is begun once this is used up. */
  timeLeftMs(): number;
}

export function accessTo(connection: Connection & Logging, context?: InvocationContext): Access {
  const { remainingMs } = timesOf(connection, lambdaInvocation(context));
  const keptBackMs = reserveMs(remainingMs());
  return { ...connection, remainingMs, timeLeftMs: () => remainingMs() - keptBackMs };
}

/** A page is large and a laptop is far from the store, so even a first try gets 5 s. */
export function budgetOf(access: Access): Budget {
  return { storeMs: 20_000, elapsedMs: Math.min(60_000, access.timeLeftMs()), bytes: 4_000_000 };
}

/** Allows 25 ms, since a store call that the deadline cuts short gives up that much before it. */
export const isOutOfTime = (access: Access): boolean => access.timeLeftMs() <= 25;

export async function readLive(access: Access, id: string): Promise<StoredRecord | undefined> {
  const record = await readRecord(access, id, budgetOf(access));
  return record && statusOf(record, access.clock.now()) !== 'expired' ? record : undefined;
}

/** Expired records are left out, unless `expired` asks for them too. */
export async function* pages(
  access: Access,
  { unsettled, cursor, expired }: ScanRequest & { readonly expired?: boolean },
): AsyncGenerator<Required<ScanPage>> {
  const scan = access.store.scan?.bind(access.store);
  if (!scan) throw misconfigured('This store has no `scan` method, which is needed to search its records.');
  do {
    const page = await callStore(access, budgetOf(access), (signal) => scan({ unsettled, cursor }, signal));
    const nowMs = access.clock.now();
    cursor = page.cursor ?? undefined;
    const records = page.records.filter((record) => expired || statusOf(record, nowMs) !== 'expired');
    yield { records, unreadable: page.unreadable ?? [], cursor };
  } while (cursor !== undefined);
}
