// From a stored record to the one that people and their programs see.
import { causeOf, downstreamKeyOf, isRedacted, type State, type StoredRecord } from '../core/record/record.js';
import { loadResult } from '../core/record/results.js';
import { isOver, statusOf } from '../core/record/status.js';
import { fingerprintOf } from '../encoding/fingerprint.js';
import { unreadableError } from './errors.js';
import type { AdminRecord, FullRecord } from './record.js';

const time = (ms: number): string => new Date(ms).toJSON() ?? String(ms);

/** A released record with work still to do is shown as unknown, since it needs attention too. */
export function listedState(record: StoredRecord, nowMs: number): State {
  const status = statusOf(record, nowMs);
  if (status === 'unknown' || status === 'unfinished') return 'unknown';
  return status === 'running' || record.state === 'completed' ? record.state : 'released';
}

export function revisionOf({ owner, state, updatedAtMs }: StoredRecord): string {
  return fingerprintOf([owner, state, updatedAtMs]).slice(0, 16);
}

export function viewOf(record: StoredRecord, nowMs: number): AdminRecord {
  const state = listedState(record, nowMs);
  const unknown = state === 'unknown';
  return {
    id: record.id,
    state,
    cause: unknown ? causeOf(record) : undefined,
    operation: record.operation,
    route: record.route,
    tenant: record.tenant,
    scope: record.scope,
    key: record.key,
    step: record.step,
    parentId: record.parentId,
    http: record.http,
    hasSteps: record.stepsToken !== undefined || undefined,
    attempts: record.attempt,
    resumes: record.resumes,
    requestId: record.requestId,
    createdAt: time(record.createdAtMs),
    updatedAt: time(record.updatedAtMs),
    leaseEndsAt: unknown || state === 'running' ? time(record.leaseEndsAtMs) : undefined,
    over: unknown ? record.state === 'released' || isOver(record, nowMs) : undefined,
    expiresAt: time(record.expiresAtSeconds * 1000),
    settledBy: record.settledBy,
    reason: record.reason,
    revision: revisionOf(record),
    downstreamKey: (name) => downstreamKeyOf(record, name),
  };
}

export function unreadableView({ id, problem }: { id: string; problem: string }): AdminRecord {
  return {
    ...{ id, state: 'unreadable', problem, cause: 'unreadable', operation: '', scope: '', key: '', attempts: 0 },
    ...{ createdAt: '', updatedAt: '', expiresAt: '', revision: '' },
    downstreamKey() {
      throw unreadableError(id, problem);
    },
  };
}

function answerOf(record: StoredRecord): Pick<FullRecord, 'result' | 'error' | 'resultProblem'> {
  const { state, result } = record;
  if (state !== 'completed' && !result) return { resultProblem: 'There is none, as the record is not completed.' };
  try {
    const answer = loadResult(record);
    return answer.kind === 'replay' ? { result: answer.value } : { error: (answer as { error: unknown }).error };
  } catch {
    if (isRedacted(record)) return { resultProblem: 'It was redacted.' };
    if (result?.length === 0) return { resultProblem: 'It has lost a part.' };
    const damaged = 'It is damaged, encrypted under another key, or written by a later version of oncekey.';
    return { resultProblem: result?.[0] ? damaged : 'It could not be stored.' };
  }
}

/** For a record that was read. A scanned one lacks its result and input. */
export function fullViewOf(record: StoredRecord, nowMs: number): FullRecord {
  return { ...viewOf(record, nowMs), hasInput: record.input ? true : undefined, ...answerOf(record) };
}
