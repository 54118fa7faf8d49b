// The one path that every request takes: identify, claim, run, record the ending.

import { IdempotencyError } from '../errors.js';
import type { Adapter, Invocation } from './adapter.js';
import type { Call, Reply } from './call.js';
import { acquire } from './claim/acquire.js';
import { chooseId } from './claim/earlier-id.js';
import { identify } from './claim/identify.js';
import { Lease } from './claim/lease.js';
import { refuseAfter } from './claim/refusals.js';
import type { Policy } from './policy.js';
import { performAtomically, performUnprotected } from './run/atomic.js';
import { Attempt, type StepRunner, type Work } from './run/attempt.js';
import { classify } from './run/classify.js';
import { recordEnding } from './run/ending.js';
import { runStep } from './run/steps.js';

/** Gives the work's own result or error, or else the adapter's replay or refusal. */
export async function execute<In, Out>(
  policy: Policy,
  adapter: Adapter<In, Out>,
  input: In,
  invocation: Invocation,
  work: Work,
): Promise<Out> {
  const call = await identify(policy, adapter, input, invocation);
  if (call instanceof IdempotencyError) return adapter.refuse(call, input);

  const reply = await (call.earlier ? performChosen(call, chooseId(call, call.earlier), work) : perform(call, work));
  switch (reply.kind) {
    case 'returned':
      return reply.result as Out;
    case 'threw':
      throw reply.error;
    case 'replay':
      return adapter.replay(reply.value, input);
    case 'refused':
      return adapter.refuse(reply.error, input);
  }
}

/** Where a read of the store decides which id the call goes on under. */
export function performChosen(own: Call, chosen: Promise<Call>, work: Work): Promise<Reply> {
  return chosen.then(
    (call) => perform(call, work),
    (error: unknown) => refuseAfter(own, { attempt: 0, waitedMs: 0 }, error),
  );
}

/** Steps and sweeps enter here, as their calls are identified already. */
export async function perform(call: Call, work: Work, parent?: Attempt): Promise<Reply> {
  if (!call.key) return performUnprotected(new Attempt(call, undefined, step, parent), work);
  if (call.policy.atomic) return performAtomically(new Attempt(call, undefined, step), work);

  const lease = await acquire(call, (turn) => Lease.take(call, turn));
  if (lease.kind !== 'lease') return lease;

  const attempt = new Attempt(call, lease, step, parent);
  const outcome = await attempt.unwrap(await attempt.perform(work));
  attempt.finish();

  return recordEnding(attempt, lease, ...(await classify(attempt, outcome)));
}

const step: StepRunner = (...args) => runStep(perform, ...args);
