// One request's way through Middy. `execute` expects the work as a function, and Middy calls the handler itself. So the
// work here is a promise that `begin` opens, and that `end` settles once the hooks have shown how the handler ended.
import { type Ending, type Invocation, type Outcome, RESULT_FOLLOWS, Unstorable } from '../../core/adapter.js';
import { execute } from '../../core/execute.js';
import type { Policy } from '../../core/policy.js';
import type { Attempt } from '../../core/run/attempt.js';
import { amendResult } from '../../core/run/ending.js';
import { running } from '../../core/run/run.js';
import { carriesWrites, peekResult } from '../../core/run/user-writes.js';
import { thrownOnPurpose } from '../../http/endings.js';
import type { GatewayAdapter } from '../lambda/gateway.js';
import { withRun } from '../lambda/invocation.js';
import type { LambdaAdapter } from '../lambda/lambda-adapter.js';
import type { Caller } from './callers.js';
import { Chain } from './chain.js';
import { endingInChain, type Final, safestResult } from './endings.js';
import { toStored } from './final-response.js';
import type { MiddyRequest } from './request.js';
import { markResponses, Substitute, sendThroughHooks } from './substitute.js';

const NOT_KNOWN = new Unstorable('The response that left the Middy chain is not known, as a middleware failed.');
const NOT_SEEN = new Unstorable("Middy's return cannot be seen in this build. Do not transpile its async functions.");

export class Passage {
  /** Set for an HTTP request. */
  readonly gateway?: GatewayAdapter;
  /** Set where the handler's own outcome is not the answer. Under `atomic`, that shows only after it has run. */
  substitute?: Substitute;
  /** As it was when we saw it. A later parser may replace the request's. */
  private readonly event: unknown;
  /** Set, with `attempt`, where the handler may run. */
  private chain?: Chain;
  private attempt?: Attempt;
  private thrown?: { readonly error: unknown; readonly ending: Ending };
  private final: Final = { value: NOT_KNOWN };
  private settleWork?: (outcome: Outcome) => void;
  private executed?: Promise<unknown>;
  private ended = false;
  /** The write of a failure's ending. It may give an error, such as `commit-failed`, to answer in place of Middy's. */
  private failure?: Promise<{ error: unknown } | undefined>;

  constructor(
    private readonly request: MiddyRequest,
    private readonly adapter: LambdaAdapter,
  ) {
    this.event = request.event;
    this.gateway = 'request' in adapter ? adapter : undefined;
  }

  /** Resolves once the handler may run, or `substitute` is set. `stack` is that of our `before` hook. */
  begin(policy: Policy, invocation: Invocation, stack: readonly Caller[]): Promise<unknown> {
    const { adapter, event, gateway } = this;
    const adapterInMiddy: LambdaAdapter = {
      identify: adapter.identify,
      classify: (outcome) => this.classify(outcome),
      replay: (stored) =>
        gateway ? Substitute.ofStoredResponse(stored, gateway) : new Substitute(adapter.replay(stored, event)),
      refuse: (refusal) => new Substitute(adapter.refuse(refusal, event)),
    };
    return new Promise((begun, failed) => {
      const work = (_: unknown, attempt: Attempt): Promise<unknown> =>
        new Promise((resolve, reject) => {
          this.settleWork = (outcome) => (outcome.kind === 'threw' ? reject(outcome.error) : resolve(outcome.result));
          this.open(attempt, stack);
          begun(undefined);
        });
      this.executed = execute(policy, adapterInMiddy, event, invocation, work).then((result) => {
        if (result instanceof Substitute) this.substitute = result;
        return result;
      });
      this.executed.then(begun, failed);
    });
  }

  /** A `commit` is written here, so that its failure reaches the error handlers. Other endings wait for `leave`. */
  async after(): Promise<void> {
    const { request, chain } = this;
    if (!chain) return;
    chain.stage = 'outer';
    const own = this.ownResult();
    const madeWrites = carriesWrites(own) || this.attempt?.lostWrites({ kind: 'returned', result: own });
    if (chain.recognised && !madeWrites) return;
    // If Middy was not recognised, `leave` will not be called, and what the later hooks remove cannot be known.
    this.final = { value: chain.recognised ? RESULT_FOLLOWS : NOT_SEEN };
    const result = await this.end();
    const { substitute } = this;
    if (substitute?.raw && substitute.error) throw substitute.error;
    const isTransaction = carriesWrites(own) && !peekResult(own);
    if (substitute && (isTransaction || !chain.recognised)) this.send(substitute);
    // Only now has a transaction a result for the later hooks.
    else if (isTransaction) request.response = result;
  }

  /** The ending is awaited here, since a later hook may throw, and Middy then waits for nothing. */
  async onError(): Promise<void> {
    const replaced = await this.failure;
    const { request, substitute } = this;
    if (replaced) request.error = replaced.error;
    if (substitute?.raw && substitute.error) {
      request.error = substitute.error;
      markResponses(request, this.gateway?.multiValue);
    } else if (substitute) this.send(substitute);
  }

  private send(substitute: Substitute): void {
    if (this.gateway) sendThroughHooks(this.request, substitute);
    else this.request.earlyResponse = substitute.value;
  }

  private open(attempt: Attempt, stack: readonly Caller[]): void {
    const { request } = this;
    this.attempt = attempt;
    request.context = withRun(request.context, attempt.run);
    this.chain = new Chain(request, stack, {
      // So that `currentRun()` works in the handler.
      handlerMayStart: () => running().enterWith(attempt),
      failed: (error) => this.fail(attempt, error),
      hookThrew: (error) => void this.recordRendering(attempt, undefined, error),
      leave: (response) => this.leave(attempt, response),
    });
  }

  private classify(outcome: Outcome): Ending {
    // A transaction's callback throws inside `execute`, and not to Middy, so its error is first seen here.
    const own = outcome.kind === 'threw' ? this.noteError(outcome.error) : this.endingOf(outcome.result);
    // This is the result that an `onUnknown` function gave, so the handler has not run.
    if (!this.attempt) return own;
    const ending = endingInChain(this.attempt, outcome, own, this.final);
    // A parser's 415 must not bind the key, or the corrected request could never run.
    const failed = outcome.kind === 'threw' || ending.failed || ending.kind === 'unknown';
    return failed && this.chain?.nothingRan ? { ...ending, kind: 'withdrawn' } : ending;
  }

  private endingOf(result: unknown): Ending {
    return this.adapter.classify({ kind: 'returned', result }, this.event);
  }

  private ownResult(): unknown {
    const { results = [], recognised } = this.chain ?? {};
    return recognised ? results[0] : safestResult(results, (result) => this.endingOf(result));
  }

  /** Classified on first sight, as an error handler makes any error with a status look as if thrown on purpose. */
  private noteError(error: unknown): Ending {
    if (!this.thrown || this.thrown.error !== error) {
      this.thrown = { error, ending: this.adapter.classify({ kind: 'threw', error }, this.event) };
    }
    return this.thrown.ending;
  }

  /** Lets `execute` record the ending, and gives its result. */
  private async end(): Promise<unknown> {
    const { thrown } = this;
    this.ended = true;
    this.settleWork?.(thrown ? { kind: 'threw', error: thrown.error } : { kind: 'returned', result: this.ownResult() });
    return this.executed;
  }

  private fail(attempt: Attempt, error: unknown): void {
    const { results, recognised, middy } = this.chain as Chain;
    if (results.length === 0) this.noteError(error);
    // A hook has failed after the handler returned. A commit must then not land, as its caller is told of a failure.
    // And if Middy is not recognised, the result may be a hook's 400, which must not release the key.
    else if (!this.ended && (carriesWrites(this.ownResult()) || !recognised)) {
      this.noteError(new Error('A middleware failed.'));
    }
    // Retries must get what the `onError` hooks make of the error, so an ending that they replay waits for that.
    const isReplayed = /completed|remembered/.test(this.thrown?.ending.kind ?? '');
    if (isReplayed && middy && !this.ended && !attempt.call.policy.atomic) return;
    // Any other is written at once, as our own `onError` hook never runs if an earlier one throws.
    this.failure = this.recordFailure(attempt);
  }

  private async recordFailure(attempt: Attempt): Promise<{ error: unknown } | undefined> {
    if (this.ended) {
      // A commit has landed, and duplicates are waiting for a response that will never come.
      if (attempt.recorded?.resultDueAtMs) await amendResult(attempt, NOT_KNOWN);
      return undefined;
    }
    const replaced = await this.end().then(
      () => undefined,
      (error: unknown) => (this.thrown && this.thrown.error === error ? undefined : { error }),
    );
    // Middy's own timeout ends this way, with the handler still running.
    if (attempt.recorded?.state !== 'completed') await attempt.awaitKill();
    return replaced;
  }

  /** After a throw of the work, stores the `response` that the hooks made of it, or else the `error` that they left. */
  private async recordRendering(attempt: Attempt, response: unknown, error: unknown): Promise<void> {
    const { thrown, failure } = this;
    if (failure) await failure;
    if (!thrown || (failure && response === undefined)) return;
    const left = response === undefined ? thrownOnPurpose(error) : response;
    const value = left === undefined ? NOT_KNOWN : this.toStored(attempt, left, thrown.ending.value);
    if (failure) await amendResult(attempt, value);
    else {
      this.thrown = { ...thrown, ending: { ...thrown.ending, value } };
      await this.end().catch(() => {});
    }
  }

  /** Gives what Middy returns. */
  private async recordResponse(attempt: Attempt, response: unknown): Promise<unknown> {
    const own = this.ownResult();
    const value = this.toStored(attempt, response, peekResult(own)?.result ?? own);
    if (this.ended) return amendResult(attempt, value).then(() => response);
    const keptStatus = this.gateway && Object(response).statusCode === Object(own).statusCode;
    this.final = { value, ending: keptStatus ? undefined : this.endingOf(response) };
    const result = await this.end();
    // A hook may have answered early with a `transaction`, which has a result only now.
    return response === own && carriesWrites(own) ? result : response;
  }

  private toStored({ call }: Attempt, left: unknown, own: unknown): unknown {
    return this.gateway && call.key ? toStored(left, own, this.gateway.request) : left;
  }

  private async leave(attempt: Attempt, response: unknown): Promise<unknown> {
    const { error } = this.request;
    const failed = this.chain?.stage === 'failed';
    if (failed) await this.recordRendering(attempt, response, error);
    const returned = failed ? response : await this.recordResponse(attempt, response);
    if (this.substitute) return this.gateway ? this.substitute.response(response) : this.substitute.value;
    if (failed && response === undefined) throw error;
    return returned;
  }
}
