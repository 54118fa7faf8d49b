// A response as it left the whole chain, stored without what belongs to one request: its CORS headers and its encoding.
import { Unstorable } from '../../core/adapter.js';
import { fingerprintOf } from '../../encoding/fingerprint.js';
import { unlessItThrows } from '../../errors.js';
import { acceptsEncoding, decoded, encoded } from '../../http/encodings.js';
import { FINAL } from '../../http/replays.js';
import type { HttpRequest } from '../../http/request.js';
import {
  asResponse,
  bodyBytes,
  type HeaderMaps,
  type HttpResponse,
  headerOf,
  isResponse,
  pickHeaders,
  withHeadersFrom,
  withoutCookies,
  withoutHeaders,
} from '../../http/response.js';

/** What was taken out. It is stored as JSON in the header `FINAL`. */
interface TakenOut {
  readonly origin: string;
  readonly cors: HeaderMaps;
  readonly encoding?: HeaderMaps;
}

const isCors = (name: string): boolean => /^(access-control-.*|vary)$/.test(name);
const codingOf = (maps?: HeaderMaps): string => headerOf(maps, 'content-encoding').join();

function originOf(request: HttpRequest): string {
  const [origin] = request.header('origin');
  return origin ? fingerprintOf(origin).slice(0, 16) : '';
}

/** `own` is the handler's response. Headers that it set itself do not depend on the chain, so they stay. */
export function toStored(result: unknown, own: unknown, request: HttpRequest): unknown {
  const final = unlessItThrows(() => withoutCookies(asResponse(result)) as HttpResponse);
  if (!final) return new Unstorable('The response that left the Middy chain cannot be written as JSON.');
  const handlers = isResponse(own) ? own : undefined;
  const fromChain = (name: string): boolean => headerOf(final, name).join() !== headerOf(handlers, name).join();
  const isTakenOut = (name: string): boolean => isCors(name) && fromChain(name);
  let stored = withoutHeaders(final, isTakenOut);

  let encoding: HeaderMaps | undefined;
  // A serializer that runs after the encoder puts the encoded body in quotes. It is then stored as it is.
  if (codingOf(final) && fromChain('content-encoding') && !String(final.body).startsWith('"')) {
    const bytes = typeof final.body === 'string' && decoded(bodyBytes(final), codingOf(final));
    if (!bytes) return new Unstorable('A middleware encoded the response in a way that cannot be undone.');
    const isText = process.getBuiltinModule('node:buffer').isUtf8(bytes);
    stored = withoutHeaders(stored, (name) => name === 'content-encoding' || name === 'content-length');
    Object.assign(stored, { body: bytes.toString(isText ? 'utf8' : 'base64'), isBase64Encoded: !isText });
    encoding = pickHeaders(final, (name) => name === 'content-encoding');
  }
  const takenOut: TakenOut = { origin: originOf(request), cors: pickHeaders(final, isTakenOut), encoding };
  return withHeadersFrom(stored, { headers: { [FINAL]: JSON.stringify(takenOut) } });
}

/** Adds the headers of `fromChain` that `response` lacks, except those that describe another body. */
export function withChainHeaders(response: HttpResponse, fromChain: unknown): HttpResponse {
  const isWanted = (name: string): boolean =>
    !/^(content-(type|encoding|length)|etag)$/.test(name) && headerOf(response, name).length === 0;
  return withHeadersFrom(response, pickHeaders(Object(fromChain), isWanted));
}

export interface FinalResponse {
  /** Whether the stored CORS headers were made for this request's origin. */
  readonly fitsOrigin: boolean;
  /** `replay` with this request's encoding, and with the CORS headers of `fromChain` unless the stored ones fit. */
  restore(replay: HttpResponse, fromChain?: unknown): HttpResponse;
}

/** Gives `undefined` for a response that was stored before the chain had worked on it. */
export function readFinal(stored: unknown, request: HttpRequest): FinalResponse | undefined {
  const [note] = isResponse(stored) ? headerOf(stored, FINAL) : [];
  if (note === undefined) return undefined;
  const { origin, cors, encoding }: TakenOut = JSON.parse(note);
  const fitsOrigin = origin === originOf(request);
  return {
    fitsOrigin,
    restore(replay, fromChain) {
      const response = withHeadersFrom(replay, fitsOrigin ? cors : pickHeaders(Object(fromChain), isCors));
      const isAccepted = encoding && acceptsEncoding(request.header('accept-encoding').join(), codingOf(encoding));
      const bytes = isAccepted && encoded(bodyBytes(response), codingOf(encoding));
      if (!bytes) return response;
      return { ...withHeadersFrom(response, encoding), body: bytes.toString('base64'), isBase64Encoded: true };
    },
  };
}
