// One run of the work, from the moment that it may start.
import type { Ending, Outcome } from '../adapter.js';
import type { Call } from '../call.js';
import type { Lease } from '../claim/lease.js';
import { sleep } from '../clock.js';
import { downstreamKeyOf, type StoredRecord } from '../record/record.js';
import { killWaitMs } from '../timing.js';
import { tick } from './not-executed.js';
import { type Run, running } from './run.js';
import { StopSignal } from './stop-signal.js';
import { carriesWrites, unwrapWrites } from './user-writes.js';

/** The work as an adapter hands it over. Users get only the run. */
export type Work = (run: Run, attempt: Attempt) => unknown;

/** Runs a step of `parent`. */
export type StepRunner = (
  parent: Attempt,
  name: string,
  work: (run: Run) => unknown,
  options?: object,
) => Promise<unknown>;

export class Attempt {
  readonly run: Run;
  readonly stop: StopSignal;
  readonly beganAtTick = tick();
  readonly made: { returned: boolean }[] = [];
  saidNotExecuted = false;
  finished = false;
  /** The work has asked for a downstream key or begun a step, so it may have called a provider. */
  reachedOut = false;
  /** The work or one of its steps has an `onUnknown` function. */
  asksProvider: boolean;
  /** The steps that are running or have returned. */
  stepNames?: Set<string>;
  /** How many steps have, or may have, had their effect. */
  stepsWithEffect = 0;
  /** How the work ended, whether or not that could be recorded. */
  ending?: Ending['kind'];
  /** The record of the ending, once that has landed. */
  recorded?: StoredRecord;

  /** A step shares the run of its `parent`. */
  constructor(
    readonly call: Call,
    /** Absent where nothing is claimed: with `atomic`, and without a key. */
    readonly lease: Lease | undefined,
    runStep: StepRunner,
    parent?: Attempt,
  ) {
    this.asksProvider = typeof call.policy.onUnknown === 'function';
    this.stop = parent?.stop ?? new StopSignal(call, lease);
    this.run = parent?.run ?? this.openRun(runStep);
  }

  /** Never rejects: a throw is an outcome too. */
  async perform(work: Work): Promise<Outcome> {
    try {
      return { kind: 'returned', result: await running().run(this, work, this.run, this) };
    } catch (error) {
      return { kind: 'threw', error };
    }
  }

  /** Takes the result out of a `commit`, or runs a `transaction` for it. */
  async unwrap(outcome: Outcome): Promise<Outcome> {
    if (outcome.kind === 'threw' || !carriesWrites(outcome.result)) return outcome;
    try {
      const unwrap = () => unwrapWrites(this.call.policy.store, outcome.result, async () => this.lease?.stop());
      return { kind: 'returned', ...(await running().run(this, unwrap)) };
    } catch (error) {
      return { kind: 'threw', error };
    }
  }

  /** The work has returned without a `commit` or `transaction` that it made, whose writes would be lost in silence. */
  lostWrites(outcome: Outcome): boolean {
    return outcome.kind === 'returned' && this.made.some(({ returned }) => !returned);
  }

  finish(): void {
    this.finished = true;
    if (this.call.fields.step === undefined) this.stop.close();
  }

  /**
   * For an adapter that is about to return at the deadline with the work still running. Lambda would freeze that work
   * and resume it later, perhaps after an `onUnknown` function has found no trace of it. So where such a function is
   * in use, this outlasts the deadline, and Lambda ends the process instead.
   */
  async awaitKill(): Promise<void> {
    const waitMs = this.lease && this.asksProvider ? killWaitMs(this.call.remainingMs()) : 0;
    if (waitMs > 0) await sleep(this.call.policy.clock, waitMs);
  }

  private openRun(runStep: StepRunner): Run {
    const { call, stop } = this;
    const record = this.lease?.record;
    const run: Run = {
      key: call.key,
      attempt: record?.attempt ?? 1,
      get signal(): AbortSignal {
        return stop.signal;
      },
      remainingMs: () => Math.max(0, Math.min(stop.remainingMs(), call.callerDeadlineAtMs - call.policy.clock.now())),
      recordId: call.fields.id,
      downstreamKey: (name) => {
        this.reachedOut = true;
        return downstreamKeyOf(record ?? call.fields, name);
      },
      notExecuted: () => {
        // Steps may run side by side with one run, so only the calling code's context tells which is meant.
        const innermost = running().getStore();
        (innermost?.run === run ? innermost : this).saidNotExecuted = true;
      },
      step: ((name, work, options) => runStep(this, name, work, options)) as Run['step'],
    };
    return run;
  }
}
