// What the work is told about its attempt, and which attempt the running code belongs to.

import type { AsyncLocalStorage } from 'node:async_hooks';
import { misconfigured } from '../../errors.js';
import type { Classify, OnUnknown, ReviveOptions } from '../options.js';

export interface StepOptions<Result> extends ReviveOptions<Result> {
  /** What a rerun does if this step was interrupted. Default: `'hold'`. */
  readonly onUnknown?: OnUnknown<unknown, Result>;
  /** Says how this step ended. Default: a return completes and a throw is unknown. */
  readonly classify?: Classify<Result>;
}

/** In handlers, this is `context.idempotency`. */
export interface Run {
  /** The idempotency key. Empty on a request that passes through without one. */
  readonly key: string;
  /** The id of the key's record, for your own log lines. The `oncekey` command accepts it in place of the key. */
  readonly recordId: string;
  /** Counts from 1. */
  readonly attempt: number;
  /** Aborts early enough before the deadline to leave time for the last write, or when the key may have been taken. */
  readonly signal: AbortSignal;
  /** The time until just before the deadline, or until the caller's `Request-Timeout-Ms` if that is sooner. */
  remainingMs(): number;
  /** A key to send to a provider. It is the same on every attempt, and in every step. */
  downstreamKey(name: string): string;
  /** Says that nothing has happened, so that the failure which follows frees the key. In a step, it is about that. */
  notExecuted(): void;
  /** Runs `work` once under this key: a rerun gets its stored result. Each step needs a name of its own. */
  step<Result>(
    name: string,
    work: (run: Run) => Result | Promise<Result>,
    options?: StepOptions<NoInfer<Result>>,
  ): Promise<Result>;
}

export interface Running {
  /** Absent in a lookup, which no protected work surrounds. */
  readonly run?: Run;
  saidNotExecuted: boolean;
  /** One entry for each `commit` or `transaction` that this code has made. */
  readonly made?: { returned: boolean }[];
}

const STORAGE = Symbol.for('oncekey.running');

/** On the global object, since each entry point has its own copy of this module. */
export function running(): AsyncLocalStorage<Running> {
  const shared = globalThis as { [STORAGE]?: AsyncLocalStorage<Running> };
  shared[STORAGE] ??= new (process.getBuiltinModule('node:async_hooks').AsyncLocalStorage)();
  return shared[STORAGE];
}

/** The run of the innermost protected work that this code was called from. */
export function currentRun(): Run {
  const run = running().getStore()?.run;
  if (run) return run;
  throw misconfigured('currentRun() was called outside protected work. Call it inside, or pass the run along.');
}
