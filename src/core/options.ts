// The options as users write them.

import type { Key } from '../encoding/identity.js';
import type { Clock } from './clock.js';
import type { IdempotencyEvent } from './events.js';
import type { LogLine } from './log.js';
import type { IdempotencyStore } from './store/store.js';

/** The attempt whose outcome an `onUnknown` function is asked about. */
export interface UnknownAttempt<Input> {
  /** The retry's input, which has the same fingerprint as that attempt's. */
  readonly input: Input;
  readonly key: string;
  readonly attempt: number;
  /** Why its outcome is unknown: `crash`, a status, an error's code or name, or `several`. */
  readonly cause: string;
  /** Gives the same keys that the work got from `run.downstreamKey`. */
  downstreamKey(name: string): string;
  /** Aborts shortly before the deadline, or after 60 s. A verdict that comes later is ignored. */
  readonly signal: AbortSignal;
}

export type Verdict<Result> =
  { readonly kind: 'completed'; readonly result: Result } | { readonly kind: 'rerun' } | { readonly kind: 'hold' };

export type OnUnknown<Input, Result> =
  'hold' | 'rerun' | ((attempt: UnknownAttempt<Input>) => Verdict<Result> | Promise<Verdict<Result>>);

type ChosenEnding = 'completed' | 'released' | 'unknown' | undefined;

/** Gets `result` if the work returned and `error` if it threw. `undefined` leaves the ending to the default rules. */
export type Classify<Result> = (outcome: {
  readonly result?: Result;
  readonly error?: unknown;
}) => ChosenEnding | Promise<ChosenEnding>;

// biome-ignore lint/suspicious/noExplicitAny: what is stored depends on each class's `toJSON`
type StoredData = any;

export interface ReviveOptions<Result> {
  /** Makes the result again from its stored data, on every replay, as to restore a class. Default: the data as it is. */
  readonly revive?: (stored: StoredData) => Result;
}

export type Scope = string | null | undefined;

/** The options that every entry point takes. `Context` is what it passes on to `key` and `scope`. */
export interface CoreOptions<Input, Result, Context> {
  /** Where records are kept. Required. */
  readonly store: IdempotencyStore;
  /** Names the work, so that one key can serve different work. Required, except with the `Idempotency-Key` header. */
  readonly operation?: string;
  /** Reads the key. Default: the `Idempotency-Key` header, or the event source's redelivery id. */
  readonly key?: (input: Input, context: Context) => Key;
  /** Whose keys these are. Default: the caller that API Gateway verified; outside HTTP, one shared scope. */
  readonly scope?: string | ((input: Input, context: Context) => Scope | Promise<Scope>);
  /** What must match for a call to be a retry, or `false` for nothing. Default: the request, input or message. */
  readonly fingerprint?: ((input: Input) => unknown) | false;
  /** How long a duplicate waits for the first call's answer. Default: 5,000 (0 in a batch), cut to the time left. */
  readonly waitMs?: number;
  /** How long a finished key is kept. Default: 24 hours with the header, 14 days with any other key. */
  readonly retentionSeconds?: number;
  /** How long an attempt may go without a sign of life before it counts as unknown. Default: 30,000. */
  readonly leaseMs?: number;
  /** What a retry does when nobody knows whether the work happened. Default: `'hold'`. */
  readonly onUnknown?: OnUnknown<Input, Result>;
  /** Says how the work ended. Default: a return completes and a throw is unknown; over HTTP, the status decides. */
  readonly classify?: Classify<Result>;
  /** States that all of the work's effects are in its `commit` or `transaction`, which saves the claim. Default: no. */
  readonly atomic?: boolean;
  /** Stores the input until the work completes, so that a sweep can resume it. Not for HTTP. Default: no. */
  readonly keepInput?: boolean;
  /** Gets one event for each call. Default: none; outcomes that need a person are logged either way. */
  readonly onEvent?: (event: IdempotencyEvent) => unknown;
  /** Gets each log line, as an object. Default: it goes to the console as JSON. */
  readonly onLog?: (line: LogLine) => unknown;
  /** The source of time, for tests. Default: the system's. */
  readonly clock?: Clock;
}
