// Decides how an attempt ended, from the adapter's default and from what the user has said.
import type { Ending, Outcome } from '../adapter.js';
import type { Classify } from '../options.js';
import type { Attempt } from './attempt.js';
import { saysNotExecuted } from './not-executed.js';
import { closeWrites, notReturned, rollingBack } from './user-writes.js';

const LOST_WRITES: Ending = {
  kind: 'unknown',
  cause: 'commit-failed',
  remedy: 'It made a commit() or transaction() and did not return it, so those writes did not happen.',
};

/** Never an error's message, which may quote a body or a token. */
function causeOfOutcome(outcome: Outcome): string {
  if (outcome.kind === 'returned') return 'result';
  const { code, name } = Object(outcome.error) as { code?: unknown; name?: unknown };
  const isLabel = (value: unknown): boolean => typeof value === 'string' && /^[\w.:-]{1,64}$/.test(value);
  // A DOMException's numeric code says less than its name.
  if (isLabel(code) || (Number.isInteger(code) && !(outcome.error instanceof DOMException))) return String(code);
  return isLabel(name) ? String(name) : 'thrown';
}

async function usersKind(classify: Classify<unknown>, outcome: Outcome): Promise<Ending['kind'] | undefined> {
  try {
    const kind = await classify(outcome.kind === 'threw' ? { error: outcome.error } : { result: outcome.result });
    return kind === undefined || kind === 'completed' || kind === 'released' ? kind : 'unknown';
  } catch {
    return 'unknown';
  }
}

/** Also gives the outcome for the caller, which is the work's own unless that would hide lost writes. */
export async function classify(attempt: Attempt, outcome: Outcome): Promise<[Ending, Outcome]> {
  const ending = await rollingBack(outcome.writes, () => endingOf(attempt, outcome)).catch(async (error) => {
    // No ending will be written, and signs of life would keep the key running for ever.
    await attempt.lease?.stop();
    throw error;
  });
  attempt.ending = ending.kind;
  if (ending !== LOST_WRITES) return [ending, outcome];
  await closeWrites(outcome.writes);
  return [ending, { kind: 'threw', error: notReturned() }];
}

async function endingOf(attempt: Attempt, outcome: Outcome): Promise<Ending> {
  const { call } = attempt;
  const ending = call.classify(outcome);
  const threw = outcome.kind === 'threw';
  const thrown = threw && !('value' in ending);
  const classified = {
    kind: ending.kind,
    value: thrown ? outcome.error : ending.value,
    thrown,
    cause: ending.cause ?? causeOfOutcome(outcome),
    remedy: ending.remedy,
    writes: outcome.writes,
  };
  if (!outcome.writes && (ending.kind === 'abandoned' || ending.kind === 'withdrawn')) return classified;
  if (attempt.lostWrites(outcome)) return LOST_WRITES;
  // The user's writes land only with a completion.
  if (outcome.writes) return { ...classified, kind: 'completed' };

  const notExecuted =
    (threw && saysNotExecuted(outcome.error, attempt.beganAtTick)) ||
    (attempt.saidNotExecuted && (threw || ending.failed));
  const chosen = call.policy.classify && (await usersKind(call.policy.classify, outcome));
  return { ...classified, kind: chosen ?? (notExecuted ? 'released' : ending.kind) };
}
