// Turns a result into the bytes of format 1, and back. docs/stored-format.md describes them.

import { utf8 } from './bytes.js';
import { fromMarkedForm, toMarkedForm } from './marked-form.js';
import { fromRichForm, toRichForm } from './rich-form.js';
import { parseShared } from './shared-parse.js';
import { type Limits, survey } from './survey.js';

/** Room for Lambda's 6 MB result after escaping, or after its bytes are written as base64. */
const MAX_BYTES = 10 * 1024 * 1024;
/** Lambda's 6 MB does not count `undefined` members, and counts a Date at half of its length here. */
const MAX_MARKED_BYTES = 32 * 1024 * 1024;
/** Up to here the rich form is cheap, and it keeps shared references. */
const MAX_RICH_WEIGHT = 1_000_000;
/** Past this size, a better compression costs several times the CPU to save a few percent. */
const QUICK_PAST_BYTES = 32_768;
/** 6 MB of JSON has at most three million values. */
const AS_TREE: Limits = { values: 4_000_000, bytes: MAX_BYTES };
/** For a cycle or much sharing, which only the rich form can hold, at some 200 bytes of memory for each value. */
const AS_GRAPH: Limits = { values: 250_000, bytes: MAX_BYTES, shares: true };

const VERSION = 1;
const PLAIN = 0;
const RICH = 1;
const COMPRESSED = 2;
const MARKED = 4;
/** The result held an instance, whose class may be what hides a field or scales an amount. */
const LOST_CLASS = 8;

const maxTextBytes = (flags: number): number => (flags & MARKED ? MAX_MARKED_BYTES : MAX_BYTES);

// Loaded on first use: small results never need it.
const zlib = () => process.getBuiltinModule('node:zlib');

export const isPlainJson = (value: unknown): boolean => survey(value, AS_TREE)?.plain === true;

function treeToText(value: unknown): [form: number, text: string] {
  try {
    const text = toRichForm(value, MAX_RICH_WEIGHT);
    if (Buffer.byteLength(text) <= MAX_BYTES) return [RICH, text];
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
  }
  return [MARKED, toMarkedForm(value, MAX_MARKED_BYTES)];
}

function toText(value: unknown): [form: number, text: string, holdsInstance: boolean] {
  const tree = survey(value, AS_TREE);
  // JSON is several times faster than the other forms.
  if (tree?.plain) return [PLAIN, JSON.stringify(value), false];
  if (tree) return [...treeToText(value), tree.holdsInstance];
  const graph = survey(value, AS_GRAPH);
  if (!graph) throw new RangeError('The result is too large.');
  return [RICH, toRichForm(value), graph.holdsInstance];
}

function compress(text: Buffer): Buffer {
  const { brotliCompressSync, constants } = zlib();
  return brotliCompressSync(text, {
    params: {
      [constants.BROTLI_PARAM_QUALITY]: text.length > QUICK_PAST_BYTES ? 2 : 5,
      // Setting up a window that is larger than the text takes longer than compressing it.
      [constants.BROTLI_PARAM_LGWIN]: Math.min(constants.BROTLI_DEFAULT_WINDOW, Math.ceil(Math.log2(text.length + 16))),
      [constants.BROTLI_PARAM_SIZE_HINT]: text.length,
    },
  });
}

function checkSize(bytes: Buffer, limit: number): Buffer {
  if (bytes.length > limit) throw new RangeError('The result is larger than 10 MiB when encoded.');
  return bytes;
}

interface Encoding {
  /** Default: no. */
  readonly flagsLostClass?: boolean;
  /** A text that fits in this is not compressed, as that could save no write unit. Default: what most records leave. */
  readonly roomBytes?: number;
}

/** Two bytes (version, flags), then the text. Throws if the value cannot be stored. */
export function encodeResult(value: unknown, { flagsLostClass, roomBytes = 512 }: Encoding = {}): Uint8Array {
  const [form, text, holdsInstance] = toText(value);
  const raw = checkSize(Buffer.from(text), maxTextBytes(form));
  const packed = raw.length > roomBytes ? compress(raw) : raw;
  const body = checkSize(packed.length < raw.length ? packed : raw, MAX_BYTES);
  const bytes = new Uint8Array(2 + body.length);
  bytes.set([VERSION, form | (body === raw ? 0 : COMPRESSED) | (flagsLostClass && holdsInstance ? LOST_CLASS : 0)]);
  bytes.set(body, 2);
  return bytes;
}

export function hasLostClass(bytes: Uint8Array): boolean {
  return bytes[0] === VERSION && ((bytes[1] ?? 0) & LOST_CLASS) !== 0;
}

function textOf(bytes: Uint8Array): string {
  const flags = bytes[1] ?? 0;
  const body = bytes.subarray(2);
  return utf8(flags & COMPRESSED ? zlib().brotliDecompressSync(body, { maxOutputLength: maxTextBytes(flags) }) : body);
}

/** Gives each caller a value of its own. Throws if the bytes are damaged, or come from a later version. */
export function decodeResult(bytes: Uint8Array): unknown {
  const form = (bytes[1] ?? 0) & ~(COMPRESSED | LOST_CLASS);
  if (bytes[0] !== VERSION || (form !== PLAIN && form !== RICH && form !== MARKED)) {
    throw new RangeError('The result has an unknown encoding.');
  }
  const parsed = parseShared(bytes, textOf);
  if (form === PLAIN) return parsed;
  return form === RICH ? fromRichForm(parsed) : fromMarkedForm(parsed);
}
