import { Fault, type TransportCategory } from './fault.js';

/** What to do about each way in which a valid call can fail. */
const ADVICE = {
  'outcome-unknown': 'may have been applied. Check before sending it again.',
  'deadline-exceeded': 'ran out of time. Raise deadlineMs, or call earlier.',
  timeout: 'timed out. Try later, or raise that limit.',
  network: 'failed in transport. Check the address and the cause.',
  'redirect-refused': "cannot follow a redirect. Call the final URL, or pass redirect: 'manual'.",
  'circuit-open': 'was not sent: recent calls to this origin failed. Try later.',
  'queue-full': 'was not sent: too many calls are waiting. Slow down, or raise maxQueued.',
};

export type FetchErrorCode = keyof typeof ADVICE | 'invalid-request' | 'invalid-option';

/** Why a failure that might pass was not tried again. */
export type StopReason = 'max-attempts' | 'deadline' | 'retry-after-too-long' | 'circuit-open' | 'retry-budget';

type Details = Partial<Omit<FetchError, 'name' | 'message' | 'stack' | 'code'>>;

export class FetchError extends Error {
  override readonly name = 'FetchError';
  declare readonly code: FetchErrorCode;
  declare readonly category?: TransportCategory;
  /** The status of the last attempt, if it got one. */
  declare readonly status?: number;
  declare readonly requestId?: string;
  declare readonly attempts: number;
  /** False only when no attempt of this call can have reached the server. */
  declare readonly sent: boolean;
  /** With `outcome-unknown`: the key to store and send again, if the call had one. */
  declare readonly idempotencyKey?: string;
  declare readonly stopReason?: StopReason;

  constructor(code: FetchErrorCode, message: string, { cause, ...details }: Details = {}) {
    super(`${message} See docs/client.md#errors in oncekey.`, { cause });
    Object.assign(this, { code, attempts: 0, sent: true }, details);
  }
}

/** Recognises an error without `instanceof`, so it also works when two copies of the package are loaded. */
export function isFetchError(error: unknown, code?: FetchErrorCode): error is FetchError {
  const found = Object(error);
  return found.name === 'FetchError' && 'attempts' in found && (!code || found.code === code);
}

export const invalidRequest = (message: string): Error => new FetchError('invalid-request', message, { sent: false });

/** How far a call has got. */
export interface Progress {
  attempts: number;
  sent: boolean;
  /** Whether a write may have been applied. `redirected` means that the page with its result has yet to be read. */
  doubt?: 'open' | 'redirected';
  last?: Response | Fault;
  stopReason?: StopReason;
}

type Subject = { method: string; url: URL; key: string | undefined };

/** Why the client itself declined to continue a call. */
export class Declined {
  constructor(readonly code: 'redirect-refused' | 'circuit-open' | 'queue-full') {}
}

const REQUEST_ID_HEADERS = ['x-request-id', 'request-id', 'x-amzn-requestid', 'apigw-requestid'];

export function summarize(last: Progress['last']): Details {
  if (!last || last instanceof Fault) return { category: last?.category };
  const name = REQUEST_ID_HEADERS.find((header) => last.headers.has(header));
  return { status: last.status, requestId: name && last.headers.get(name)?.slice(0, 128) };
}

/** Webhook and bot APIs keep their token in the path, so long segments and path parameters are left out. */
export function endpointOf({ origin, pathname }: URL): string {
  return origin + pathname.replace(/;[^/]*/g, '').replace(/[^/]{20,}/g, '*');
}

/** What a call rejects with. Doubt outranks every reason, since any other error reads as "nothing happened". */
export function toError(reason: unknown, request: Subject, { doubt, last, ...progress }: Progress): unknown {
  const fault = reason instanceof Fault ? reason : undefined;
  const ours = fault ?? (reason instanceof Declined ? reason : undefined);
  const cause = ours ? fault?.cause : reason;
  // As with fetch, cancelling rejects with the signal's reason. An error from a hook is the caller's own too.
  if (!doubt && (!ours || fault?.category === 'cancelled')) {
    // An error from a hook's own call, or from a spent body, knows nothing of the attempts that this call has made.
    return progress.sent && isFetchError(cause) ? Object.assign(cause, { sent: true }) : cause;
  }

  const code = doubt || !ours ? 'outcome-unknown' : ours.code;
  const idempotencyKey = doubt && request.key;
  const advice = idempotencyKey ? 'may have been applied. Store idempotencyKey, to resend or reconcile.' : ADVICE[code];
  const summary = { ...summarize(last), category: fault?.category };
  const detail = summary.category ?? summary.status;
  const message = `${request.method} ${endpointOf(request.url)}${detail ? ` (${detail})` : ''} ${advice}`;
  return new FetchError(code, message, { cause, ...summary, ...progress, idempotencyKey });
}
