// Fingerprints are stored, so the text that is hashed must never change. docs/stored-format.md describes it.

import { createHash, type Hash, hash } from 'node:crypto';
import { IdempotencyError } from '../errors.js';
import { utf8 } from './bytes.js';
import { exactNumberIn } from './exact-json.js';
import { hidesItsState, holdsMoreThanElements, isInstance, tagOf } from './hidden-state.js';
import { type JsonSink, readJson } from './json-pieces.js';
import { type Limits, survey } from './survey.js';

const MAX_DEPTH = 256;
/** An object is hashed each time that it is referred to, so a small value with shared parts can pass these. */
const LIMITS: Limits = { values: 4_000_000, bytes: 256 * 1024 * 1024 };
const MAX_PENDING_LENGTH = 16_384;

function unusable(problem: string): IdempotencyError {
  return new IdempotencyError(
    'request-invalid',
    `The input ${problem}. Send plain data, or have the \`fingerprint\` option pick the parts that matter.`,
  );
}

const unreadable = (): IdempotencyError =>
  unusable('holds an object with private, inherited, non-enumerable or symbol-keyed state, and no `toJSON` to show it');

const spell = (text: string): string => (text.isWellFormed() ? `s${text.length}:${text}` : `u${JSON.stringify(text)}`);

class Hasher implements JsonSink {
  #pending = '';
  /** Made only for a long text or bytes: the one-shot `hash` is twice as fast for a short one. */
  #stream: Hash | undefined;
  /** By depth, the last object's names. Most of a large value is records of one shape, whose names are sorted once. */
  readonly #shapes: { names: string[]; sorted: string[] }[] = [];
  /** What `JSON.parse` made can hide nothing, so it is spared the checks. */
  readonly #isParsed: boolean;

  constructor(origin: 'parsed' | 'given') {
    this.#isParsed = origin === 'parsed';
  }

  write(text: string): void {
    this.#pending += text;
    if (this.#pending.length > MAX_PENDING_LENGTH) this.#flush();
  }

  digest(): string {
    return this.#stream ? this.#flush().digest('base64url') : hash('sha256', this.#pending, 'base64url');
  }

  visit(item: unknown, depth = 0): void {
    if (typeof item === 'string') {
      const number = exactNumberIn(item);
      this.write(number ? `x${number};` : spell(item));
    } else if (typeof item === 'number') this.write(`n${item};`);
    else if (typeof item === 'bigint') this.write(`i${item};`);
    else if (typeof item === 'boolean') this.write(item ? 't' : 'f');
    else if (typeof item === 'symbol') throw unusable('holds a symbol, which cannot be compared');
    else if (item === null) this.write('z');
    else if (typeof item !== 'object') this.write('v');
    else if (depth >= MAX_DEPTH) throw unusable(`is circular, or nested more than ${MAX_DEPTH} levels deep`);
    else if (Array.isArray(item)) this.#visitElements(item, depth + 1);
    else if (this.#isParsed) this.#visitMembers(item, depth + 1);
    else this.#visitObject(item, depth + 1);
  }

  #flush(): Hash {
    this.#stream = (this.#stream ?? createHash('sha256')).update(this.#pending);
    this.#pending = '';
    return this.#stream;
  }

  #visitElements(array: unknown[], depth: number): void {
    if (!this.#isParsed && holdsMoreThanElements(array)) throw unreadable();
    this.write('[');
    for (const element of array) this.visit(element, depth);
    this.write(']');
  }

  #visitMembers(object: object, depth: number): void {
    const names = Object.keys(object);
    if (!this.#isParsed && hidesItsState(object, names)) throw unreadable();
    this.write('{');
    for (const name of this.#sorted(names, depth)) {
      const member = (object as Record<string, unknown>)[name];
      // An instance's own function is made for that instance, and its closure may hold the amount.
      if (typeof member === 'function' && isInstance(object))
        throw unusable('holds an instance with a function of its own');
      if (member === undefined || typeof member === 'function') continue;
      this.write(spell(name));
      this.visit(member, depth);
    }
    this.write('}');
  }

  #sorted(names: string[], depth: number): string[] {
    const last = this.#shapes[depth];
    if (last?.names.length === names.length && last.names.every((name, at) => name === names[at])) return last.sorted;
    this.#shapes[depth] = { names, sorted: names.toSorted() };
    return this.#shapes[depth].sorted;
  }

  #visitObject(item: object, depth: number): void {
    const tag = tagOf(item);
    const { toJSON } = item as { toJSON?: unknown };
    if (tag === 'Uint8Array' || tag === 'ArrayBuffer') {
      const bytes = ArrayBuffer.isView(item) ? (item as Uint8Array) : new Uint8Array(item as ArrayBuffer);
      this.write(`b${bytes.length}:`);
      this.#flush().update(bytes);
    } else if (typeof toJSON === 'function') this.visit(toJSON.call(item), depth);
    else if (tag === 'Object') this.#visitMembers(item, depth);
    else if (tag === 'Map' || tag === 'Set') {
      if (holdsMoreThanElements(item)) throw unreadable();
      const members = Array.from(item as Iterable<unknown>, (member) => hashOf(member, depth));
      this.write(`${tag[0]}${members.sort().join()};`);
    } else throw unusable(`holds [object ${tag}], whose content cannot be compared`);
  }
}

function hashOf(value: unknown, depth: number): string {
  const hasher = new Hasher('given');
  hasher.visit(value, depth);
  return hasher.digest();
}

/** Hashes what a value means: member order and `undefined` members make no difference, and all else does. */
export function fingerprintOf(value: unknown): string {
  if (typeof value !== 'object' || survey(value, LIMITS)) return hashOf(value, 0);
  throw unusable('is circular, or has more than 4 million values or 256 MB when its shared parts are written out');
}

/** JSON gets the fingerprint of the value that it spells. Anything else, or JSON past the limits, counts as bytes. */
export function fingerprintOfPayload(bytes: Uint8Array): string {
  try {
    const json = utf8(bytes);
    const hasher = new Hasher('parsed');
    readJson(json, MAX_DEPTH, hasher);
    // A parser leaves the body `"1"` as the text 1, which must not pass for the number.
    return /^\s*(?:[[{]|null)/.test(json) ? hasher.digest() : `=${hasher.digest()}`;
  } catch {
    return fingerprintOf(bytes);
  }
}
