// Takes the records of one invocation through the core, and says what came of each.
import { type Ending, type Invocation, type Outcome, plainAnswers } from '../../../core/adapter.js';
import type { Call, Reply } from '../../../core/call.js';
import { differingPart } from '../../../core/claim/comparison.js';
import { decide } from '../../../core/claim/decide.js';
import { chooseId } from '../../../core/claim/earlier-id.js';
import { identify, timesOf } from '../../../core/claim/identify.js';
import { performChosen } from '../../../core/execute.js';
import type { Policy } from '../../../core/policy.js';
import type { StoredRecord } from '../../../core/record/record.js';
import { report } from '../../../core/report.js';
import type { Attempt, Work } from '../../../core/run/attempt.js';
import { readRecord } from '../../../core/store/retries.js';
import { budgetBeforeWork } from '../../../core/timing.js';
import { IdempotencyError, NotExecutedError } from '../../../errors.js';
import type { Job } from './job.js';
import type { Pace } from './pace.js';

/** What the work returns if it was never started, so that its claim is withdrawn. */
export const NOT_STARTED = Symbol();
/** How many records are read at once. More would only queue for the store's connections. */
const READ_AHEAD = 100;

export type Result =
  /** `unrecorded`: the work succeeded, but its completion did not land. */
  { readonly kind: 'completed' | 'unrecorded' | 'not-started' } | { readonly kind: 'failed'; readonly error: unknown };

type Guard = (job: Job, work: Work) => Promise<Result>;

/** Nobody reads a record's result, so none is kept, nor an error that the user classes as completed. */
export function classify(outcome: Outcome): Ending {
  if (outcome.kind === 'threw') return { kind: 'unknown', value: null };
  return { kind: outcome.result === NOT_STARTED ? 'withdrawn' : 'completed', value: null };
}

const isReplay = (reply: Reply): boolean =>
  reply.kind === 'replay' || (reply.kind === 'refused' && reply.error.code === 'result-unavailable');

function resultOf(reply: Reply, { ending, recorded }: Partial<Attempt> = {}): Result {
  if (isReplay(reply) || recorded?.state === 'completed') return { kind: 'completed' };
  if ('error' in reply) return { kind: 'failed', error: reply.error };
  if (reply.kind === 'returned' && reply.result === NOT_STARTED) return { kind: 'not-started' };
  if (ending === 'completed') return { kind: 'unrecorded' };
  const why = `The work returned, but \`classify\` says that its ending is ${ending}.`;
  const error = ending === 'released' ? new NotExecutedError(why) : new IdempotencyError('outcome-unknown', why);
  return { kind: 'failed', error };
}

function read({ policy, fields, remainingMs }: Call): Promise<StoredRecord | undefined> {
  return readRecord(policy, fields.id, budgetBeforeWork(remainingMs()));
}

/** The guard never rejects. */
export function guardFor(given: Policy, invocation: Invocation, jobs: Job[], pace: Pace, readsFirst: boolean): Guard {
  // Each job's identity has its key already.
  const policy: Policy = { ...given, key: undefined };
  const partsOf = new Map<string | undefined, Job[]>(jobs.map(({ id }) => [id.key, []]));
  for (const job of jobs) partsOf.get(job.id.key)?.push(job);
  /** By the record id of an aggregate, the part that runs under it. */
  const owners = new Map<string, Promise<number | undefined>>();
  /** The reads that have been sent so far. Those of the next group wait for them. */
  let reading: Promise<unknown> = Promise.resolve();
  let expectsDuplicates = readsFirst;

  function callOf(job: Job): Promise<Call> {
    job.call ??= identify(policy, { ...plainAnswers, identify: () => job.identity, classify }, job.record, invocation);
    return job.call.then((call) => (call instanceof IdempotencyError ? Promise.reject(call) : call));
  }

  async function underRightId(job: Job, own: Call): Promise<Call> {
    const { earlier } = own;
    if (!earlier) return own;
    // A record under the message's id must be heeded before the work runs, which `atomic` would not do.
    if (job.part === undefined) return chooseId(own, { ...earlier, policy: { ...policy, atomic: false } });
    if (!owners.has(earlier.fields.id)) owners.set(earlier.fields.id, findOwner(job, earlier));
    return job.part === (await owners.get(earlier.fields.id)) ? earlier : own;
  }

  /**
   * Release 0.2.0 gives all parts the aggregate's id. So the first part to run takes that id, which keeps 0.2.0 from
   * repeating any. Our record there names its part, and one of 0.2.0's belongs to the first part that matches it.
   */
  async function findOwner({ id }: Job, aggregate: Call): Promise<number | undefined> {
    const record = await read(aggregate);
    const named = record?.compared?.split(' ').find((compared) => compared.startsWith('part:'));
    for (const job of partsOf.get(id.key) ?? []) {
      const own = await callOf(job).catch(() => undefined);
      const shared = own?.earlier;
      if (!own || shared?.fields.id !== aggregate.fields.id) continue;
      // Part 0 has a record under its own id only if the aggregate's id was taken.
      if (!record && (job.part === 0 || !(await read(own)))) return job.part;
      if (named ? named === shared.fields.compared : record && !differingPart(shared, record)) return job.part;
    }
    // A record of 0.2.0's that no part matches may still be part 0's, which is then refused as reusing its key.
    return record && !named ? 0 : undefined;
  }

  async function isCompleted(job: Job): Promise<boolean> {
    if (!pace.hasTime()) return false;
    const call = await underRightId(job, await callOf(job));
    const record = await read(call);
    if (record?.state !== 'completed' || decide(record, call, policy.clock.now()).kind !== 'replay') return false;
    report(call, { type: 'replayed', attempt: record.attempt, waitedMs: 0 });
    return true;
  }

  /** A redelivered batch starts with its completed records. Skipped one by one, they could use up every timeout. */
  function readAhead(from: number): void {
    const next = jobs.slice(from, from + READ_AHEAD).filter((job) => !job.done && !job.wasCompleted);
    // A record that cannot be read takes its turn as usual, and its error is reported then.
    for (const job of next) job.wasCompleted = reading.then(() => isCompleted(job)).catch(() => false);
    reading = Promise.all([reading, ...next.map((job) => job.wasCompleted)]);
  }

  return async (job, work) => {
    if (expectsDuplicates && !job.wasCompleted) readAhead(jobs.indexOf(job));
    if (await job.wasCompleted) return { kind: 'completed' };
    if (!pace.hasTime()) return { kind: 'not-started' };
    let attempt: Attempt | undefined;
    const watched: Work = (run, started) => {
      attempt = started;
      return work(run, started);
    };
    const fromNow = (call: Call): Call => ({ ...call, ...timesOf(policy, invocation) });
    const reply = await callOf(job)
      .then((own) => performChosen(own, underRightId(job, own).then(fromNow), watched))
      .catch((error: unknown): Reply => ({ kind: 'threw', error }));
    expectsDuplicates = isReplay(reply);
    return resultOf(reply, attempt);
  };
}
