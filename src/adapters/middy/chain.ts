// Sees what Middy has no hooks for: how the handler ended, before a middleware edits that, and the end of the chain.
//
// With its request, Middy does this:
//   run the `before` hooks; request.response = await handler(request.event, request.context); run the `after` hooks
//   if a hook answers early: request.response = request.earlyResponse, and no further hook runs
//   if anything throws: request.response = undefined; request.error = error; run the `onError` hooks
//     if none has set a response: throw request.error
//   return request.response
import { carriesWrites, peekResult } from '../../core/run/user-writes.js';
import { misconfigured } from '../../errors.js';
import { type Callee, type Caller, callerOf } from './callers.js';
import { intercept, type MiddyRequest, snapshot, watchFailure, whenReturned } from './request.js';

interface ChainListener {
  /** Called in the async context of whoever reads `request.context`, as Middy does just before it calls the handler. */
  handlerMayStart(): void;
  /** Called before any `onError` hook has seen the error. */
  failed(error: unknown): void;
  /** An `onError` hook has thrown. Middy throws that at once, and waits for nothing. */
  hookThrew(error: unknown): void;
  /** Middy is about to return `response`, or to throw for lack of one. It ends as this does instead. */
  leave(response: unknown): Promise<unknown>;
}

export class Chain {
  /** `inner` lasts until our own `after` hook, and `outer` from there on, unless something throws. */
  stage: 'inner' | 'outer' | 'failed' = 'inner';
  /** The function of Middy's that took the handler's result or caught its error. It will return the response too. */
  middy?: Caller;
  /** What the handler returned, or a `before` hook in its place. If Middy is not recognised, all that it may have been. */
  results: unknown[] = [];
  /** Middy was seen to assign the first of `results`. */
  recognised = false;
  /**
   * A later `before` hook, such as a parser, ended the chain before anything could have had an effect: the handler
   * cannot be called without reading the context, and a hook's own I/O cannot finish within one tick.
   */
  nothingRan = false;

  /** `stack` is that of our `before` hook, innermost first. */
  constructor(request: MiddyRequest, stack: readonly (Caller | undefined)[], listener: ChainListener) {
    let mayHaveRun = false;
    let answeredEarly = false;
    process.nextTick(() => {
      mayHaveRun = true;
    });
    intercept(request, 'context', {
      get: (context) => {
        mayHaveRun = true;
        if (this.stage === 'inner' && !this.recognised) listener.handlerMayStart();
        return context;
      },
    });

    const set = (next: unknown, setter: Callee): unknown => {
      const isEarly = Object.hasOwn(request, 'earlyResponse') && next === request.earlyResponse;
      // Nothing but Middy's `return` follows its assignment of an early answer.
      answeredEarly = isEarly && (!this.recognised || stack.includes(callerOf(setter)));
      if (this.stage !== 'inner') return next;
      // A transaction that is given as an early answer has its callback still to run.
      this.nothingRan = !mayHaveRun && !carriesWrites(next);
      const caller = callerOf(setter);
      // Of the functions that called our `before` hook, Middy is the outermost. Others may only be wrapping hooks.
      if (!isEarly && stack.indexOf(caller) > stack.indexOf(this.middy)) {
        Object.assign(this, { middy: caller, recognised: true, results: [] });
      }
      if (!this.recognised || caller === this.middy) this.results.push(snapshot(next));
      // The `after` hooks work on a copy of the result inside a `commit`.
      const committed = peekResult(next);
      return committed ? snapshot(committed.result) : next;
    };
    const get = (response: unknown, getter: Callee): unknown => {
      if (answeredEarly || (this.stage !== 'inner' && this.middy && callerOf(getter) === this.middy)) {
        return whenReturned(() => {
          // A plugin's `requestEnd` may still read the response.
          answeredEarly = false;
          return listener.leave(response);
        });
      }
      if (!carriesWrites(response)) return response;
      throw misconfigured('A `transaction` has no result until idempotency() has run it, so register that last.');
    };
    intercept(request, 'response', { get, set });

    watchFailure(request, listener.hookThrew, (error, middy) => {
      // Middy's last assignment only cleared the response.
      if (this.stage === 'inner') this.results.pop();
      this.stage = 'failed';
      this.middy = middy;
      listener.failed(error);
    });
  }
}
