// Resumes the records that are due, within one sweep's time.
import pMap from 'p-map';
import { type InvocationContext, lambdaInvocation } from '../adapters/lambda/invocation.js';
import type { Invocation } from '../core/adapter.js';
import { sleep, within } from '../core/clock.js';
import type { StoredRecord } from '../core/record/record.js';
import { needsSettling } from '../core/record/status.js';
import { byOperation, type Resumable } from '../core/recovery/resumable.js';
import { isDue, resume, sweepsStopped } from '../core/recovery/resume.js';
import type { Attempt } from '../core/run/attempt.js';
import { MIN_START_MS } from '../core/timing.js';
import { type Access, readLive } from './access.js';
import { logFailure } from './errors.js';
import { viewOf } from './view.js';

/** After this long a record makes room for the next, so that a few which hang cannot block the rest. */
const TURN_MS = 10_000;
/** With no deadline, this is how long the last records are waited for. They go on running afterwards. */
const WAIT_WITHOUT_DEADLINE_MS = 60_000;

interface Due {
  readonly id: string;
  readonly dueAtMs: number;
  readonly resumable: Resumable;
  attempt?: Attempt;
}

interface SetUp {
  readonly resume: readonly unknown[];
  readonly concurrency: number;
  readonly context?: InvocationContext;
  /** Is told what has become of each record that was due, and whether its `onUnknown` refused the resume. */
  onRecord(id: string, record: StoredRecord | undefined, isHeld: boolean): void;
}

export class Resumer {
  readonly counts = { completed: 0, resumed: 0, failed: 0 };
  private readonly resumables: Map<string, Resumable>;
  private readonly turnMs: number;
  private readonly due: Due[] = [];
  private readonly inFlight = new Map<Due, Promise<unknown>>();
  private slowestMs = 0;

  constructor(
    private readonly access: Access,
    private readonly setUp: SetUp,
  ) {
    this.resumables = byOperation(setUp.resume);
    this.turnMs = Math.min(TURN_MS, access.timeLeftMs() / 4);
  }

  consider(scanned: StoredRecord): void {
    const resumable = this.resumables.get(scanned.operation);
    if (!resumable || !isDue(resumable, scanned, this.access.clock.now())) return;
    this.due.push({ id: scanned.id, dueAtMs: scanned.resumeAtMs ?? scanned.updatedAtMs, resumable });
  }

  /** Takes those first that have waited longest, so a record that was just tried goes to the back of the queue. */
  async resumeDue(): Promise<void> {
    this.due.sort((a, b) => b.dueAtMs - a.dueAtMs);
    const takeTurn = (due: Due): Promise<unknown> => {
      const running = this.resumeOne(due).finally(() => this.inFlight.delete(due));
      this.inFlight.set(due, running);
      return this.waitFor(running, Math.min(this.turnMs, this.access.timeLeftMs()));
    };
    await pMap(this.whileThereIsTime(), takeTurn, { concurrency: this.setUp.concurrency });
  }

  /** Waits for what still runs, for as long as the deadline allows. Tells whether any record was left undone. */
  async finish(): Promise<boolean> {
    const { access, inFlight } = this;
    // `run.signal` aborts when the time left is used up, and work that obeys it needs a moment to record its ending.
    const waitMs = (access.timeLeftMs() + access.remainingMs()) / 2;
    const hasDeadline = Number.isFinite(waitMs);
    await this.waitFor(Promise.all(inFlight.values()), hasDeadline ? waitMs : WAIT_WITHOUT_DEADLINE_MS);
    // Lambda would freeze this work and thaw it in the next sweep, after a lookup has found no trace of it and allowed
    // a rerun. Outlasting the deadline makes Lambda end the process instead.
    if (hasDeadline && [...inFlight.keys()].some(({ attempt }) => attempt?.asksProvider && !attempt.finished)) {
      await sleep(access.clock, access.remainingMs() + 1000);
    }
    return this.due.length > 0 || inFlight.size > 0;
  }

  private *whileThereIsTime(): Generator<Due> {
    // Work that the deadline cuts off may leave a step unknown, which is worse than waiting for the next sweep.
    while (this.due.length > 0 && this.access.timeLeftMs() > MIN_START_MS + this.slowestMs) yield this.due.pop() as Due;
  }

  private waitFor(work: Promise<unknown>, timeoutMs: number): Promise<unknown> {
    return within(this.access.clock, timeoutMs, Error, () => work).catch(() => {});
  }

  /** The sweeper's own context, accessors and all, with the record's tenant in place of its own. */
  private invocationFor({ tenant }: StoredRecord): Invocation {
    const base = this.setUp.context ?? { getRemainingTimeInMillis: this.access.remainingMs };
    const tenantId = { value: tenant, enumerable: true, writable: true, configurable: true };
    const members = { ...Object.getOwnPropertyDescriptors(base), tenantId };
    return lambdaInvocation(Object.create(Object.getPrototypeOf(base), members));
  }

  /** Never rejects. */
  private async resumeOne(due: Due): Promise<void> {
    const { access, counts } = this;
    const { id, resumable } = due;
    const logging = { onLog: access.onLog ?? resumable.policy.onLog };
    const beganAtMs = access.clock.now();
    const work: Resumable['work'] = (input, context) => (run, attempt) => {
      due.attempt = attempt;
      return resumable.work(input, context)(run, attempt);
    };
    try {
      const seen = await readLive(access, id);
      const reply = seen && (await resume({ ...resumable, work }, seen, this.invocationFor(seen)));
      if (reply) counts.resumed++;
      const record = reply ? (due.attempt?.recorded ?? (await readLive(access, id))) : seen;
      this.setUp.onRecord(id, record, reply?.kind === 'refused' && reply.error.code === 'outcome-unknown');
      if (!reply || !record) return;
      const nowMs = access.clock.now();
      if (needsSettling(record, nowMs)) {
        if (reply.kind === 'threw') counts.failed++;
        const about = { ...viewOf(record, nowMs), error: 'error' in reply ? reply.error : undefined };
        const held = `Sweeps have stopped resuming a record, so it is held. See: oncekey show --id ${id}`;
        if (sweepsStopped(record, nowMs)) logFailure(logging, held, about);
        else logFailure(logging, 'A sweep could not finish a record. A later sweep will try again.', about, 'WARN');
      } else if (record.state === 'completed' && reply.kind !== 'refused') {
        // A sweeper that was refused has lost a race, and the winner counts the record.
        counts.completed++;
        this.slowestMs = Math.max(this.slowestMs, nowMs - beganAtMs);
      }
    } catch (error) {
      counts.failed++;
      logFailure(logging, 'A sweep could not resume a record.', { id, operation: resumable.policy.operation, error });
    }
  }
}
