// Asks the user's `onUnknown` function what became of an attempt.
import { IdempotencyError, misconfigured } from '../../errors.js';
import type { Call } from '../call.js';
import { within } from '../clock.js';
import type { OnUnknown, Verdict } from '../options.js';
import { causeOf, downstreamKeyOf, type StoredRecord } from '../record/record.js';
import { storeResult } from '../record/results.js';
import { settle } from '../record/transitions.js';
import { running } from '../run/run.js';
import { losesWrites, notReturned, rollingBack, unwrapWrites } from '../run/user-writes.js';
import type { Blocked } from '../store/store.js';
import { verdictMs } from '../timing.js';

/** Calls an `onUnknown` function or a lookup. A completed record is final, so that verdict must leave nothing out. */
export async function verdictOf(whose: string, ask: () => unknown): Promise<Verdict<unknown>> {
  // A list of its own, since a verdict may go unused through no fault of the work around it.
  const context = { run: running().getStore()?.run, saidNotExecuted: false, made: [] };
  const verdict = (await running().run(context, ask)) as Verdict<unknown> | undefined;
  if (verdict?.kind === 'rerun' || verdict?.kind === 'hold') return verdict;
  // A result under another name would be lost.
  if (verdict?.kind !== 'completed' || (!('result' in verdict) && Object.keys(verdict).length > 1)) {
    throw misconfigured(`${whose} must return { kind: 'completed', result }, { kind: 'rerun' } or { kind: 'hold' }.`);
  }
  if (losesWrites(context.made, verdict.result)) throw notReturned();
  return verdict;
}

export function askForVerdict(
  { policy, input, key, remainingMs }: Call,
  seen: StoredRecord,
): Promise<Verdict<unknown>> {
  const ask = policy.onUnknown as Exclude<OnUnknown<unknown, unknown>, string>;
  const late = (): Error => new IdempotencyError('outcome-unknown', 'The onUnknown function did not answer in time.');
  const downstreamKey = (name: string): string => downstreamKeyOf(seen, name);
  return within(policy.clock, verdictMs(remainingMs()), late, (signal) =>
    verdictOf('`onUnknown`', () =>
      ask({ input, key, attempt: seen.attempt, cause: causeOf(seen), downstreamKey, signal }),
    ),
  );
}

/** Stores a `completed` verdict's result as if the work had returned it. */
export async function applyVerdict(
  call: Call,
  seen: StoredRecord,
  verdictResult: unknown,
): Promise<{ kind: 'replay'; value: unknown } | Blocked> {
  const { result, writes } = await unwrapWrites(call.policy.store, verdictResult);
  const { value } = await rollingBack(writes, () => call.classify({ kind: 'returned', result }));
  const write = settle(seen, 'completed', call.policy.clock.now(), 'onUnknown');
  const stored = await storeResult(call, write, { value, writes });
  return stored.kind === 'blocked' ? stored : { kind: 'replay', value };
}
