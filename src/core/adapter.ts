// The seam between an entry point and the core.

import type { Refusal } from '../errors.js';
import type { UserWrites } from './store/store.js';

/** What the platform knows about one call. */
export interface Invocation {
  /** Until the platform's deadline; infinite if there is none. */
  remainingMs(): number;
  readonly requestId?: string;
  readonly tenant?: string;
  /** Names a durable execution, which calls its handler again after every wait. */
  readonly executionId?: string;
  /** What the user's `key` and `scope` get as their second argument. */
  readonly context?: unknown;
}

/** What an adapter knows about one input. The user's options take precedence over these defaults. */
export interface Identity {
  readonly operation?: string;
  /** Default: 14 days, since queues and webhooks redeliver for days. */
  readonly retentionSeconds?: number;
  key?(): unknown;
  /** Tells whoever sent a call without a key how to supply one. */
  readonly keyHint: string;
  /** `optional`: a call without a key runs unprotected. `ignored`: every call does. Default: a key is required. */
  readonly keyUse?: 'optional' | 'ignored';
  /** Where the default key is unique, if not everywhere. It joins the scope, whoever chose that. */
  readonly keyOrigin?: string;
  scope?(): string;
  fingerprint(): string;
  /** What earlier releases stored for this request, if that differs from `fingerprint`. Their records still match. */
  formerFingerprint?(): string | readonly string[] | undefined;
  /** Throws `result-unavailable` if this stored value must not go to this caller. */
  checkReplay?(value: unknown): void;
  /** Further parts that a retry must match, each under the word by which the log names it. */
  comparisons?(): Record<string, unknown>;
  /** Parts that are not stored, but must match if another entry point or release has stored them. */
  otherComparisons?(): Record<string, unknown>;
  readonly http?: boolean;
  /** Shown to people and logged, so it must hold no query string. */
  readonly route?: string;
  /** How long the caller will wait for an answer, if it said. */
  readonly callerTimeoutMs?: number;
  /** How an earlier release identified this input, if it gave another id. A record under that id still decides. */
  readonly earlier?: Identity;
}

/** What the work did. `writes` are those of the `commit` or `transaction` that it returned. */
export type Outcome =
  | { readonly kind: 'returned'; readonly result: unknown; readonly writes?: UserWrites }
  | { readonly kind: 'threw'; readonly error: unknown; readonly writes?: undefined };

/** Stands in for a result that no retry can be given. The reason is logged. */
export class Unstorable {
  constructor(readonly reason: string) {}
}

/** Stands in for a result that the adapter will add with `attempt.amend`. Duplicates wait for it. */
export const RESULT_FOLLOWS = Symbol();

/** What becomes of the record. */
export interface Ending {
  /**
   * Besides the three that users know:
   * - `remembered`: released, but the same request gets the same answer again.
   * - `abandoned`: unknown, and the work is still running.
   * - `withdrawn`: the work was never started.
   */
  readonly kind: 'completed' | 'released' | 'unknown' | 'remembered' | 'abandoned' | 'withdrawn';
  /**
   * What a retry gets if the ending is completed, which the user's `classify` may decide whatever `kind` says. For a
   * throw, leave it out to have the error itself thrown again.
   */
  readonly value?: unknown;
  /** Set by the core: `value` is an error, to be thrown again. */
  readonly thrown?: boolean;
  /** Set by the core: the user's writes, which land together with the record. */
  readonly writes?: UserWrites;
  /** The result reports a failure, so `run.notExecuted()` applies to it. A throw always does. */
  readonly failed?: boolean;
  /** Why the ending is unknown, such as a status. Default: the error's code or name. */
  readonly cause?: string;
  /** A sentence for the log line of an unknown ending, such as the `classify` that would settle it. */
  readonly remedy?: string;
}

/** All that `execute` needs to know about one kind of entry point. */
export interface Adapter<In, Out> {
  /** May throw a refusal, such as `key-invalid`, and so may the functions that it returns. */
  identify(input: In): Identity;
  classify(outcome: Outcome, input: In): Ending;
  /** Turns a stored value into the caller's answer, or throws it. */
  replay(value: unknown, input: In): Out;
  refuse(refusal: Refusal, input: In): Out;
}

/** For callers who get a result as it is and a refusal as a throw. */
export const plainAnswers: Omit<Adapter<unknown, unknown>, 'identify'> = {
  classify: (outcome) =>
    outcome.kind === 'threw' ? { kind: 'unknown' } : { kind: 'completed', value: outcome.result },
  replay: (value) => value,
  refuse(refusal) {
    throw refusal;
  },
};
