// Everything before the work: acts on what `decide` says, until the call has the key or its reply.

import { type Call, mustBePatient, type Reply } from '../call.js';
import { sleep } from '../clock.js';
import type { Verdict } from '../options.js';
import { causeOf, type RequestFields, type StoredRecord } from '../record/record.js';
import { loadResult } from '../record/results.js';
import { isOver } from '../record/status.js';
import { applyVerdict, askForVerdict } from '../recovery/verdict.js';
import { report } from '../report.js';
import { isInTrouble, readRecord } from '../store/retries.js';
import { type Blocked, isStoreError } from '../store/store.js';
import { budgetBeforeWork, budgetInTrouble, FIRST_TRY_MS, MIN_START_MS, pollMs, reserveMs } from '../timing.js';
import { type Decision, decide, takeOver } from './decide.js';
import { refuse, refuseAfter, refuseBecause } from './refusals.js';

/** A call's chance to claim the key. */
export interface Turn {
  /** What the new record starts from. */
  readonly fields: RequestFields;
  /** The record to take over, if the key is not vacant. */
  readonly previous?: StoredRecord;
  readonly waitedMs: number;
}

/** Races that a call may lose after its wait is over, before it gives up. */
const MAX_LATE_RACES = 3;

/** `take` tries the write that takes the key. It throws if the store fails. */
export async function acquire<Taken extends { kind: string }>(
  call: Call,
  take: (turn: Turn) => Promise<Taken | Blocked>,
): Promise<Taken | Reply> {
  const { policy, pinnedTo } = call;
  const { clock } = policy;
  const timeLeftMs = call.remainingMs();
  const waitEndsAtMs = Math.min(
    call.startedAtMs + Math.min(policy.waitMs, timeLeftMs - reserveMs(timeLeftMs) - MIN_START_MS),
    call.callerDeadlineAtMs - MIN_START_MS,
  );
  const progress = { attempt: 0, waitedMs: 0 };
  let askedTooEarly = false;
  // Also counts the time slept, so that a clock that is set back cannot prolong the wait.
  const waitLeftMs = (): number => waitEndsAtMs - Math.max(clock.now(), call.startedAtMs + progress.waitedMs);
  const inProgress = (): Reply => refuse(call, progress, 'in-progress');
  type Next = Taken | Reply | Blocked;
  const isBlocked = (next: Next): next is Blocked => next.kind === 'blocked';

  try {
    // A claim that goes unanswered must be withdrawn, which takes far longer than giving up on a read.
    const readsFirst = !pinnedTo && isInTrouble(policy.store) && !mustBePatient(call);
    let next = await meet(
      readsFirst ? await readRecord(policy, call.fields.id, budgetInTrouble(timeLeftMs)) : pinnedTo,
    );
    for (let lateRaces = 0; isBlocked(next); ) {
      if (pinnedTo || (waitLeftMs() <= 0 && lateRaces++ > MAX_LATE_RACES)) return inProgress();
      next = await meet(next.current);
    }
    return next;
  } catch (error) {
    return refuseAfter(call, progress, error);
  }

  function meet(record: StoredRecord | undefined): Promise<Next> | Next {
    const decision = decide(record, call, clock.now());
    if (record && (decision.kind !== 'take' || decision.previous)) progress.attempt = record.attempt;
    return act(decision);
  }

  function act(decision: Decision): Promise<Next> | Next {
    switch (decision.kind) {
      case 'take':
        return take({ fields: decision.fields, previous: decision.previous, waitedMs: progress.waitedMs });
      case 'replay':
        return replied(progress.waitedMs > 0 ? 'waited' : 'replayed', loadResult(decision.record, policy));
      case 'wait':
        return wait();
      case 'ask':
        return ask(decision.record);
      case 'refuse':
        return refuse(call, progress, decision.code, decision.why);
    }
  }

  async function wait(): Promise<Next> {
    const leftMs = waitLeftMs();
    if (leftMs <= 0) return inProgress();
    const pauseMs = Math.ceil(Math.min(leftMs, pollMs(progress.waitedMs) * (0.5 + clock.random() / 2)));
    await sleep(clock, pauseMs);
    progress.waitedMs += pauseMs;
    try {
      const budget = budgetBeforeWork(Math.min(call.remainingMs(), leftMs + FIRST_TRY_MS));
      return { kind: 'blocked', current: await readRecord(policy, call.fields.id, budget) };
    } catch (error) {
      return refuseBecause(call, progress, 'in-progress', error);
    }
  }

  async function ask(record: StoredRecord): Promise<Next> {
    const waitUntilOver = (): Promise<Next> | Next =>
      record.leaseEndsAtMs - clock.now() < waitLeftMs() ? wait() : inProgress();
    // Judged before the lookup: its "not found" means nothing while the attempt may have a call in flight.
    const wasOver = isOver(record, clock.now());
    if (askedTooEarly && !wasOver) return waitUntilOver();

    let verdict: Verdict<unknown> | undefined;
    let applied: Reply | Blocked | undefined;
    try {
      verdict = await askForVerdict(call, record);
      if (verdict.kind === 'completed') applied = await applyVerdict(call, record, verdict.result);
    } catch (error) {
      if (verdict && isStoreError(error)) throw error;
      return refuseBecause(call, progress, 'outcome-unknown', error);
    }
    if (applied) return applied.kind === 'blocked' ? applied : replied('reconciled', applied);
    if (verdict.kind === 'hold') return refuse(call, progress, 'outcome-unknown', causeOf(record));
    askedTooEarly = !wasOver;
    return wasOver ? act(takeOver(record, call)) : waitUntilOver();
  }

  function replied(type: 'replayed' | 'waited' | 'reconciled', reply: Reply): Reply {
    if (reply.kind === 'replay') call.checkReplay?.(reply.value);
    report(call, { ...progress, type, cause: undefined });
    return reply;
  }
}
