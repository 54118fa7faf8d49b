// Every write that the protocol makes: the next record, and the condition that makes it safe. No I/O.

import { uniqueToken } from '../../encoding/identity.js';
import type { Write } from '../store/store.js';
import { SETTLING_SECONDS, TOMBSTONE_SECONDS } from '../timing.js';
import type { Condition, Test } from './condition.js';
import { causeOf, mergeCauses, NO_RESULT, type RequestFields, type State, type StoredRecord } from './record.js';
import { isFree } from './status.js';

export type LeaseTimes = Pick<StoredRecord, 'silentAtMs' | 'leaseEndsAtMs'>;

function expiry(
  fields: RequestFields & Pick<StoredRecord, 'stepsToken' | 'unfinished'>,
  state: State,
  fromMs: number,
): number {
  if (fields.step !== undefined && fields.expiresAtSeconds !== undefined) return fields.expiresAtSeconds;
  // One of a released record's steps may be unknown, or a sweep may have yet to run it.
  const released = fields.stepsToken === undefined && !fields.unfinished ? TOMBSTONE_SECONDS : SETTLING_SECONDS;
  const floor = { completed: 0, released, running: SETTLING_SECONDS, unknown: SETTLING_SECONDS };
  return Math.ceil(fromMs / 1000) + Math.max(fields.retentionSeconds, floor[state]);
}

/** Ends `from` as `state`. A kept input may be personal, so it goes as soon as no sweep can need it. */
function ended(from: StoredRecord, state: State, nowMs: number, condition: Condition, changes: object): Write {
  const record: StoredRecord = {
    ...from,
    state,
    updatedAtMs: nowMs,
    silentAtMs: undefined,
    result: undefined,
    expiresAtSeconds: expiry(from, state, nowMs),
    ...changes,
  };
  if (state === 'unknown' || record.unfinished || !from.input) return { record, condition };
  const withoutInput = { ...record, input: undefined, resumes: undefined, resumeAtMs: undefined };
  return { record: withoutInput, condition, droppedInput: from.input };
}

/** TTL deletes days late, so expiry is tested here. */
function vacant(nowMs: number): Condition {
  return [[['id', 'absent']], [['expiresAtSeconds', '<=', Math.floor(nowMs / 1000)]]];
}

function ownerAndState(record: StoredRecord): Test[] {
  return [
    ['owner', '=', record.owner],
    ['state', '=', record.state],
  ];
}

/** For someone else's record. If its owner has woken since our read, and renewed or begun steps, `updatedAtMs` grew. */
function unchanged(seen: StoredRecord): Condition {
  const tests = ownerAndState(seen);
  if (seen.state === 'running') tests.push(['updatedAtMs', '<=', seen.updatedAtMs]);
  return [tests];
}

/** A durable function runs its handler again after every wait. That is the same attempt, and casts no doubt. */
export function reenters(fields: RequestFields, seen: StoredRecord): boolean {
  return seen.execution !== undefined && seen.execution === fields.execution;
}

/** The earlier attempt that may have had an effect, if taking over `seen` means inheriting one. */
export function inDoubt(fields: RequestFields, seen: StoredRecord | undefined): StoredRecord | undefined {
  return seen?.state === 'unknown' || (seen?.state === 'running' && !reenters(fields, seen)) ? seen : undefined;
}

/** Claims a vacant key, or takes over `seen`. */
export function claim(fields: RequestFields, nowMs: number, lease: LeaseTimes, seen?: StoredRecord): Write {
  const continued = seen && !isFree(seen) ? seen : undefined;
  const doubted = inDoubt(fields, seen);
  const sameAttempt = seen?.state === 'running' && !doubted;
  return {
    record: {
      ...fields,
      state: 'running',
      owner: uniqueToken(fields.requestId),
      attempt: (seen?.attempt ?? 0) + (sameAttempt ? 0 : 1),
      createdAtMs: continued?.createdAtMs ?? nowMs,
      updatedAtMs: nowMs,
      silentAtMs: lease.silentAtMs,
      // The earlier attempt may still have a call in flight, so no provider's "not found" counts until it is over too.
      leaseEndsAtMs: Math.max(lease.leaseEndsAtMs, doubted?.leaseEndsAtMs ?? 0),
      expiresAtSeconds: expiry(fields, 'running', lease.leaseEndsAtMs),
      cause: doubted ? causeOf(doubted) : sameAttempt ? seen.cause : undefined,
      stepsToken: continued?.stepsToken,
      stepsExpireAtSeconds: continued?.stepsExpireAtSeconds,
      unfinished: continued?.unfinished,
      input: continued?.input ?? fields.input,
      resumes: continued?.resumes,
      resumeAtMs: continued?.resumeAtMs,
      settledBy: seen?.settledBy,
      reason: seen?.reason,
    },
    condition: seen ? unchanged(seen) : vacant(nowMs),
  };
}

/**
 * A sign of life. Each has a later `updatedAtMs` than the last, so a delayed copy of an earlier one is blocked. It
 * would otherwise shorten the lease again, or erase the steps that have begun since.
 */
export function renew(mine: StoredRecord, nowMs: number, lease: LeaseTimes): Write {
  const updatedAtMs = Math.max(nowMs, mine.updatedAtMs + 1);
  const leaseEndsAtMs = Math.max(lease.leaseEndsAtMs, mine.leaseEndsAtMs);
  // Without this, work that runs for weeks would expire. Its steps' expiry is fixed, so with steps it cannot move.
  const expiresAtSeconds =
    mine.stepsToken === undefined ? expiry(mine, 'running', leaseEndsAtMs) : mine.expiresAtSeconds;
  return {
    record: { ...mine, updatedAtMs, silentAtMs: lease.silentAtMs, leaseEndsAtMs, expiresAtSeconds },
    condition: [[...ownerAndState(mine), ['updatedAtMs', '<=', updatedAtMs]]],
    urgent: true,
  };
}

/** Steps outlast every attempt that begins within retention plus the time allowed for settling. */
export function withSteps(mine: StoredRecord): StoredRecord {
  const stepsExpireAtSeconds = mine.expiresAtSeconds + mine.retentionSeconds + SETTLING_SECONDS;
  return { ...mine, stepsToken: mine.owner, stepsExpireAtSeconds };
}

/** An attempt that could outlive its finished steps might run them again. */
export function outlivesSteps(record: StoredRecord): boolean {
  return record.expiresAtSeconds > (record.stepsExpireAtSeconds ?? Number.POSITIVE_INFINITY);
}

export function complete(mine: StoredRecord, nowMs: number): Write {
  return ended(mine, 'completed', nowMs, [ownerAndState(mine)], { cause: undefined, unfinished: undefined });
}

/** The work may have had an effect, and can have no call in flight after `leaseEndsAtMs`. */
export function fail(mine: StoredRecord, nowMs: number, cause: string, leaseEndsAtMs: number): Write {
  return ended(mine, 'unknown', nowMs, [ownerAndState(mine)], { cause: mergeCauses(mine.cause, cause), leaseEndsAtMs });
}

/** This attempt did nothing. If an earlier one may have charged, freeing the key would let a retry charge again. */
export function release(mine: StoredRecord, nowMs: number, unfinished: boolean, previous?: StoredRecord): Write {
  const condition = [ownerAndState(mine)];
  if (mine.cause === undefined)
    return ended(mine, 'released', nowMs, condition, { unfinished: unfinished || undefined });
  const { leaseEndsAtMs, requestId } = previous ?? mine;
  return ended(mine, 'unknown', nowMs, condition, { leaseEndsAtMs, requestId });
}

/** Puts back what was there before a claim that may have landed, and blocks that claim if it is still on its way. */
export function withdraw(claimed: Write, nowMs: number, previous?: StoredRecord): Write {
  const mine = claimed.record;
  const record = previous ?? { ...release(mine, nowMs, false).record, attempt: 0 };
  // A free record may be about to expire, and must stay to block the delayed claims that met this one.
  const blocksUntilSeconds = isFree(record) && record.step === undefined ? nowMs / 1000 + TOMBSTONE_SECONDS : 0;
  const expiresAtSeconds = Math.max(record.expiresAtSeconds, Math.ceil(blocksUntilSeconds));
  return {
    record: { ...record, owner: uniqueToken(mine.requestId), expiresAtSeconds },
    condition: [ownerAndState(mine), ...claimed.condition],
    droppedInput: record.input ? undefined : mine.input,
  };
}

/** Makes way for another result. The owner changes, as stores cache a result and name its parts by the owner. */
export function amend(mine: StoredRecord): Write {
  const record = { ...mine, owner: uniqueToken(mine.requestId), result: undefined, resultDueAtMs: undefined };
  return { record, condition: [ownerAndState(mine)] };
}

/** A verdict on someone else's attempt, from an `onUnknown` function or a person. */
export function settle(
  seen: StoredRecord,
  state: 'completed' | 'released',
  nowMs: number,
  settledBy: string,
  reason?: string,
  keepInput = false,
): Write {
  // A verdict that the work did not complete says nothing of its steps, and a kept input may be an event's last copy.
  const unfinished =
    (state === 'released' && (seen.stepsToken !== undefined || (keepInput && !!seen.input))) || undefined;
  const changes = { owner: uniqueToken(), settledBy, reason, cause: undefined };
  return ended({ ...seen, unfinished }, state, nowMs, unchanged(seen), changes);
}

/** Counts a sweep's resume. The owner stays, so that an attempt which is only silent can still end. */
export function noteResume(seen: StoredRecord, resumeAtMs: number): Write {
  return { record: { ...seen, resumes: (seen.resumes ?? 0) + 1, resumeAtMs }, condition: unchanged(seen) };
}

/** Takes the personal data out of a record, while its key stays taken. `seen` must come from a read. */
export function redaction(seen: StoredRecord, nowMs: number): Write {
  const record: StoredRecord = {
    ...seen,
    // Stores cache a result by its owner, and the old owner may still have a write on its way.
    owner: uniqueToken(),
    updatedAtMs: nowMs,
    key: '',
    scope: '',
    route: undefined,
    reason: undefined,
    input: undefined,
    result: seen.result || seen.state === 'completed' ? NO_RESULT : undefined,
    resultDueAtMs: undefined,
  };
  return { record, condition: unchanged(seen), droppedInput: seen.input };
}
