// What a webhook's `webhook` option reads, whether the body is still in bytes or a parser has made an object of it.
import type { Key } from '../encoding/identity.js';
import { IdempotencyError, unlessItThrows } from '../errors.js';
import { multipartFields } from './fingerprint.js';
import type { HttpRequest } from './request.js';

/** One delivery of a webhook, with its body already decoded. */
export interface Delivery {
  /** The name's letter case makes no difference. */
  header(name: string): string | undefined;
  text(): string;
  // biome-ignore lint/suspicious/noExplicitAny: as `JSON.parse` gives, so that `json().id` compiles
  json(): any;
  /** The text fields of a URL-encoded or multipart form, whichever parser has run. */
  form(): URLSearchParams;
}

/** Reads the sender's id for the event. */
export type Webhook = (delivery: Delivery) => Key;

type TextField = [name: string, value: string];

/** As deep as the `qs` parser nests under Express. */
const MAX_DEPTH = 32;

/** Gives back the names that a parser has taken apart, such as `data[id]`. */
function fieldsIn(value: unknown, name: string, depth = 0): TextField[] {
  if (Object(value) !== value) return [[name, String(value)]];
  if (value instanceof Uint8Array || depth > MAX_DEPTH) return [];
  return Object.entries(value as object).flatMap(([member, item]) => {
    const isRepeat = Array.isArray(value) && Object(item) !== item;
    return fieldsIn(item, isRepeat ? name : name ? `${name}[${member}]` : member, depth + 1);
  });
}

function textParts(bytes: Uint8Array, contentType: string): TextField[] | undefined {
  return multipartFields(Buffer.from(bytes).toString('latin1'), contentType)?.flatMap(([name, part]): TextField[] => {
    const [head = ''] = String(part).split('\r\n\r\n', 1);
    if (/;\s*filename\*?=/i.test(head)) return [];
    return [[Buffer.from(name, 'latin1').toString(), String(part).slice(head.length + 4)]];
  });
}

export function deliveryOf(request: HttpRequest): Delivery {
  const header = (name: string): string | undefined => request.header(name.toLowerCase()).at(-1)?.trim();
  function content(): unknown {
    const body = request.body();
    return 'bytes' in body ? body.bytes : body.parsed;
  }
  function text(): string {
    const body = content();
    if (body instanceof Uint8Array) return new TextDecoder().decode(body);
    return typeof body === 'string' ? body : JSON.stringify(body);
  }
  function formFields(contentType: string): TextField[] | string | undefined {
    if (/^[^;]*json/i.test(contentType)) return undefined;
    const body = content();
    if (body instanceof Uint8Array) return /^multipart/i.test(contentType) ? textParts(body, contentType) : text();
    // With uploads, a framework's body is `[fields, files]`.
    return fieldsIn(Array.isArray(body) ? body[0] : body, '');
  }
  return {
    header,
    text,
    form() {
      const fields = formFields(header('content-type') ?? '');
      if (fields !== undefined) return new URLSearchParams(fields);
      throw new IdempotencyError(
        'request-invalid',
        "The webhook's body is not a form. Send it URL-encoded or multipart.",
      );
    },
    json() {
      // The parser's own error quotes the body.
      const value = unlessItThrows(() => JSON.parse(text()));
      if (value !== undefined) return value;
      throw new IdempotencyError('request-invalid', "The webhook's body is not JSON. Send it as JSON in UTF-8.");
    },
  };
}
