import { aBoolean, aString, checkOptions } from '../../core/check-options.js';
import type { StoredRecord } from '../../core/record/record.js';
import { isOpen } from '../../core/record/status.js';
import { type IdempotencyStore, StoreError } from '../../core/store/store.js';
import { BYTE_FIELDS, type FlatRecord, flatten, TEXT_FIELDS, unflatten } from '../flat-record.js';
import { lateWrite, MIN_KEEP_SECONDS, notAfterSeconds } from '../late-write.js';
import { type Argument, aClient, driverFor, run, type ValkeyClient } from './driver.js';
import { keysOf } from './keys.js';
import { scan } from './scan.js';
import { READ, WRITE } from './scripts.js';

export type { ValkeyClient } from './driver.js';

export interface ValkeyStoreOptions {
  /** A connected client or cluster of `@redis/client`, `iovalkey` or `ioredis`. Required. */
  readonly client: ValkeyClient;
  /** Starts every key, after any prefix of the client's own. Default: `oncekey:`. */
  readonly prefix?: string;
  /** Accepts a server that may evict keys, although work whose key is evicted can run twice. Default: false. */
  readonly allowEviction?: boolean;
}

/** Callers judge expiry by their own clocks, so the key must not go before the slowest of them expects it to. */
const SKEW_SECONDS = 5;

function toFields(record: StoredRecord): Argument[] {
  const flat = flatten(record);
  return [...TEXT_FIELDS, ...BYTE_FIELDS].flatMap((name) => (flat[name] === undefined ? [] : [name, flat[name]]));
}

function fromFields(id: string, fields: Buffer[]): StoredRecord | undefined {
  if (fields.length === 0) return undefined;
  const flat: Record<string, unknown> = {};
  for (let index = 0; index < fields.length; index += 2) {
    const [name, value] = [String(fields[index]), fields[index + 1]];
    flat[name] = BYTE_FIELDS.some((field) => field === name) ? value : String(value);
  }
  return unflatten({ ...flat, id } as FlatRecord);
}

function mayEvict(policy: string): StoreError {
  const problem = policy
    ? `Valkey's maxmemory-policy is ${policy}, so it may evict a key and let work run twice. Set it to noeviction`
    : 'Valkey does not show its maxmemory-policy, and an evicted key lets work run twice. Allow the INFO command';
  return new StoreError('permanent', `${problem}, or accept that risk with \`allowEviction: true\`.`);
}

/** Keeps records in Valkey or Redis. A failover can lose the latest of them: see docs/valkey.md. */
export function valkeyStore(options: ValkeyStoreOptions): IdempotencyStore {
  checkOptions('valkeyStore', options, { client: aClient, prefix: aString, allowEviction: aBoolean }, ['client']);
  const { prefix = 'oncekey:', allowEviction = false } = options;
  const driver = driverFor(options.client);

  return {
    async write({ record, condition, writes }, signal) {
      if (writes) throw new StoreError('permanent', `A Valkey store cannot apply \`${writes.kind}\`.`);
      // A client sends its queue when it reconnects, however late. A claim that lands then could hold a key for nothing,
      // but an ending or a withdrawal can only help, so those are queued.
      if (record.state === 'running' && (signal.aborted || driver.isOffline()) && !driver.isClosed()) {
        throw new StoreError('transient', "The Valkey client is not connected. Check the primary's address.", {
          notApplied: true,
        });
      }
      const { id, expiresAtSeconds, updatedAtMs } = record;
      const plan = JSON.stringify({
        id,
        condition,
        open: isOpen(record),
        ttlSeconds: Math.max(MIN_KEEP_SECONDS, Math.ceil(expiresAtSeconds - updatedAtMs / 1000) + SKEW_SECONDS),
        notAfterSeconds: notAfterSeconds(),
        allowEviction,
      });
      const reply = await run(driver, WRITE, keysOf(prefix, id), [plan, ...toFields(record)], signal);
      const [verdict, detail] = reply as [Buffer, unknown];
      const kind = String(verdict);
      if (kind === 'written') return { kind };
      if (kind === 'blocked') return { kind, current: fromFields(id, detail as Buffer[]) };
      throw kind === 'late' ? lateWrite('Valkey') : mayEvict(String(detail));
    },

    read: async (id, signal) =>
      fromFields(id, (await run(driver, READ, [keysOf(prefix, id)[0]], [], signal)) as Buffer[]),
    scan: (request) => scan(driver, prefix, request),
  };
}
