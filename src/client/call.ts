import { Deadline } from './deadline.js';
import { Declined, endpointOf, isFetchError, type Progress, summarize, toError } from './errors.js';
import type { ClientEvent } from './events.js';
import { Fault } from './fault.js';
import { hashKey } from './key.js';
import type { Origin } from './origin.js';
import type { Snapshot } from './request.js';
import { discard } from './response.js';
import { sender } from './sender.js';
import type { Settings } from './settings.js';
import { planWait, type Wait } from './wait.js';

/** One call, from its place in the queue to its last attempt. */
export async function call(request: Snapshot, settings: Settings, origin: Origin): Promise<Response> {
  const { method, url, key, signal } = request;
  const { onEvent, operation = method, dependency = url.host, maxAttempts, sleep } = settings;
  const deadline = new Deadline(settings, signal);
  const progress: Progress = { attempts: 0, sent: false };
  const send = sender(request, settings, deadline, progress);
  const keyHash = onEvent && key ? await hashKey(key) : undefined;
  let entered = false;

  const report = (since: number, fields: Partial<ClientEvent>): void => {
    const { deadlineMs, attemptTimeoutMs, connectTimeoutMs, readTimeoutMs } = settings;
    const limits = { deadlineMs, attemptTimeoutMs, connectTimeoutMs, readTimeoutMs };
    const subject = { operation, dependency, method, endpoint: endpointOf(url), keyHash, maxAttempts, limits };
    const times = { remainingMs: Math.floor(deadline.remainingMs), durationMs: Math.round(deadline.now() - since) };
    const event = { ...subject, ...times, ...summarize(progress.last), attempt: progress.attempts, ...fields };
    // A broken listener, synchronous or not, must not turn a charge that succeeded into an error.
    (async () => onEvent?.(event as ClientEvent))().catch(() => {});
  };

  /** Returns the wait before the next attempt, or notes why there will be none. */
  const planRetry = (response: Response | undefined): Wait | undefined => {
    const plan = planWait(progress.attempts, deadline.remainingMs, settings, response?.headers);
    progress.stopReason = typeof plan === 'string' ? plan : origin.takeRetry();
    return progress.stopReason ? undefined : (plan as Wait);
  };

  try {
    deadline.check();
    if (origin.refusing) throw new Declined('circuit-open');
    entered = await origin.enter(deadline);
    if (!entered) throw new Declined('queue-full');
    if (!origin.admit()) throw new Declined('circuit-open');

    for (let attempt = 1; ; attempt++) {
      const startedAt = deadline.now();
      const { ending, retry, outage } = await send(attempt).catch((reason) => {
        if (progress.attempts === attempt) report(startedAt, { type: 'attempt' });
        throw reason;
      });
      const response = ending instanceof Fault ? undefined : ending;
      if (response && !outage) origin.answered();
      const wait = retry ? planRetry(response) : undefined;
      report(startedAt, { type: 'attempt', ...wait });

      if (wait) {
        discard(response);
        await (sleep ? deadline.bound(sleep(wait.delayMs, signal)) : deadline.sleep(wait.delayMs));
        continue;
      }
      if (outage) origin.callFailed();
      else if (response && !retry) origin.refund(attempt - 1);
      if (!response || progress.doubt) {
        discard(response);
        // A response that leaves a write in doubt has no cause to give.
        throw response ? undefined : ending;
      }
      const { stopReason } = progress;
      const success = attempt > 1 ? 'recovered' : 'first-try-success';
      const outcome = response.status < 400 ? success : stopReason ? 'exhausted' : 'permanent-failure';
      report(deadline.startedAt, { type: 'result', outcome, stopReason });
      return response;
    }
  } catch (reason) {
    const { stopReason, doubt } = progress;
    const error = toError(reason, request, progress);
    const category = reason instanceof Fault ? reason.category : undefined;
    const code = isFetchError(error) ? error.code : undefined;
    const spent = stopReason || code === 'deadline-exceeded' || code === 'circuit-open' || code === 'queue-full';
    const failure = category === 'cancelled' ? category : spent ? 'exhausted' : 'permanent-failure';
    const outcome = doubt ? 'outcome-unknown' : failure;
    report(deadline.startedAt, { type: 'result', outcome, stopReason, code, category });
    throw error;
  } finally {
    if (entered) origin.leave();
  }
}
