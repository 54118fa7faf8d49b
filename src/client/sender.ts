import type { Deadline } from './deadline.js';
import { Declined, type FetchError, type Progress, toError } from './errors.js';
import { exchange } from './exchange.js';
import { Fault } from './fault.js';
import { isReplay, judge, peekProblem } from './judge.js';
import { KEY_HEADER } from './key.js';
import { isRedirect, keepsRequest, nextHop } from './redirect.js';
import type { Hop, Snapshot } from './request.js';
import { discard, override, split } from './response.js';
import type { Settings } from './settings.js';

const MAX_REDIRECTS = 20;
const IDEMPOTENT_METHODS = ['GET', 'HEAD', 'OPTIONS', 'PUT', 'DELETE'];

interface Attempt {
  readonly ending: Response | Fault;
  readonly retry: boolean;
  readonly outage: boolean;
}

type Send = (attempt: number) => Promise<Attempt>;

/** Whether a request may have an effect that its caller must not lose track of. */
function isWrite({ method }: Hop, { idempotent }: Settings): boolean {
  return !IDEMPOTENT_METHODS.includes(method) || (idempotent === false && method !== 'GET' && method !== 'HEAD');
}

/** Returns the function that makes each attempt of one call, and notes in `progress` what it may have done. */
export function sender(request: Snapshot, settings: Settings, deadline: Deadline, progress: Progress): Send {
  const { beforeAttempt, shouldRetry, attemptTimeoutMs, readTimeoutMs } = settings;
  /** Retries resume here, so a write that was answered with a redirect is not sent again. */
  let hop: Hop = request;
  let redirects = 0;

  async function prepare(attempt: number, endsAt = deadline.endsAt): Promise<RequestInit> {
    const { url, method } = hop;
    deadline.check();
    const body = await deadline.bound(hop.body.take());
    const headers = new Headers(hop.headers);
    if (!hop.foreign) {
      const leftMs = Math.max(0, Math.min(attemptTimeoutMs, readTimeoutMs, endsAt - deadline.now()));
      if (settings.propagateDeadline) headers.set('request-timeout-ms', String(Math.floor(leftMs)));
      if (beforeAttempt) await deadline.bound(beforeAttempt({ url: url.href, method, headers, body, attempt }));
      // The hook may not change the key, since a retry under another would be a second charge.
      const key = hop.headers.get(KEY_HEADER);
      if (key !== null) headers.set(KEY_HEADER, key);
    }
    return { ...hop.init, method, headers, body, redirect: 'manual', ...(body && { duplex: 'half' }) };
  }

  /** Moves to the next hop, or returns false to hand the redirect back. */
  function follow(response: Response): boolean {
    const mode = request.init.redirect;
    if (mode === 'manual') return false;
    const refused = mode === 'error' || response.type === 'opaqueredirect' || redirects >= MAX_REDIRECTS;
    const next = refused ? undefined : nextHop(hop, response, settings.crossOriginRedirects);
    if (!next && !refused) return false;

    discard(response);
    const carriedOut = isWrite(hop, settings) && !keepsRequest(response.status);
    if (carriedOut && (!progress.doubt || isReplay(response))) progress.doubt = 'redirected';
    if (!next) throw new Declined('redirect-refused');
    hop = next;
    redirects++;
    return true;
  }

  /** Lets `shouldRetry` overrule the policy. It must be called only for a request that is safe to send again. */
  async function ask(result: Attempt): Promise<Attempt> {
    if (!shouldRetry) return result;
    const [ending, response] = result.ending instanceof Fault ? [result.ending] : split(result.ending);
    const error = response ? undefined : (toError(ending, request, progress) as FetchError);
    const failure = { url: hop.url.href, method: hop.method, attempt: progress.attempts, status: response?.status };
    try {
      const retry = await deadline.bound(shouldRetry({ ...failure, response, error }));
      return { ...result, ending, retry: retry ?? result.retry };
    } catch (reason) {
      if (!(ending instanceof Fault)) discard(ending);
      throw reason;
    } finally {
      discard(response);
    }
  }

  const bodyError = (fault: Fault): unknown =>
    toError(fault, request, { ...progress, sent: true, doubt: isWrite(request, settings) ? 'open' : undefined });

  /** Sends the current hop and follows its redirects, which share the attempt's end. */
  return async function send(attempt: number, endsAt?: number): Promise<Attempt> {
    const init = await prepare(attempt, endsAt);
    // Nothing is awaited between this check and the send.
    deadline.check();
    endsAt ??= Math.min(deadline.endsAt, deadline.now() + attemptTimeoutMs);
    const write = isWrite(hop, settings);
    const keyed = hop.headers.has(KEY_HEADER);
    const repeatable = keyed || (settings.idempotent ?? IDEMPOTENT_METHODS.includes(hop.method));
    const mayRetry = repeatable && hop.body.replayable && attempt < settings.maxAttempts;
    const ending = await exchange(hop.url, init, { settings, deadline, endsAt, repeatable, mayRetry, bodyError });
    const sent = !(ending instanceof Fault) || ending.mayHaveLeft;
    const safe = hop.body.replayable && (repeatable || !sent);
    progress.attempts = attempt;
    progress.last = ending;
    progress.sent ||= sent;

    if (ending instanceof Fault) {
      if (write && sent) progress.doubt = 'open';
      const result = { ending, retry: safe && ending.transient, outage: ending.transient };
      return safe && ending.category !== 'cancelled' && ending.category !== 'deadline' ? ask(result) : result;
    }
    if (isRedirect(ending) && follow(ending)) return send(attempt, endsAt);
    if (redirects > 0) override(ending, { redirected: true });

    // The body is waited for only where it can change the doubt or the retry.
    const { status } = ending;
    const telling = status === 500 ? write || mayRetry : status === 409 ? write || keyed : status === 503 && write;
    const [response, problem] = telling ? await peekProblem(ending) : [ending];
    const { evidence, transient, outage } = judge(response, keyed, settings.retryStatuses, problem);
    // A page that a redirect led to, such as a login form, says nothing of an attempt that was lost.
    if (evidence === 'settled' && (write || progress.doubt === 'redirected')) progress.doubt = undefined;
    else if (evidence === 'doubt' && write) progress.doubt = 'open';

    const result = { ending: response, retry: safe && transient, outage };
    return safe && status >= 400 && !isReplay(response) ? ask(result) : result;
  };
}
