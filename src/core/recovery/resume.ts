// A sweep's retry of abandoned work, made from its record alone.
import type { Invocation } from '../adapter.js';
import type { Call, Reply } from '../call.js';
import { timesOf } from '../claim/identify.js';
import { perform } from '../execute.js';
import type { StoredRecord } from '../record/record.js';
import { decodeKeptInput } from '../record/results.js';
import { needsSettling } from '../record/status.js';
import { noteResume } from '../record/transitions.js';
import { writeRecord } from '../store/retries.js';
import { budgetBeforeWork, FIRST_RESUME_MS, LONGEST_RESUME_MS, RESUME_FOR_MS } from '../timing.js';
import type { Resumable } from './resumable.js';

/** How long a record rests after its `count`th resume. */
const restMs = (count: number): number => Math.min(FIRST_RESUME_MS * 2 ** (count - 1), LONGEST_RESUME_MS);

function isTooLate({ createdAtMs, retentionSeconds, resumeAtMs = 0 }: StoredRecord, nowMs: number): boolean {
  return Math.max(nowMs, resumeAtMs) >= createdAtMs + Math.min(RESUME_FOR_MS, retentionSeconds * 1000);
}

/** After a verdict's release no provider has a key to forget, so the first resume may come however late. */
export function sweepsStopped(seen: StoredRecord, nowMs: number): boolean {
  const awaitsFirstResume = seen.state === 'released' && seen.settledBy !== undefined && !seen.resumes;
  return !awaitsFirstResume && isTooLate(seen, nowMs);
}

/**
 * Every rerun writes the record, and that of the step which it reruns, while a resume that `onUnknown` refuses does not.
 * Gives the moment since which such a write is expected, or `undefined` if sweeps are not rerunning the work.
 */
export function rerunSinceMs(seen: StoredRecord, nowMs: number): number | undefined {
  const { resumes = 0, resumeAtMs = 0, updatedAtMs } = seen;
  if (sweepsStopped(seen, nowMs) || nowMs > resumeAtMs + LONGEST_RESUME_MS) return undefined;
  const resumedAtMs = resumeAtMs - restMs(resumes);
  // The last resume may have met a failover, so the one before it counts too. That was a rest earlier, plus the wait for
  // a sweep. While the last may still be about to write, even the longest wait is allowed for.
  const isUnderWay = nowMs < resumedAtMs + FIRST_RESUME_MS;
  const sinceMs = resumedAtMs - (isUnderWay ? 2 * LONGEST_RESUME_MS : 1.5 * restMs(resumes - 1));
  return updatedAtMs < sinceMs ? undefined : sinceMs;
}

/** Whether a sweep may resume this record now. `seen` may come from a scan. */
export function isDue({ policy }: Resumable, seen: StoredRecord, nowMs: number): boolean {
  // Under 'hold', a resume could only be refused.
  if (policy.onUnknown === 'hold' && seen.state !== 'released') return false;
  return needsSettling(seen, nowMs) && !sweepsStopped(seen, nowMs) && (seen.resumeAtMs ?? 0) <= nowMs;
}

/**
 * Resumes `seen`, which must come from a read, so that its own `onUnknown` decides. It never creates a record.
 * Gives `undefined` if it did not try. Throws if the store fails.
 */
export async function resume(
  resumable: Resumable,
  seen: StoredRecord,
  invocation: Invocation,
): Promise<Reply | undefined> {
  const policy = { ...resumable.policy, waitMs: 0 };
  const nowMs = policy.clock.now();
  if (!seen.input || !isDue(resumable, seen, nowMs)) return undefined;
  const { key, input } = decodeKeptInput(seen.input);

  // A `rerun` verdict applies only once no call can be in flight, so asking again sooner would be in vain.
  const verdictAppliesAtMs = typeof policy.onUnknown === 'function' ? seen.leaseEndsAtMs : 0;
  const from = isTooLate(seen, nowMs) ? { ...seen, createdAtMs: nowMs } : seen;
  const noted = noteResume(from, Math.max(nowMs + restMs((seen.resumes ?? 0) + 1), verdictAppliesAtMs));
  const written = await writeRecord(policy, noted, budgetBeforeWork(invocation.remainingMs()));
  if (written.kind !== 'written') return undefined;

  const { id, operation, tenant, scope, fingerprint, compared, route, http, retentionSeconds } = seen;
  const call: Call = {
    policy,
    input,
    key,
    fields: {
      ...{ id, operation, tenant, scope, fingerprint, compared, route, http, retentionSeconds },
      key: seen.key,
      requestId: invocation.requestId,
    },
    ...timesOf(policy, invocation),
    pinnedTo: noted.record,
    classify: (outcome) => resumable.adapter.classify(outcome, input as never),
  };
  return perform(call, resumable.work(input as never, invocation.context as never));
}
