// What a store must do, and how it fails. docs/custom-stores.md explains it for those who write one.
import type { Condition } from '../record/condition.js';
import type { StoredRecord } from '../record/record.js';

/** The user's own writes, from `commit`. A store may add members of its own, which travel with these. */
export interface CommitWrites {
  readonly kind: 'commit';
  /** As the user gave them. */
  readonly items: readonly object[];
}

/** A transaction that `store.begin` has opened, with the user's statements in it. */
export interface TransactionWrites {
  readonly kind: 'transaction';
  /** The store's own handle on it. */
  readonly transaction: object;
  /** Always called at the end. It rolls back, unless the transaction has ended already. It never rejects. */
  close(): Promise<void>;
}

export type UserWrites = CommitWrites | TransactionWrites;

export interface Write {
  readonly record: StoredRecord;
  readonly condition: Condition;
  /**
   * These land together with the record, or nothing does. They carry the condition to apply, and the one above can
   * never be met, so a store that overlooks them cannot complete a record without them.
   */
  readonly writes?: UserWrites & { readonly condition: Condition };
  /** A sign of life. It must not queue behind the connections that the work is using. */
  readonly urgent?: boolean;
  /** The `input` that the replaced record has and this one lacks, for a store that keeps it apart. */
  readonly droppedInput?: Uint8Array;
}

/** The condition failed against `current`. */
export interface Blocked {
  readonly kind: 'blocked';
  readonly current: StoredRecord | undefined;
}

export type WriteOutcome =
  | { readonly kind: 'written' }
  | Blocked
  /** The condition was met, but the user's writes were refused, so nothing landed. `index` names the one at fault. */
  | { readonly kind: 'rejected'; readonly index?: number; readonly reason: string };

export interface ScanRequest {
  /** The store may leave out the records that `isOpen` is false for. */
  readonly unsettled?: boolean;
  /** From the page before. */
  readonly cursor?: unknown;
}

export interface ScanPage {
  /** In any order, perhaps expired, and perhaps without their `result` and `input`. Never write one back. */
  readonly records: readonly StoredRecord[];
  /** Records that are damaged or in a later format. Each holds its key. */
  readonly unreadable?: readonly { readonly id: string; readonly problem: string }[];
  /** Absent on the last page. */
  readonly cursor?: unknown;
}

/** A store decides nothing and retries nothing. It applies the core's conditions atomically, or throws. */
export interface IdempotencyStore {
  /** Where the records are, so that a consumer of that table's changes can leave them out. */
  readonly place?: { readonly table: string; readonly partitionKey: string; readonly prefix: string };
  /** Replaces the whole record if the condition is met. After a throw, the write may or may not land. */
  write(write: Write, signal: AbortSignal): Promise<WriteOutcome>;
  /** A strongly consistent read of the whole record, even if it has expired. A result that is lost is empty. */
  read(id: string, signal: AbortSignal): Promise<StoredRecord | undefined>;
  /** One page of records. Only `oncekey/admin` and the command need it. */
  scan?(request: ScanRequest, signal: AbortSignal): Promise<ScanPage>;
  /** Deletes a small batch of expired records, and tells whether there may be more. For a store without TTL. */
  prune?(nowMs: number, signal: AbortSignal): Promise<boolean>;
  /**
   * Opens a transaction and runs the callback of `transaction` in it. If that throws, it rolls back and rethrows.
   * A transaction that could not update a record which has changed since it began calls `stopSignsOfLife` first.
   */
  begin?(
    callback: (transaction: never) => unknown,
    stopSignsOfLife: () => Promise<void>,
  ): Promise<{ result: unknown; writes: TransactionWrites }>;
}

/**
 * - `transient`: another try may succeed.
 * - `credentials`: they have expired or the clock is off, so another try is worthwhile only if a key depends on it.
 * - `permanent`: another try will not help.
 * - `unreadable`: a record exists, but cannot be understood.
 */
export type StoreFailure = 'transient' | 'credentials' | 'permanent' | 'unreadable';

/** A store failure whose message is safe to log. Any other throw from a store counts as transient. */
export class StoreError extends Error {
  override readonly name = 'StoreError';
  readonly kind: StoreFailure;
  /** The write has certainly not landed, and never will. Default: only for `credentials` and `permanent`. */
  readonly notApplied: boolean;

  constructor(kind: StoreFailure, message: string, options?: { cause?: unknown; notApplied?: boolean }) {
    super(message, options);
    this.kind = kind;
    this.notApplied = options?.notApplied ?? (kind === 'credentials' || kind === 'permanent');
  }
}

/** By name, since each entry point has its own copy of the class. */
export function isStoreError(error: unknown): error is StoreError {
  return error instanceof Error && error.name === 'StoreError';
}

export function failureKind(error: unknown): StoreFailure {
  return isStoreError(error) ? error.kind : 'transient';
}

export function wasNotApplied(error: unknown): boolean {
  return isStoreError(error) && error.notApplied;
}
