// How an attempt under Middy ended. What the handler did decides, whatever the middlewares have made of it: if one
// of them answers 400, that must not release a key whose work has run.
import type { Ending, Outcome } from '../../core/adapter.js';
import type { Attempt } from '../../core/run/attempt.js';
import { carriesWrites } from '../../core/run/user-writes.js';
import { freesKey } from '../../http/endings.js';
import type { HttpPolicy } from '../../http/options.js';

/** What left the chain. */
export interface Final {
  /** What retries get. */
  readonly value: unknown;
  /** The ending that this would have as a handler's result. Absent if the hooks have kept the status. */
  readonly ending?: Ending;
}

/** Of the values that may have been the handler's result, one that releases the key only if all of them do. */
export function safestResult(results: unknown[], endingOf: (result: unknown) => Ending): unknown {
  if (results.length < 2) return results[0];
  const keepsKey = (result: unknown): boolean => !freesKey(endingOf(result));
  return results.find(carriesWrites) ?? results[Math.max(0, results.findIndex(keepsKey))];
}

function isMiddyTimeout(error: unknown): boolean {
  const { name, cause } = Object(error);
  return name === 'TimeoutError' && cause?.package === '@middy/core';
}

/** `own` is the default ending of the handler's `outcome`. */
export function endingInChain(attempt: Attempt, outcome: Outcome, own: Ending, { value, ending }: Final): Ending {
  // A `timeoutEarlyResponse` passes for the handler's own, while the handler is still running.
  const timedOut = outcome.kind === 'threw' ? isMiddyTimeout(outcome.error) : attempt.stop.remainingMs() <= 0;
  if (timedOut && own.kind !== 'completed') return { ...own, kind: 'abandoned' };
  if (outcome.kind === 'threw') return own;
  if (own.kind !== 'completed' || !ending || ending.kind === 'completed') return { ...own, value };

  // A middleware has turned the handler's value into a failure. A webhook would get that for every redelivery.
  const inDoubt = ending.kind === 'unknown' || (attempt.call.policy as HttpPolicy).webhook;
  return { ...ending, kind: inDoubt ? 'unknown' : 'completed', value };
}
