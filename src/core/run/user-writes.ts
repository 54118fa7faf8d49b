// How `commit` and `transaction` travel from the user's work to the store: as a value that the work returns.

import { IdempotencyError } from '../../errors.js';
import type { Outcome } from '../adapter.js';
import type { IdempotencyStore, UserWrites } from '../store/store.js';
import { running } from './run.js';

const WRAPPED = Symbol.for('oncekey.commit');

type Returned = Omit<Extract<Outcome, { kind: 'returned' }>, 'kind'>;
type Callback = (transaction: never) => unknown;
type Content = Returned | { readonly callback: Callback };
/** `note` is shared with the work that made it, and with every mapped copy. */
type Wrapped = Content & { readonly note: { returned: boolean } };

export function commitFailed(problem: string, details?: { cause?: unknown; index?: number }): IdempotencyError {
  return new IdempotencyError('commit-failed', `Nothing in the commit was written: ${problem}`, details);
}

export const UNSUPPORTED = 'this store cannot apply it. `commit` needs a DynamoDB store, and `transaction` Postgres.';

export function notReturned(): IdempotencyError {
  return commitFailed(
    'commit() and transaction() do nothing until protected work or a step returns their value as it is. In place ' +
      'of `await transaction(...)`, write `return transaction(async (tx) => { ...; return result; })`, and in place ' +
      'of `await commit(...)`, write `return commit(result, writes)`.',
  );
}

function wrap(wrapped: Wrapped): object {
  return Object.freeze({
    [WRAPPED]: wrapped,
    // Anything that serializes this has missed the writes, and must not report success.
    toJSON() {
      throw notReturned();
    },
  });
}

/** The callback runs later, yet must see what `AsyncLocalStorage` held here, such as a tenant or a trace. */
function inThisContext(callback: Callback): Callback {
  const enter = process.getBuiltinModule('node:async_hooks').AsyncLocalStorage.snapshot();
  return (transaction) => {
    const returnedBy = running().getStore();
    return enter(() => (returnedBy ? running().run(returnedBy, callback, transaction) : callback(transaction)));
  };
}

export function wrapWrites(content: Content): object {
  const note = { returned: false };
  running().getStore()?.made?.push(note);
  return wrap('callback' in content ? { callback: inThisContext(content.callback), note } : { ...content, note });
}

const wrappedIn = (value: unknown): Wrapped | undefined => (value as { [WRAPPED]?: Wrapped } | undefined)?.[WRAPPED];

/** Whether `value` came from `commit` or `transaction`. */
export function carriesWrites(value: unknown): boolean {
  return wrappedIn(value) !== undefined;
}

/** Whether one of the commits and transactions that were `made` has not been returned, and is not `value` either. */
export function losesWrites(made: readonly Wrapped['note'][], value: unknown): boolean {
  return made.some((note) => !note.returned && note !== wrappedIn(value)?.note);
}

/** The result inside a `commit`. A `transaction` has none yet. */
export function peekResult(value: unknown): Returned | undefined {
  const wrapped = wrappedIn(value);
  return wrapped && 'result' in wrapped ? wrapped : undefined;
}

/** Applies `map` to the work's result, also where that is inside a `commit` or will come from a `transaction`. */
export async function mapResult(value: unknown, map: (result: unknown) => unknown): Promise<unknown> {
  const wrapped = wrappedIn(value);
  if (!wrapped) return map(value);
  if ('callback' in wrapped)
    return wrap({ ...wrapped, callback: async (transaction) => map(await wrapped.callback(transaction)) });
  return wrap({ ...wrapped, result: await map(wrapped.result) });
}

/** A transaction that is left open keeps its connection and locks. */
export const closeWrites = (writes?: UserWrites): unknown => writes?.kind === 'transaction' && writes.close();

/** For code between `unwrapWrites` and `storeResult`. */
export async function rollingBack<T>(writes: UserWrites | undefined, task: () => T | Promise<T>): Promise<T> {
  try {
    return await task();
  } catch (error) {
    await closeWrites(writes);
    throw error;
  }
}

/** A transaction's callback runs here, so its throw is a throw of the work. */
export async function unwrapWrites(
  store: IdempotencyStore,
  value: unknown,
  stopSignsOfLife = async (): Promise<void> => {},
): Promise<Returned> {
  const wrapped = wrappedIn(value);
  if (!wrapped) return { result: value };
  wrapped.note.returned = true;
  if (!('callback' in wrapped)) return { result: wrapped.result, writes: wrapped.writes };
  if (!store.begin) throw commitFailed(UNSUPPORTED);
  return store.begin(wrapped.callback, stopSignsOfLife);
}
