// An attempt's hold on its record: the claim that starts it, and the signs of life that keep it.

import { IdempotencyError } from '../../errors.js';
import { type Call, mustBePatient } from '../call.js';
import type { StoredRecord } from '../record/record.js';
import { claim, type LeaseTimes, outlivesSteps, renew, withdraw, withSteps } from '../record/transitions.js';
import { writeRecord } from '../store/retries.js';
import { type Blocked, StoreError, type Write, type WriteOutcome, wasNotApplied } from '../store/store.js';
import {
  type Budget,
  budgetAfterWork,
  budgetBeforeStep,
  budgetBeforeWork,
  FIRST_TRY_MS,
  MIN_START_MS,
  OVER_WITHOUT_DEADLINE_MS,
  SIGN_OF_LIFE_MS,
  SILENCE_MS,
  SKEW_MS,
} from '../timing.js';
import type { Turn } from './acquire.js';
import { expectsSteps, noteSteps } from './expected-steps.js';
import { whenThereIsRoom } from './queue.js';

const MAX_RENEWALS_BEFORE_WORK = 4;

function leaseTimes({ policy: { leaseMs }, fields, remainingMs }: Call, nowMs: number, extraMs = 0): LeaseTimes {
  // A durable execution gives no sign of life while it waits, which may be for days.
  if (fields.execution) return { leaseEndsAtMs: nowMs + fields.retentionSeconds * 1000 };
  const leftMs = remainingMs();
  const overInMs = Number.isFinite(leftMs)
    ? Math.ceil(leftMs) + SKEW_MS
    : (leaseMs ?? OVER_WITHOUT_DEADLINE_MS) + extraMs;
  // A `leaseMs` that reaches past the deadline is the user's word that the work may outlive it.
  const leaseEndsAtMs = nowMs + Math.max(overInMs, leaseMs ?? 0);
  return { leaseEndsAtMs, silentAtMs: Math.min(leaseEndsAtMs, nowMs + (leaseMs ?? SILENCE_MS) + extraMs) };
}

/** The write that claims the key for this turn. */
export function claimWrite(call: Call, { fields, previous }: Turn): Write {
  const nowMs = call.policy.clock.now();
  const write = claim(fields, nowMs, leaseTimes(call, nowMs), previous);
  if (!outlivesSteps(write.record)) return write;
  const message = 'The finished steps of this key are too old to be relied on, so it is held. Do not use a new key.';
  throw new IdempotencyError('outcome-unknown', message, { recordId: fields.id });
}

function outOfTime(): StoreError {
  return new StoreError('permanent', "Too little time was left to start. Raise the function's timeout if this recurs.");
}

export class Lease {
  readonly kind = 'lease';
  /** The record as this attempt last wrote it, or tried to. */
  record: StoredRecord;
  /** The key is known to have been taken over or settled. */
  lost = false;
  /** Called when `lost` or `safeUntilMs` has changed. */
  onChange?: () => void;
  /** The claim, without the mark of steps that are only expected. */
  private readonly claimed: Write;
  private readonly silenceMs: number;
  private landed: StoredRecord;
  private stopped = false;
  private hasBegunSteps = false;
  /** Allows for a store that is so slow that a short `leaseMs` would otherwise end before its renewal lands. */
  private extraMs = 0;
  private cancelTimer?: () => void;
  private signOfLife?: AbortController;
  /** One attempt's writes go one at a time, so that each builds on the last. */
  private lastWrite?: Promise<unknown>;

  private constructor(
    private readonly call: Call,
    readonly turn: Turn,
  ) {
    this.silenceMs = call.policy.leaseMs ?? SILENCE_MS;
    this.claimed = claimWrite(call, turn);
    const { record } = this.claimed;
    this.record = record.stepsToken === undefined && expectsSteps(call) ? withSteps(record) : record;
    this.landed = this.record;
  }

  /** Claims the key. If this throws, a claim that may have landed has been withdrawn, as far as the store allowed. */
  static async take(call: Call, turn: Turn): Promise<Lease | Blocked> {
    let lease: Lease | undefined;
    let landed = false;
    try {
      const outcome = await whenThereIsRoom(call.policy, (writeMs) => {
        // Time for the claim and the ending, and one write to spare.
        if (call.slackMs() < 3 * writeMs) throw outOfTime();
        lease = new Lease(call, turn);
        return writeRecord(call.policy, { ...lease.claimed, record: lease.record }, lease.budgetToStart());
      });
      landed = true;
      return outcome.kind === 'blocked' ? outcome : await (lease as Lease).freshen();
    } catch (error) {
      if (landed || !wasNotApplied(error)) await lease?.withdraw().catch(() => {});
      throw error;
    }
  }

  /** Until when nobody may take the key over, if no further sign of life lands. */
  get safeUntilMs(): number {
    const { onUnknown } = this.call.policy;
    const { silentAtMs, leaseEndsAtMs } = this.landed;
    if (onUnknown === 'hold' || silentAtMs === undefined) return Number.POSITIVE_INFINITY;
    return (onUnknown === 'rerun' ? silentAtMs : leaseEndsAtMs) - Math.min(SKEW_MS, this.silenceMs / 10);
  }

  /** Written before any step runs, so that a crash cannot hide the steps from whoever settles this record. */
  async beginSteps(): Promise<void> {
    this.hasBegunSteps = true;
    if (this.landed.stepsToken !== undefined) return;
    if (this.record.stepsToken === undefined) this.record = withSteps(this.record);
    await this.renew(budgetBeforeStep(this.call.remainingMs()));
  }

  /** Stops the signs of life, and gives the record that the ending starts from. */
  async end(): Promise<StoredRecord> {
    await this.stop();
    noteSteps(this.call, this.hasBegunSteps);
    const { stepsToken, stepsExpireAtSeconds } = this.claimed.record;
    return this.hasBegunSteps ? this.record : { ...this.record, stepsToken, stepsExpireAtSeconds };
  }

  /** Stops the signs of life, and waits for a write that is under way. */
  async stop(): Promise<void> {
    this.stopped = true;
    this.cancelTimer?.();
    this.signOfLife?.abort();
    if (!this.lastWrite) return;
    // A sign of life's own timers let the process exit, which it would now do with the ending unwritten.
    const letExit = this.call.policy.clock.after(OVER_WITHOUT_DEADLINE_MS, () => {});
    await this.lastWrite;
    letExit();
  }

  /** For work that was never started. If it fails, a claim that did land becomes unknown, which is safe. */
  async withdraw(): Promise<void> {
    const { policy, remainingMs } = this.call;
    const nowMs = policy.clock.now();
    const budget = budgetAfterWork(remainingMs(), 0, nowMs - this.claimed.record.updatedAtMs);
    await writeRecord(policy, withdraw(this.claimed, nowMs, this.turn.previous), budget);
  }

  /** After a freeze or a slow reply, others may be about to treat this claim as abandoned, so it is renewed first. */
  private async freshen(): Promise<this | Blocked> {
    const { call } = this;
    for (let renewals = 0; renewals <= MAX_RENEWALS_BEFORE_WORK && call.slackMs() >= -MIN_START_MS / 2; renewals++) {
      const ageMs = call.policy.clock.now() - this.record.updatedAtMs;
      if (ageMs <= this.silenceMs / 5 + this.extraMs) return this.scheduleSignOfLife();
      // The delay may be a freeze of any length, and a crash must still be noticed as soon as with the default.
      if (renewals > 0) this.extraMs = Math.min(2 * ageMs, Math.max(0, SILENCE_MS - this.silenceMs));
      const outcome = await this.renew(this.budgetToStart());
      if (outcome.kind === 'blocked') return outcome;
    }
    throw outOfTime();
  }

  private budgetToStart(): Budget {
    const { remainingMs } = this.call;
    if (mustBePatient(this.call)) return budgetBeforeStep(remainingMs());
    return budgetBeforeWork(remainingMs(), this.record.input?.length);
  }

  private renew(budget: Budget): Promise<WriteOutcome> {
    const send = async (): Promise<WriteOutcome> => {
      const nowMs = this.call.policy.clock.now();
      const write = renew(this.record, nowMs, leaseTimes(this.call, nowMs, this.extraMs));
      this.record = write.record;
      const outcome = await writeRecord(this.call.policy, write, budget);
      if (outcome.kind === 'written') this.landed = write.record;
      else this.lost = true;
      this.onChange?.();
      return outcome;
    };
    const written = this.lastWrite?.then(send) ?? send();
    this.lastWrite = written.catch(() => {});
    return written;
  }

  private scheduleSignOfLife(share = 1): this {
    if (this.stopped || this.lost || this.record.silentAtMs === undefined) return this;
    const intervalMs = Math.min(SIGN_OF_LIFE_MS, this.silenceMs / 3);
    const beat = (): void => {
      // Past its deadline the attempt should be dead, and must not keep its key for ever if it is not.
      if (this.call.remainingMs() <= 0) return;
      this.signOfLife ??= new AbortController();
      // A brief budget, since a renewal that lands late would carry an old time.
      const storeMs = Math.max(FIRST_TRY_MS, intervalMs / 2);
      this.renew({ storeMs, elapsedMs: Number.POSITIVE_INFINITY, backgroundUntil: this.signOfLife.signal }).then(
        () => this.scheduleSignOfLife(),
        () => this.scheduleSignOfLife(0.1),
      );
    };
    this.cancelTimer = this.call.policy.clock.after(intervalMs * share, beat, true);
    return this;
  }
}
