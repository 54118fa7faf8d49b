// Work that runs without a claim: under `atomic`, and without a key. Its one write comes at the end.
import { IdempotencyError } from '../../errors.js';
import type { Ending, Outcome } from '../adapter.js';
import type { Reply } from '../call.js';
import { acquire, type Turn } from '../claim/acquire.js';
import { claimWrite } from '../claim/lease.js';
import { commitInDoubt, type ResultWritten, storeResult } from '../record/results.js';
import { statusOf } from '../record/status.js';
import { complete } from '../record/transitions.js';
import { report } from '../report.js';
import { readRecord } from '../store/retries.js';
import { type Blocked, StoreError } from '../store/store.js';
import { budgetBeforeWork } from '../timing.js';
import type { Attempt, Work } from './attempt.js';
import { classify } from './classify.js';
import { rollingBack } from './user-writes.js';

/** Claims and completes in one write. A throw is the error to give the caller. */
async function completeAtOnce({ call }: Attempt, turn: Turn, ending: Ending): Promise<ResultWritten> {
  const { record, condition } = await rollingBack(ending.writes, () => claimWrite(call, turn));
  try {
    return await storeResult(call, { ...complete(record, record.updatedAtMs), condition }, ending);
  } catch (cause) {
    throw ending.writes && !(cause instanceof IdempotencyError) ? commitInDoubt(cause) : cause;
  }
}

/** Duplicates may all run. The condition lets one land, and the others get its answer. */
export async function performAtomically(attempt: Attempt, work: Work): Promise<Reply> {
  const { call } = attempt;
  const performed = await attempt.perform(work);

  let firstWriteAtMs: number | undefined;

  // A transaction that was blocked has been rolled back, so each turn runs its callback afresh.
  async function take(turn: Turn): Promise<Outcome | Blocked> {
    // After so long a freeze, a first write whose reply was lost may have landed and expired, and would land again.
    if (
      firstWriteAtMs !== undefined &&
      call.policy.clock.now() - firstWriteAtMs >= call.fields.retentionSeconds * 1000
    ) {
      return { kind: 'threw', error: commitInDoubt(new StoreError('permanent', 'The call has outlived its key.')) };
    }
    let [ending, outcome] = await classify(attempt, await attempt.unwrap(performed));
    if (ending.kind === 'withdrawn' || ending.kind === 'abandoned') return outcome;
    const counts = { attempt: (turn.previous?.attempt ?? 0) + 1, waitedMs: turn.waitedMs };
    if (ending.kind === 'completed') {
      firstWriteAtMs ??= call.policy.clock.now();
      try {
        const stored = await completeAtOnce(attempt, turn, ending);
        if (stored.kind === 'blocked') return stored;
        attempt.recorded = stored.record;
        report(call, {
          ...counts,
          type: stored.unstorable ? 'result-unavailable' : 'executed',
          cause: stored.unstorable,
        });
        return outcome;
      } catch (error) {
        if (!(error instanceof IdempotencyError)) throw error;
        outcome = { kind: 'threw', error };
      }
    }
    // The failure may be that of a retry, which has met the effects of the first call.
    const current = await readRecord(call.policy, call.fields.id, budgetBeforeWork(call.remainingMs()));
    if (current && current.owner !== turn.previous?.owner && statusOf(current, call.policy.clock.now()) !== 'expired') {
      return { kind: 'blocked', current };
    }
    report(call, { ...counts, type: 'released' });
    return outcome;
  }

  return acquire(call, take).finally(() => attempt.finish());
}

/** It runs every time, and touches the store only if it returns a `commit`. */
export async function performUnprotected(attempt: Attempt, work: Work): Promise<Outcome> {
  const performed = await attempt.unwrap(await attempt.perform(work));
  attempt.finish();
  if (!performed.writes && !attempt.lostWrites(performed)) return performed;
  try {
    const [ending, outcome] = await classify(attempt, performed);
    // A record under a one-off key lets a resent transaction recognise its own first copy.
    const turn = { fields: attempt.call.fields, waitedMs: 0 };
    if (ending.writes) await completeAtOnce(attempt, turn, { ...ending, value: null });
    return outcome;
  } catch (error) {
    return { kind: 'threw', error };
  }
}
