import { base64 } from '../encoding/bytes.js';
import { headerValues } from './request.js';

type Headers = Record<string, unknown>;

/** `Buffer<ArrayBuffer>`, which TypeScript before 5.7 cannot spell. */
export type Bytes = ReturnType<typeof Buffer.alloc>;

/** A response as it is stored. It has the shape that AWS's gateways take. */
export interface HttpResponse {
  statusCode: number | string;
  headers?: Headers;
  multiValueHeaders?: Headers;
  cookies?: unknown;
  body?: unknown;
  isBase64Encoded?: boolean;
  /** The handler threw an error with these members, instead of returning. */
  oncekeyThrown?: { message: string; expose?: boolean };
}

export type HeaderMaps = Pick<HttpResponse, 'headers' | 'multiValueHeaders'>;

export function isResponse(result: unknown): result is HttpResponse {
  return (result as HttpResponse | null | undefined)?.statusCode !== undefined;
}

/** Every value of a header, from both maps. `name` is in lower case. */
export function headerOf(response: HeaderMaps | undefined, name: string): string[] {
  return headerValues(name, response?.multiValueHeaders, response?.headers);
}

const MAPS = ['headers', 'multiValueHeaders'] as const;

/** Gets a header's name in lower case. */
type NameTest = (name: string) => boolean;

/** Leaves out a map that has none of them. */
export function pickHeaders(response: HeaderMaps, isWanted: NameTest): HeaderMaps {
  const picked: HeaderMaps = {};
  for (const map of MAPS) {
    const entries = Object.entries(response[map] ?? {}).filter(([name]) => isWanted(name.toLowerCase()));
    if (entries.length > 0) picked[map] = Object.fromEntries(entries);
  }
  return picked;
}

export function withoutHeaders(response: HttpResponse, isDropped: NameTest): HttpResponse {
  const kept = { ...response };
  const others = pickHeaders(response, (name) => !isDropped(name));
  for (const map of MAPS) if (kept[map]) kept[map] = others[map] ?? {};
  return kept;
}

export function withHeadersFrom(response: HttpResponse, added: HeaderMaps): HttpResponse {
  const merged = { ...response };
  for (const map of MAPS) if (added[map]) merged[map] = { ...merged[map], ...added[map] };
  return merged;
}

/** Replaces headers. In its multi-value mode, ALB reads only `multiValueHeaders`. */
export function withHeaders(response: HttpResponse, added: Record<string, string>, multiValue = false): HttpResponse {
  const names = Object.keys(added).map((name) => name.toLowerCase());
  const kept = withoutHeaders(response, (name) => names.includes(name));
  const map = multiValue ? 'multiValueHeaders' : 'headers';
  const headers = kept[map] ?? {};
  for (const name in added) headers[name] = multiValue ? [added[name]] : added[name];
  kept[map] = headers;
  return kept;
}

/** A cookie may be a session, and whoever reads the table or resends the key must not get it. */
export function withoutCookies(result: unknown): unknown {
  if (!isResponse(result)) return result;
  const kept = withoutHeaders(result, (name) => name === 'set-cookie');
  for (const name of Object.keys(kept) as (keyof HttpResponse)[]) {
    // The gateway never sees undefined members, and without them the result is plain JSON.
    if (name === 'cookies' || kept[name] === undefined) delete kept[name];
  }
  return kept;
}

/** What HTTP APIs and function URLs make of a bare value, spelt out so that it can carry a header. */
export function asResponse(result: unknown, multiValue = false): HttpResponse {
  if (isResponse(result)) return result;
  const body = typeof result === 'string' ? result : JSON.stringify(result ?? null);
  return withHeaders({ statusCode: 200, body }, { 'Content-Type': 'application/json' }, multiValue);
}

/** Gives the body as the text that a gateway takes: bytes as base64, and any other value as JSON. */
export function withTextBody(response: HttpResponse): HttpResponse {
  const { body } = response;
  if (typeof (body ?? '') === 'string') return response;
  if (body instanceof Uint8Array) {
    return { ...response, body: base64(body), isBase64Encoded: true };
  }
  const json = { ...response, body: JSON.stringify(body), ...(response.isBase64Encoded && { isBase64Encoded: false }) };
  if (headerOf(json, 'content-type').length > 0) return json;
  return withHeaders(json, { 'Content-Type': 'application/json' }, Boolean(json.multiValueHeaders));
}

/** For a response whose body is text or absent. */
export function bodyBytes({ body, isBase64Encoded }: HttpResponse): Bytes {
  return Buffer.from((body ?? '') as string, isBase64Encoded ? 'base64' : 'utf8');
}
