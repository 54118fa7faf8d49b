// The adapter that every framework shares.
import { type Adapter, type Ending, type Identity, type Outcome, RESULT_FOLLOWS } from '../../core/adapter.js';
import { execute } from '../../core/execute.js';
import { Attempt } from '../../core/run/attempt.js';
import { amendResult } from '../../core/run/ending.js';
import { type Run, running } from '../../core/run/run.js';
import { misconfigured } from '../../errors.js';
import { endingOfStatus, freesKey, httpEnding } from '../../http/endings.js';
import { httpIdentity } from '../../http/identity.js';
import type { HttpPolicy } from '../../http/options.js';
import { passesOnInProgress } from '../../http/problems.js';
import { lambdaInvocation } from '../lambda/invocation.js';
import type { RouteRequest } from './route-request.js';
import { type HeaderRecord, NOTES, RouteResponse, toStored } from './route-response.js';
import { refusalOf, replayOf, type StandIn } from './stand-in.js';
import { type ErrorStatus, statusOfError } from './thrown.js';

/** How long a route may go on without answering after its caller has gone. It is Lambda's longest timeout. */
const UNANSWERED_MS = 15 * 60_000;

export const noResponse = (): Error =>
  Object.assign(new Error('The route gave no whole response.'), { code: 'no-response' });

/** One request to a protected route. */
export class Exchange implements Adapter<unknown, unknown> {
  private attempt?: Attempt;
  /** What the caller is to get. After a throw, it is the error handler's work. */
  response?: RouteResponse;
  /** The route's own error is on its way to the caller, so `protect` does not throw it a second time. */
  errorIsAnswered = false;
  private errorStatus?: ErrorStatus;
  /** Code that is not watched may have made a 4xx from a throw, or from a success. */
  mayHideThrow = false;
  /** What the handler answered. A refusal by middleware, a hook or an interceptor then comes after the work. */
  ownStatus?: number;
  /** `withdrawn`: a time-out answered before the route began. `abandoned`: it has been given up on, and may still run. */
  cutShort?: 'withdrawn' | 'abandoned';
  /** What is to be stored is the response as it leaves the app, which `storeLate` will bring. */
  storesLeaving = false;
  /** Names the variables that the route has set, where earlier middleware may shape a replay by them. */
  changedVariables?: () => string[];
  private variables?: string[];
  /** For a route that returned its `commit`. The core's own error would tell it to do just that. */
  commitError?: Error;
  /** The latest write of the record, which the next must wait for. */
  private writing: Promise<unknown> = Promise.resolve();
  /** Set while the record has no body, and says whether retries are still waiting for one. */
  private lacksBody?: 'for now' | 'for good';
  private stopWaiting?: () => void;

  constructor(
    readonly policy: HttpPolicy,
    private readonly request: RouteRequest,
  ) {}

  /** Gives a `StandIn` or what `route` returned, and throws what it threw. `input` is the framework's own object. */
  protect(input: object, route: (run: Run) => Promise<unknown>): Promise<unknown> {
    const outer = running().getStore();
    if (outer instanceof Attempt && outer.call.input === input && outer.call.key) {
      outer.run.notExecuted();
      throw misconfigured('This request is protected twice, and would wait for its own claim. Protect a route once.');
    }
    let routeThrew = false;
    const answer = execute(this.policy, this, input, lambdaInvocation(this.request.context), (run, attempt) => {
      this.attempt = attempt;
      return route(run).catch((error) => {
        routeThrew = true;
        throw error;
      });
    });
    this.writing = answer.catch(() => {}).then(() => this.limitWait());
    return answer.catch((error) => (routeThrew && this.errorIsAnswered ? undefined : Promise.reject(error)));
  }

  withdraw(): void {
    this.cutShort = 'withdrawn';
  }

  /** Call it before the app's error handler has the error, since that may give it a status. */
  noteThrow(error: unknown): void {
    this.errorStatus ??= statusOfError(error);
  }

  /** Gives the error for a route that returned a `commit` to its framework, which would take it for a body. */
  returnedCommit(): Error {
    this.commitError = misconfigured(
      'A route of this framework cannot return `commit` or `transaction`, so nothing in it was written. ' +
        "Return it from a step, as in `await run.step('save', () => commit(result, writes))`.",
    );
    return this.commitError;
  }

  /** Settles as `work` does, but rejects if that takes very long after the caller has left. */
  awaitRoute<Result>(callerLeft: AbortSignal, work: Promise<Result>): Promise<Result> {
    let cancel: (() => void) | undefined;
    return new Promise((resolve, reject) => {
      const abandon = (): void => {
        this.cutShort = 'abandoned';
        reject(noResponse());
      };
      const onAbort = (): void => {
        cancel = this.policy.clock.after(UNANSWERED_MS, abandon, true);
      };
      if (callerLeft.aborted) onAbort();
      else callerLeft.addEventListener('abort', onAbort);
      work.then(resolve, reject).finally(() => {
        callerLeft.removeEventListener('abort', onAbort);
        cancel?.();
      });
    });
  }

  /** For a body that was not known when the ending was stored. Without `bytes`, retries stop waiting for it. */
  async storeLate(bytes: Buffer | undefined): Promise<void> {
    this.writing = this.writing.then(() => {
      const { attempt, response, lacksBody } = this;
      this.stopWaiting?.();
      if (!attempt || !response || !lacksBody || (!bytes && lacksBody === 'for good')) return;
      return amendResult(attempt, this.stored(new RouteResponse(response.status, response.headers, bytes)));
    });
    await this.writing;
  }

  identify(): Identity {
    return httpIdentity(this.policy, this.request, this.request.inUrl);
  }

  classify(outcome: Outcome): Ending {
    const { policy, response, cutShort } = this;
    if (cutShort) return { kind: cutShort, cause: 'no-response' };
    // A verdict's result comes here too.
    if (!response || (outcome.kind === 'returned' && outcome.result !== response)) return httpEnding(policy, outcome);
    // Stored, a nested call's 409 would tell every retry to try again.
    if (passesOnInProgress(response)) return { kind: 'unknown', cause: '409' };
    const ending =
      outcome.kind === 'threw'
        ? this.endingOfThrow(this.errorStatus ?? statusOfError(outcome.error), response)
        : endingOfStatus(policy, response.status, this.mayHideThrow);
    const own = this.ownStatus ? endingOfStatus(policy, this.ownStatus) : ending;
    // Only a failure counts, since Nest sets the 307 of a `@Redirect` after the handler has returned.
    const refusedAfterWork = ending.failed && freesKey(ending) && !freesKey(own);
    const kind = refusedAfterWork ? (policy.webhook ? 'unknown' : own.kind) : ending.kind;
    this.variables = this.changedVariables?.();
    const follows = this.storesLeaving || (response.body === undefined && policy.waitMs > 0);
    if (follows) this.lacksBody = 'for now';
    return { ...ending, kind, value: follows ? RESULT_FOLLOWS : this.stored(response) };
  }

  replay(stored: unknown): StandIn {
    return replayOf(stored, this.request);
  }

  readonly refuse = refusalOf;

  /** `response` is what the app's error handler has made of the error. */
  private endingOfThrow({ deliberate, remedy }: ErrorStatus, { status }: RouteResponse): Ending {
    if (deliberate !== undefined) return endingOfStatus(this.policy, deliberate, this.mayHideThrow);
    // An error with a status of its own, or one after a downstream key or a step, may be a provider's after a charge.
    const translated = !remedy && !this.attempt?.reachedOut && status >= 400 && status < 500;
    return translated ? endingOfStatus(this.policy, status, true) : { kind: 'unknown', remedy };
  }

  /** Gives up on a body that is still streaming, in time for a waiting retry to be told so. */
  private limitWait(): void {
    if (!this.attempt?.recorded?.resultDueAtMs || this.response?.body !== undefined) return;
    this.stopWaiting = this.policy.clock.after(this.policy.waitMs * 0.8, () => void this.storeLate(undefined), true);
  }

  private stored(response: RouteResponse): unknown {
    const notes: HeaderRecord = {};
    if (this.storesLeaving) notes[NOTES.leftApp] = 'true';
    if (this.variables?.length) notes[NOTES.variables] = this.variables.map(encodeURIComponent).join();
    this.lacksBody = response.body === undefined ? 'for good' : undefined;
    return toStored(response, this.request.header('accept-encoding').join(), notes);
  }
}
