import type {} from '@middy/core';
import type { Context } from 'aws-lambda';
import { leftOut } from '../../core/check-options.js';
import { type Running, running } from '../../core/run/run.js';
import type { WithoutRun } from '../lambda/invocation.js';
import { adapterFor, type HandlerOptions, handlerInvocation, toLambdaPolicy } from '../lambda/lambda-adapter.js';
import { type Caller, callerOf, callersOf } from './callers.js';
import { closePowertools, holdsResource } from './internal.js';
import { Passage } from './passage.js';
import { type MiddyRequest, watchFailure, whenReturned } from './request.js';
import { carrier, markResponses, sendThroughHooks } from './substitute.js';

// biome-ignore lint/suspicious/noTsIgnore: the error comes only in the CommonJS copy of these types
/** @ts-ignore Middy is an ES module. */
declare module '@middy/core' {
  // Middy's types demand of a handler's caller all that middlewares add to the context. Lambda passes no run.
  interface MiddyfiedHandler<TEvent, TResult, TErr, TContext, TInternal> {
    // biome-ignore lint/style/useShorthandFunctionType: only an interface merges with Middy's
    (event: TEvent, context: WithoutRun<TContext>): Promise<TResult>;
  }
}

export interface IdempotencyMiddleware {
  before(request: MiddyRequest): Promise<void>;
  after(request: MiddyRequest): Promise<void>;
  onError(request: MiddyRequest): Promise<void>;
}

/** Enough to reach Middy past any hooks that wrap this one. */
const FRAMES_TO_MIDDY = 24;

/** Middy middleware that runs the handler at most once for each key. Register it after authentication. */
// biome-ignore lint/suspicious/noExplicitAny: `.use()` cannot tell a middleware the event type, so it may go unannotated
export function idempotency<Event = any, Result = unknown, C = Context>(
  options: HandlerOptions<Event, Result, C>,
): IdempotencyMiddleware {
  const keepInput = leftOut(
    'a sweep cannot call a middleware. Use middy(idempotentHandler(...)), and resume the inner one',
  );
  const policy = toLambdaPolicy('idempotency', options, { keepInput });
  // Before Node 24, AsyncLocalStorage starts at its first use. If that were a request's, its run would leak to all code.
  running().run({} as Running, () => {});
  // Middy 6 may share `request.internal` between invocations.
  const passages = new WeakMap<object, Passage>();
  /** Some `onError` hook throws, so no answer can be sent through them. */
  let hooksThrow = false;
  /** What calls `before`. A deep trace is costly, so it is taken again only if the nearest caller has changed. */
  let stack: Caller[] = [];

  async function before(request: MiddyRequest): Promise<void> {
    const { event, context } = request;
    const invocation = handlerInvocation(event, context);
    const passage = new Passage(request, adapterFor(policy, event, true));
    if (callerOf(before) !== stack[0]) stack = callersOf(before, FRAMES_TO_MIDDY);
    await passage.begin(policy, invocation, stack);
    const { substitute, gateway } = passage;
    if (!substitute) return void passages.set(request, passage);
    const { raw, final, error } = substitute;
    if (raw && error) {
      markResponses(request, gateway?.multiValue);
      throw error;
    }

    // An early response skips the hooks. They are needed to add CORS headers, or to close a connection.
    if (!gateway || hooksThrow || (final?.fitsOrigin && !(await holdsResource(request, policy.clock)))) {
      await closePowertools(request);
      if (error) request.earlyResponse = whenReturned(() => Promise.reject(error));
      else request.earlyResponse = gateway ? substitute.response() : substitute.value;
      return;
    }
    // A raw replay waits for our own `onError`, as the hooks registered after ours may have worked on it already.
    if (raw) passages.set(request, passage);
    else sendThroughHooks(request, substitute);
    watchFailure(request, () => {
      hooksThrow = true;
    });
    throw carrier();
  }

  return {
    before,
    after: async (request) => passages.get(request)?.after(),
    // This also runs when an earlier middleware threw, before any passage began.
    onError: async (request) => passages.get(request)?.onError(),
  };
}
