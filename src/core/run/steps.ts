// A step is a call of its own, under a record that derives from its parent's.
import { checkName, readable, stepId } from '../../encoding/identity.js';
import { describeError, IdempotencyError, misconfigured } from '../../errors.js';
import { plainAnswers } from '../adapter.js';
import type { Call, Reply } from '../call.js';
import { aFunction, checkOptions } from '../check-options.js';
import { onUnknownRule, type Policy } from '../policy.js';
import type { RequestFields, StoredRecord } from '../record/record.js';
import { MIN_START_MS } from '../timing.js';
import type { Attempt, Work } from './attempt.js';
import { leaseLost } from './ending.js';
import type { Run, StepOptions } from './run.js';

type Perform = (call: Call, work: Work, parent: Attempt) => Promise<Reply>;

/** The least time that each step has taken in this process. Names may hold ids, so only the first are kept. */
const fastestRuns = new WeakMap<Policy, Map<string, number>>();
const MAX_TIMED_STEPS = 100;

export async function runStep(
  perform: Perform,
  parent: Attempt,
  name: string,
  work: (run: Run) => unknown,
  options: StepOptions<unknown> = {},
): Promise<unknown> {
  checkName(name, "A step's name");
  checkOptions('run.step', options, { onUnknown: onUnknownRule, classify: aFunction, revive: aFunction });
  const { policy } = parent.call;
  if (typeof work !== 'function') throw misconfigured('run.step takes a name, then the function to run.');
  if (policy.atomic) throw misconfigured('With `atomic` the work is one transaction, so it cannot have steps.');
  if (parent.finished) throw misconfigured('run.step was called after the work had ended. Await every step.');
  parent.stepNames ??= new Set();
  if (parent.stepNames.has(name)) {
    // The second would be skipped in silence, and given the first one's result.
    throw misconfigured("Two steps have the same name. Give each its own: in a loop, add the item's id.");
  }
  parent.stepNames.add(name);
  parent.reachedOut = true;
  parent.asksProvider ||= typeof options.onUnknown === 'function';
  // Whatever the work said before this step no longer holds.
  parent.saidNotExecuted = false;

  const fastest = fastestRuns.get(policy) ?? new Map<string, number>();
  fastestRuns.set(policy, fastest);
  let attempt: Attempt | undefined;
  const timedWork: Work = async (run, started) => {
    attempt = started;
    const beganAtMs = policy.clock.now();
    const result = await work(run);
    const tookMs = policy.clock.now() - beganAtMs;
    if (fastest.has(name) || fastest.size < MAX_TIMED_STEPS)
      fastest.set(name, Math.min(tookMs, fastest.get(name) ?? tookMs));
    return result;
  };

  parent.stepsWithEffect++;
  let reply: Reply;
  try {
    await beginSteps(parent);
    // Under 'hold', putting a step off would hold the key for certain, and trying it only might.
    const neededMs = Math.max(MIN_START_MS, policy.onUnknown === 'hold' ? 0 : (fastest.get(name) ?? 0));
    reply = await perform(stepCall(parent, name, options, neededMs), timedWork, parent);
  } catch (error) {
    reply = { kind: 'threw', error };
  }
  if (reply.kind === 'returned') return reply.result;
  if (reply.kind === 'replay') return reply.value;

  parent.stepNames.delete(name);
  const neverStarted = !attempt && reply.error instanceof IdempotencyError && reply.error.code === 'store-unavailable';
  if (neverStarted || attempt?.recorded?.state === 'released') parent.stepsWithEffect--;
  // One slow run must not keep a step from ever being tried again.
  if (neverStarted) fastest.delete(name);
  throw reply.error;
}

async function beginSteps({ lease }: Attempt): Promise<void> {
  await lease?.beginSteps().catch((cause: unknown) => {
    const message = 'The step did not run. A retry resumes the work if its onUnknown allows.';
    throw new IdempotencyError('store-unavailable', message, { cause, explanation: `Cause: ${describeError(cause)}` });
  });
  if (lease?.lost) throw leaseLost('The step did not run');
}

function stepCall({ call, lease, stop }: Attempt, name: string, options: StepOptions<unknown>, neededMs: number): Call {
  const parent: RequestFields & Partial<StoredRecord> = lease?.record ?? call.fields;
  const { operation, tenant, scope, key, route, requestId, retentionSeconds, fingerprint } = parent;
  const { onUnknown = 'hold', classify, revive } = options;
  return {
    // A step's result is replayed even without its classes, as refusing it would strand the work around it.
    policy: { ...call.policy, onUnknown, classify, revive, returnsObjects: false },
    input: call.input,
    key: call.key,
    fields: {
      ...{ operation, tenant, scope, key, route, requestId, retentionSeconds, fingerprint },
      id: stepId(parent.id, parent.stepsToken ?? '', name),
      step: readable(name),
      parentId: parent.id,
      http: false,
      expiresAtSeconds: parent.stepsExpireAtSeconds,
    },
    startedAtMs: call.policy.clock.now(),
    callerDeadlineAtMs: call.callerDeadlineAtMs,
    remainingMs: call.remainingMs,
    slackMs: () => stop.remainingMs() - neededMs,
    classify: (outcome) => plainAnswers.classify(outcome, call.input),
  };
}
