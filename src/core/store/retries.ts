// The one layer that times out and retries store calls.
import { describeError, IdempotencyError } from '../../errors.js';
import { type Clock, sleep } from '../clock.js';
import type { StoredRecord } from '../record/record.js';
import { type Budget, FIRST_TRY_MS, LONGEST_TRY_MS, pauseAfterTryMs, SHORTEST_PAUSE_MS, SLICE_MS } from '../timing.js';
import {
  failureKind,
  type IdempotencyStore,
  isStoreError,
  StoreError,
  type Write,
  type WriteOutcome,
  wasNotApplied,
} from './store.js';

export interface Connection {
  readonly store: IdempotencyStore;
  readonly clock: Clock;
}

/** Counts of one store's calls in this process, which show whether a call is still waiting its turn for a socket. */
interface Traffic {
  begun: number;
  ended: number;
  answered: number;
}

const trafficOf = new WeakMap<IdempotencyStore, Traffic>();

const troubled = new WeakSet<IdempotencyStore>();

/** A call has failed, and no write has landed since. A read proves nothing, as a cache or a replica may answer it. */
export function isInTrouble(store: IdempotencyStore): boolean {
  return troubled.has(store);
}

/** Whoever catches an error further up can then tell the store's failure from a bug. */
function asOurs(cause: unknown): Error {
  if (isStoreError(cause) || cause instanceof IdempotencyError) return cause;
  return new StoreError('transient', describeError(cause), { cause });
}

/** Throws the last failure once the budget is spent. */
export async function callStore<T>(
  { store, clock }: Connection,
  { storeMs, elapsedMs, bytes = 0, persistent, backgroundUntil }: Budget,
  send: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const traffic = trafficOf.get(store) ?? { begun: 0, ended: 0, answered: 0 };
  trafficOf.set(store, traffic);
  const background = backgroundUntil !== undefined;
  const endsAtMs = clock.now() + elapsedMs;
  let spentMs = 0;
  const leftMs = (): number => Math.min(storeMs - spentMs, endsAtMs - clock.now());

  function tryOnce(tryMs: number): Promise<T> {
    return new Promise((resolve, reject) => {
      const controller = new AbortController();
      const answer = send(controller.signal);
      const callsAhead = traffic.begun++;
      // A try that is cut too short to be answered would turn a run of clear refusals into doubt.
      const spendUntilMs = spentMs + Math.min(tryMs, Math.max(SLICE_MS, storeMs - spentMs));
      const tryLeftMs = (): number => Math.min(spendUntilMs - spentMs, endsAtMs - clock.now());
      let sliceBeganAtMs: number;
      let cancelSlice: () => void;
      let ended = false;

      function end(): void {
        if (ended) return;
        ended = true;
        traffic.ended++;
        cancelSlice();
        spentMs += Math.max(0, Math.min(SLICE_MS, clock.now() - sliceBeganAtMs));
      }
      function timeOut(): void {
        end();
        reject(new StoreError('transient', `The store did not answer within ${Math.round(spentMs)} ms.`));
        controller.abort();
      }
      function nextSlice(): void {
        const sliceMs = Math.max(1, Math.min(SLICE_MS, tryLeftMs()));
        const { answered } = traffic;
        const onSliceEnd = (): void => {
          const queuedAtHealthyStore = traffic.ended < callsAhead && traffic.answered > answered;
          // A timer this late shows that the process itself is too busy to read the answer.
          const starved = clock.now() - sliceBeganAtMs > sliceMs + SLICE_MS;
          if (!queuedAtHealthyStore) spentMs += starved ? sliceMs / 5 : sliceMs;
          sliceBeganAtMs = clock.now();
          if (tryLeftMs() > 0 && !backgroundUntil?.aborted) nextSlice();
          else timeOut();
        };
        cancelSlice = clock.after(sliceMs, onSliceEnd, background);
      }

      sliceBeganAtMs = clock.now();
      nextSlice();
      answer
        .then((value) => {
          traffic.answered++;
          end();
          resolve(value);
        })
        .catch((error: unknown) => {
          end();
          reject(error);
        });
    });
  }

  let tryMs = Math.min(FIRST_TRY_MS, Math.max(SLICE_MS, leftMs() / 2)) + bytes / 1000;
  for (let tries = 1; ; tries++) {
    try {
      return await tryOnce(tryMs);
    } catch (thrown) {
      const error = asOurs(thrown);
      const kind = failureKind(error);
      if (kind === 'transient') troubled.add(store);
      const backoffMs = pauseAfterTryMs(tries) * (0.5 + clock.random() / 2);
      const pauseMs = Math.min(background ? SLICE_MS : backoffMs, leftMs() / 2);
      const mayPass = kind === 'transient' || (kind === 'credentials' && (persistent || tries === 1));
      if (!mayPass || pauseMs < SHORTEST_PAUSE_MS) throw error;
      await sleep(clock, pauseMs, background);
      if (backgroundUntil?.aborted) throw error;
      spentMs += pauseMs;
      tryMs = Math.min(tryMs * 2, LONGEST_TRY_MS + bytes / 250);
    }
  }
}

export function readRecord(connection: Connection, id: string, budget: Budget): Promise<StoredRecord | undefined> {
  return callStore(connection, budget, (signal) => connection.store.read(id, signal));
}

/** If this throws, `wasNotApplied` speaks for all of its tries. */
export async function writeRecord(connection: Connection, write: Write, budget: Budget): Promise<WriteOutcome> {
  let unclearTries = 0;
  let outcome: WriteOutcome;
  try {
    outcome = await callStore(connection, budget, async (signal) => {
      unclearTries++;
      try {
        return await connection.store.write(write, signal);
      } catch (error) {
        if (wasNotApplied(error)) unclearTries--;
        throw error;
      }
    });
  } catch (cause) {
    if (unclearTries === 0 || !wasNotApplied(cause)) throw cause;
    throw new StoreError(failureKind(cause), describeError(cause), { cause, notApplied: false });
  }
  // A resent write is blocked by its own first copy when only the reply was lost.
  const { owner, state, updatedAtMs } = write.record;
  const current = outcome.kind === 'blocked' ? outcome.current : undefined;
  const landed = current?.owner === owner && current.state === state && current.updatedAtMs === updatedAtMs;
  if (landed || outcome.kind === 'written') troubled.delete(connection.store);
  return landed ? { kind: 'written' } : outcome;
}
