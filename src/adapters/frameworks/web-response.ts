// Reads a Web `Response` for the store, and makes the one that the caller gets.
import { type Clock, systemClock } from '../../core/clock.js';
import { hasNoBody, isPrematureClose, type StoreLate } from './recording.js';
import { type HeaderRecord, headerRecord, ownHeaders, RouteResponse } from './route-response.js';
import type { StandIn } from './stand-in.js';
import { WebBody } from './web-body.js';

const EMPTY = Buffer.alloc(0);

/** What reading a response needs to know of its request. */
export interface Reading {
  readonly clock: Clock;
  /** Aborts when the caller leaves. */
  readonly signal: AbortSignal;
  readonly storeLate: StoreLate;
  /** The headers that are not the route's own. */
  readonly before?: HeaderRecord;
  /** Default: whether the body is a byte stream. */
  readonly onePiece?: boolean;
}

interface Captured {
  readonly response: RouteResponse;
  /** Takes the place of the original, whose body has been read. */
  readonly outgoing: Response;
  /** Absent unless the body is whole already. */
  readonly bytes?: Buffer;
  /** The body has failed, and `outgoing` will fail at the same place. */
  readonly failure?: { error: unknown };
}

/** Servers replace the global class with their own, so `instanceof` would miss the other kind. */
export function isWebResponse(value: unknown): value is Response {
  const { status, headers } = Object(value) as Partial<Response>;
  return typeof status === 'number' && typeof headers?.get === 'function' && 'bodyUsed' in (value as object);
}

/** A `Response` refuses any body with these statuses, even an empty one, and servers give an empty one a type. */
export const bodyOf = ({ status, body }: StandIn['plain']): Uint8Array<ArrayBuffer> | null =>
  hasNoBody(status) || body.length === 0 ? null : body;

/** A body that was made from text, bytes or a file, or by `fetch`, is a byte stream. Only those take this reader. */
export function isOnePiece({ body }: Response): boolean {
  try {
    body?.getReader({ mode: 'byob' }).releaseLock();
    return true;
  } catch {
    return false;
  }
}

/** Reads the body until it ends, or is too large or too slow to keep from the caller. */
export async function capture(original: Response, reading: Reading): Promise<Captured> {
  const { clock, signal, storeLate, before = {}, onePiece = isOnePiece(original) } = reading;
  const { status, statusText } = original;
  const headers = new Headers(original.headers);
  // `fetch` has decoded the body that these describe.
  if (original.url && headers.has('content-encoding')) {
    headers.delete('content-encoding');
    headers.delete('content-length');
  }
  const own = ownHeaders(headerRecord(headers), before);
  if (!original.body) return { response: new RouteResponse(status, own, EMPTY), outgoing: original, bytes: EMPTY };

  const body = new WebBody(original.body, (recording, ended) =>
    recording.whole(status, (name) => headers.get(name), { ended, callerLeft: signal.aborted, onePiece }),
  );
  await body.readStart(clock, headers.get('content-type'));
  const { whole: bytes, failure } = body;
  // A server adds `Content-Length` to bytes, and the two headers together are not valid HTTP.
  const sent = body.ended && bytes && !headers.has('transfer-encoding') ? bytes : body.resume(storeLate);
  return {
    response: new RouteResponse(status, own, bytes),
    outgoing: new Response(sent, { status, statusText, headers }),
    bytes,
    failure: signal.aborted && isPrematureClose(failure?.error) ? undefined : failure,
  };
}

/** For a response that goes only to the store. */
export async function storableResponse(original: Response): Promise<RouteResponse> {
  const reading = { clock: systemClock, signal: new AbortController().signal, storeLate: async () => {} };
  const { response, outgoing, failure } = await capture(original, reading);
  outgoing.body?.cancel().catch(() => {});
  if (failure) throw failure.error;
  return response;
}
