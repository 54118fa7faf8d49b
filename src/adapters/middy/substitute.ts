// Gets a replay or a refusal out through Middy, whose `after` hooks run only when the handler does.
import { markReplayed, replayedError } from '../../http/replays.js';
import { type HttpResponse, isResponse, withHeadersFrom } from '../../http/response.js';
import type { GatewayAdapter } from '../lambda/gateway.js';
import { type FinalResponse, readFinal, withChainHeaders } from './final-response.js';
import { intercept, type MiddyRequest, snapshot, whenReturned } from './request.js';

/** What `execute` gives in place of the handler's result. */
export class Substitute {
  /** Set for the replay of a response that was stored as it left the whole chain. */
  final?: FinalResponse;
  /** A replay that no hook has worked on, such as the result that an `onUnknown` function gave. */
  raw = false;
  /** Set for a replay of an error that was thrown on purpose. */
  error?: Error;

  /** `value` is a response, or for an event that is not HTTP, any value. */
  constructor(readonly value: unknown) {}

  static ofStoredResponse(stored: unknown, { request, multiValue }: GatewayAdapter): Substitute {
    const final = readFinal(stored, request);
    const replay = new Substitute(markReplayed(stored, multiValue));
    return Object.assign(replay, { final, raw: !final, error: replayedError(stored) });
  }

  /** The response to send, with the headers that hooks have put on `fromChain`. Throws if the first call threw. */
  response(fromChain?: unknown): HttpResponse {
    if (this.error) throw this.error;
    const value = this.value as HttpResponse;
    return this.final ? this.final.restore(value, fromChain) : withChainHeaders(value, fromChain);
  }
}

/** Thrown to make Middy run the `onError` hooks, where the CORS middleware and its like work on a response. */
export function carrier(): Error {
  const error = new Error('Not a fault: oncekey answered this request without running the handler.');
  return Object.assign(error, { name: 'IdempotencyAnswer' });
}

/** The remaining hooks work on a draft. Middy returns the substitute, with the headers that they gave the draft. */
export function sendThroughHooks(request: MiddyRequest, substitute: Substitute): void {
  const { statusCode } = substitute.value as HttpResponse;
  const draft = snapshot(substitute.value) as HttpResponse;
  // A raw replay keeps the draft's body too, as it may need serializing. But if the status has changed, an error
  // handler has replaced that body.
  const { then } = whenReturned(async () =>
    substitute.raw && draft.statusCode === statusCode ? { ...draft } : substitute.response(draft),
  );
  Object.defineProperty(draft, 'then', { value: then });
  function set(next: unknown): HttpResponse {
    if (next === draft || !isResponse(next)) return draft;
    return Object.assign(draft, withHeadersFrom(next.statusCode === statusCode ? { ...draft, ...next } : draft, next));
  }
  intercept(request, 'response', { set }, draft);
}

/** Marks whatever response an error handler makes of a replayed error, in place, since it goes on editing that. */
export function markResponses(request: MiddyRequest, multiValue?: boolean): void {
  const mark = (response: unknown): unknown =>
    isResponse(response) && !Object.isFrozen(response)
      ? Object.assign(response, markReplayed(response, multiValue))
      : response;
  intercept(request, 'response', { set: mark }, mark(request.response));
}
