// The form for values that JSON would change: devalue's, with four types of our own.
import { stringify, unflatten } from 'devalue';
import { base64 } from './bytes.js';
import { hidesItsState, inheritsState, isInstance, tagOf } from './hidden-state.js';

/** True where a replay is what `toJSON` gave. The types named here come back as themselves. */
export function isStoredAsJson(value: unknown): value is { toJSON(): unknown } {
  if (typeof (value as { toJSON?: unknown } | undefined)?.toJSON !== 'function') return false;
  return !['Date', 'URL', 'Uint8Array'].includes(tagOf(value));
}

/**
 * True where a replay is the enumerable members. A stream is not data, and an instance must show all of its state.
 * An object literal may have more, as a Stripe object has `lastResponse`, which is left out as JSON leaves it out.
 */
export function isStoredAsMembers(value: unknown): value is object {
  const object = value as object;
  if (tagOf(value) !== 'Object' || Symbol.asyncIterator in object) return false;
  return !(isInstance(object) ? hidesItsState(object) : inheritsState(object));
}

/** Class instances and odd member names, which devalue refuses. Throws for an object that is more than its members. */
function needsEntries(value: unknown): boolean {
  if (tagOf(value) !== 'Object') return false;
  if (!isStoredAsMembers(value)) {
    throw new TypeError('The result holds a stream, or an object with state that cannot be read and no `toJSON`.');
  }
  const prototype: unknown = Object.getPrototypeOf(value);
  return (
    (prototype !== Object.prototype && prototype !== null) ||
    Object.hasOwn(value, '__proto__') ||
    Object.getOwnPropertySymbols(value).length > 0
  );
}

const reducers: Parameters<typeof stringify>[1] = {
  Buffer: (value) => Buffer.isBuffer(value) && [base64(value)],
  // A view of a larger buffer must not bring the rest of it along.
  Bytes: (value) => tagOf(value) === 'Uint8Array' && [base64(value)],
  Json: (value) => isStoredAsJson(value) && [value.toJSON()],
  Entries: (value) => needsEntries(value) && Object.entries(value),
};

const revivers: Parameters<typeof unflatten>[1] = {
  Buffer: ([text]) => Buffer.from(text, 'base64'),
  Bytes: ([text]) => new Uint8Array(Buffer.from(text, 'base64')),
  Json: ([value]) => value,
  Entries: (entries) => Object.fromEntries(entries),
};

/**
 * Throws a RangeError once the value weighs more than `maxWeight`. The weight is roughly the JSON length of the parts
 * that this form makes costly: members, each of which takes devalue some 200 bytes, and text with `<`, which it escapes.
 */
export function toRichForm(value: unknown, maxWeight = Number.POSITIVE_INFINITY): string {
  let weight = 0;
  function get(holder: Record<string | number, unknown>, name: string | number): unknown {
    const member = holder[name];
    weight += 16 + (typeof member === 'string' && member.includes('<') ? member.length : 0);
    if (weight > maxWeight) throw new RangeError('The value is too heavy for the rich form.');
    return member;
  }
  return stringify(value, reducers, { operations: { get } });
}

/** Takes the parsed text, and leaves it unchanged. */
export function fromRichForm(parsed: unknown): unknown {
  return unflatten(parsed as unknown[], revivers);
}
