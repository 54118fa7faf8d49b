import { plainAnswers } from '../core/adapter.js';
import { checkWork } from '../core/check-options.js';
import { execute } from '../core/execute.js';
import type { ReviveOptions } from '../core/options.js';
import { toFunctionPolicy } from '../core/policy.js';
import { markResumable } from '../core/recovery/resumable.js';
import type { Work } from '../core/run/attempt.js';
import type { Run } from '../core/run/run.js';
import type { Key } from '../encoding/identity.js';
import {
  type DurableContext,
  type IdempotencyOptions,
  type InvocationContext,
  lambdaInvocation,
} from './lambda/invocation.js';
import { inputSource } from './lambda/sources.js';

export interface FunctionOptions<Input, Result, Context = InvocationContext | undefined>
  extends IdempotencyOptions<Input, Result, Context>,
    ReviveOptions<Result> {
  /** Names the work, so that one key can serve different work. Required. */
  readonly operation: string;
  /** Reads the key from the input. Required. */
  readonly key: (input: Input, context: Context) => Key;
}

/** Makes `work` run at most once for each key. Pass Lambda's context too, for its deadline and its tenant. */
export function idempotent<Input, Result, Context = InvocationContext | undefined, This = unknown>(
  work: (this: This, input: Input, run: Run) => Result | Promise<Result>,
  options: FunctionOptions<Input, NoInfer<Result>, Context>,
): (
  this: This,
  input: Input,
  context?: InvocationContext | undefined extends Context ? InvocationContext | DurableContext : Context,
) => Promise<Result> {
  checkWork('idempotent', work);
  const policy = toFunctionPolicy('idempotent', options);
  const adapter = { ...plainAnswers, identify: inputSource };
  const workOn =
    (input: Input, self?: This): Work =>
    (run) =>
      work.call(self as This, input, run);

  function protectedFunction(this: This, input: Input, context?: unknown): Promise<Result> {
    const invocation = lambdaInvocation(context as InvocationContext);
    return execute(policy, adapter, input, invocation, workOn(input, this)) as Promise<Result>;
  }
  return markResumable(protectedFunction, { policy, adapter, work: (input: Input) => workOn(input) });
}
