// One invocation: runs the jobs until they end or the deadline comes, and marks each that is done.
import type { Invocation } from '../../../core/adapter.js';
import { within } from '../../../core/clock.js';
import { log } from '../../../core/log.js';
import type { Policy } from '../../../core/policy.js';
import type { Attempt } from '../../../core/run/attempt.js';
import type { Run } from '../../../core/run/run.js';
import { carriesWrites } from '../../../core/run/user-writes.js';
import { MIN_START_MS } from '../../../core/timing.js';
import { IdempotencyError } from '../../../errors.js';
import { guardFor, NOT_STARTED } from './guard.js';
import type { Job } from './job.js';
import { inOrder, type OrderBy, type Turn } from './order.js';
import { Pace } from './pace.js';

/** What is the same in every invocation. */
interface Consumer {
  readonly policy: Policy;
  readonly concurrency: number;
  readonly orderBy?: OrderBy;
  lastBatchFailed?: boolean;
  work(record: never, run: Run): unknown;
  /** Never rejects. */
  fail(job: Job, error: unknown): Promise<void>;
}

const outOfTime = (): Error =>
  new IdempotencyError('outcome-unknown', 'The work ran until the deadline. Heed run.signal, or raise the timeout.');

const allTrue = async (answers: Promise<boolean>[]): Promise<boolean> => (await Promise.all(answers)).every(Boolean);

export async function runBatch(consumer: Consumer, invocation: Invocation, jobs: Job[]): Promise<void> {
  const { policy, concurrency, orderBy, work, fail } = consumer;
  const { clock, operation } = policy;
  const pace = new Pace(invocation);
  // Under `atomic`, a duplicate is otherwise noticed only after its work, which may leave no time for the next record.
  const guard = guardFor(policy, invocation, jobs, pace, Boolean(policy.atomic && consumer.lastBatchFailed));
  /** The last job to have asked for each key. A second claim beside it would be refused as in progress. */
  const lastWithKey = new Map<string | undefined, Promise<boolean>>();
  /** Work that has started and has no result yet. It is `whole` once it has returned with nothing left to commit. */
  const started = new Map<Job, { readonly attempt: Attempt; readonly whole: boolean }>();
  const waitingForRoom: (() => void)[] = [];
  let room = concurrency;

  function start(job: Job, before: Turn[]): Turn {
    const sameKey = lastWithKey.get(job.key);
    let claimNext: (mayGoOn: boolean) => void;
    const claimable = new Promise<boolean>((resolve) => (claimNext = resolve));
    const cleared = allTrue(before.map((turn) => turn.claimable)).then(async (mayGoOn) => {
      await sameKey;
      if (!mayGoOn) return false;
      // `room` is negative while jobs wait for it.
      if (room-- <= 0) await new Promise<void>((enter) => waitingForRoom.push(enter));
      claimable.then(() => room++ < 0 && waitingForRoom.shift()?.());
      return runJob(job, allTrue(before.map((turn) => turn.cleared)), () => claimNext(true));
    });
    cleared.then((mayGoOn) => claimNext(mayGoOn));
    if (job.key !== undefined) lastWithKey.set(job.key, cleared);
    return { claimable, cleared };
  }

  async function runJob(job: Job, before: Promise<boolean>, claimNext: () => void): Promise<boolean> {
    let beganAtMs = 0;
    const result = await guard(job, async (run, attempt) => {
      if (!(await mayStart(attempt, before))) return NOT_STARTED;
      started.set(job, { attempt, whole: false });
      beganAtMs = clock.now();
      const returned = await work(job.record as never, run);
      // A commit may yet be refused, and under `atomic` the completion is the only write.
      if (carriesWrites(returned) || policy.atomic) return returned;
      started.set(job, { attempt, whole: true });
      pace.noteRecord(clock.now() - beganAtMs);
      // Claiming the next record beside this completion saves a round trip. But a crash then leaves that record
      // unknown, and only 'rerun' is sure not to hold it.
      if (policy.onUnknown === 'rerun') claimNext();
      return returned;
    });
    if (started.get(job)?.whole === false) pace.noteRecord(clock.now() - beganAtMs);
    started.delete(job);

    // Even a duplicate comes again if the record before it does.
    if (!(await before)) return false;
    job.done = result.kind === 'completed' || result.kind === 'unrecorded';
    if (result.kind === 'failed') await fail(job, result.error);
    return result.kind === 'completed';
  }

  /** The wait for the records before ends while there is still time to withdraw this claim. */
  async function mayStart({ lease }: Attempt, before: Promise<boolean>): Promise<boolean> {
    const cleared = await within(clock, pace.slackMs(), outOfTime, () => before).catch(() => false);
    const stillMine = !lease || (!lease.lost && lease.safeUntilMs > clock.now());
    return pace.hasTime() && cleared && stillMine;
  }

  const ended = allTrue(inOrder(jobs, orderBy, start).map((turn) => turn.cleared));
  // A record that hangs must not take the report of the finished ones down with it.
  const limitMs = Math.max(0, invocation.remainingMs() - MIN_START_MS / 2);
  await within(clock, limitMs, outOfTime, () => ended).catch(() => {});
  pace.closed = true;
  if (pace.ranOutOfTime) {
    const message = 'Some records were put off for lack of time. Raise the timeout, or lower the batch size.';
    log(policy, 'WARN', message, { operation, requestId: invocation.requestId });
  }

  // Work that lacks only the write of its completion is acknowledged. A redelivery could only hold or repeat it.
  for (const [job, { attempt, whole }] of started) job.done = whole && attempt.ending === 'completed';
  consumer.lastBatchFailed = jobs.some((job) => !job.done);
  const stillRunning = [...started].filter(([job]) => !job.done);
  for (const [job] of stillRunning) void fail(job, outOfTime());
  await Promise.all(stillRunning.map(([, { attempt }]) => attempt.awaitKill()));
}
