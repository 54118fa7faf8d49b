import { asBuffer, compareText } from '../encoding/bytes.js';
import { fingerprintOf, fingerprintOfPayload } from '../encoding/fingerprint.js';
import type { Field, HttpRequest } from './request.js';

/** A form with more fields than this is compared as bytes. */
const MAX_FIELDS = 10_000;

export const latin1 = (text: string): string => Buffer.from(text).toString('latin1');

const [PERCENT, PLUS, SPACE] = [0x25, 0x2b, 0x20];
const hexDigit = (character = ''): number => Number.parseInt(character, 16);

/** `URLSearchParams` would turn every byte that is not UTF-8 into the same replacement character. */
export function unescapeField(text: string): string {
  const bytes = Buffer.allocUnsafe(text.length);
  let length = 0;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    const escaped = code === PERCENT ? hexDigit(text[at + 1]) * 16 + hexDigit(text[at + 2]) : Number.NaN;
    if (escaped >= 0) at += 2;
    bytes[length++] = escaped >= 0 ? escaped : code === PLUS ? SPACE : code;
  }
  return bytes.toString('latin1', 0, length);
}

/** The sort is stable, so fields with the same name keep their order. */
const byName = (fields: Field[]): Field[] => fields.sort(([a], [b]) => compareText(a, b));

function formFields(text: string): Field[] | undefined {
  const pairs = text.split('&', MAX_FIELDS + 1);
  if (pairs.length > MAX_FIELDS) return undefined;
  return byName(
    pairs.filter(Boolean).map((pair) => {
      const at = pair.includes('=') ? pair.indexOf('=') : pair.length;
      return [unescapeField(pair.slice(0, at)), unescapeField(pair.slice(at + 1))];
    }),
  );
}

/** Each value is a whole part, with its headers. */
export function multipartFields(text: string, contentType: string): Field[] | undefined {
  const boundary = /;\s*boundary=(?:"([^"]+)"|([^;\s]+))/i.exec(contentType);
  if (!boundary) return undefined;
  const [preamble, ...parts] = `\r\n${text}`.split(`\r\n--${boundary[1] ?? boundary[2]}`, MAX_FIELDS + 3);
  // Anything outside the parts may mean something to some parser.
  if (preamble?.trim() || parts.length > MAX_FIELDS + 1 || parts.pop()?.trimEnd() !== '--') return undefined;
  return byName(
    parts.map((part) => {
      const headers = part.slice(0, Math.max(0, part.indexOf('\r\n\r\n')));
      const name = /;\s?name=(?:"([^"]*)"|([^;\s]+))/i.exec(headers);
      return [name?.[1] ?? name?.[2] ?? '', Buffer.from(part, 'latin1')];
    }),
  );
}

function queryOf(request: HttpRequest): unknown {
  const query = request.query();
  return typeof query === 'string' ? (formFields(latin1(query)) ?? query) : byName(query);
}

function bodyFingerprint(request: HttpRequest): string {
  const body = request.body();
  if ('parsed' in body) return fingerprintOf(body.parsed);
  if (body.bytes.length === 0) return '';

  const bytes = asBuffer(body.bytes);
  const contentType = request.header('content-type').at(-1) ?? '';
  const mediaType = contentType.split(';', 1)[0]?.trim().toLowerCase() ?? '';
  if (mediaType === '' || /[/+]json$/.test(mediaType)) return fingerprintOfPayload(bytes);

  let fields: Field[] | undefined;
  if (mediaType === 'application/x-www-form-urlencoded') {
    // curl gives JSON this type unless told otherwise. Read as a form, "1+1" and "1 1" would be one request.
    if (/^\s*[{[]/.test(bytes.toString('latin1', 0, 64))) return fingerprintOfPayload(bytes);
    fields = formFields(bytes.toString('latin1'));
  } else if (mediaType === 'multipart/form-data') fields = multipartFields(bytes.toString('latin1'), contentType);
  return fields ? `&${fingerprintOf(fields)}` : fingerprintOf(bytes);
}

export function requestFingerprint(request: HttpRequest): string {
  return fingerprintOf([request.method, request.path, queryOf(request), bodyFingerprint(request)]);
}

export function routeFingerprint({ method, path }: HttpRequest): string {
  return fingerprintOf([method, path]);
}
