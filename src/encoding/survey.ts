// Looks a value over before it is encoded or hashed, so that one past the limits costs neither time nor memory.
import { isInstance, tagOf } from './hidden-state.js';
import { isPlainScalar } from './marked-form.js';
import { isStoredAsJson } from './rich-form.js';

export interface Limits {
  /** Members and elements, at any depth. */
  readonly values: number;
  /** Less than any encoding of the value would take. */
  readonly bytes: number;
  /** Counts an object once, however often it is referred to. Default: each time, as JSON would write it. */
  readonly shares?: boolean;
}

interface Survey {
  /** JSON gives the value back unchanged. */
  readonly plain: boolean;
  /** It holds an instance whose class has no `toJSON`. */
  readonly holdsInstance: boolean;
}

const MAX_PLAIN_DEPTH = 64;
/** This deep, the walk has most likely met a cycle. */
const MAX_DEPTH = 1000;

/** Stops at the first limit that the value passes, and gives `undefined`. */
export function survey(root: unknown, limits: Limits): Survey | undefined {
  const seen = limits.shares ? new Set<object>() : undefined;
  let { values, bytes } = limits;
  let plain = true;
  let holdsInstance = false;

  function fits(value: unknown, depth: number): boolean {
    bytes -= typeof value === 'string' ? value.length + 1 : 1;
    if (--values < 0 || bytes < 0) return false;
    if (typeof value !== 'object' || value === null) {
      plain &&= isPlainScalar(value);
      return true;
    }
    if (seen?.has(value)) return true;
    seen?.add(value);
    if (depth > MAX_PLAIN_DEPTH) plain = false;
    if (depth > MAX_DEPTH && !seen) return false;
    if (Array.isArray(value)) return elementsFit(value, depth + 1);
    const isLiteral = Object.getPrototypeOf(value) === Object.prototype;
    plain &&= isLiteral;
    if (isStoredAsJson(value)) {
      plain = false;
      return fits(value.toJSON(), depth + 1);
    }
    const tag = isLiteral ? 'Object' : tagOf(value);
    if (tag === 'Map' || tag === 'Set') return elementsFit(value as Iterable<unknown>, depth + 1);
    if (tag !== 'Object') {
      bytes -= (value as Partial<ArrayBufferView>).byteLength ?? 0;
      return bytes >= 0;
    }
    holdsInstance ||= !isLiteral && isInstance(value);
    return membersFit(value as Record<string, unknown>, depth + 1);
  }

  function elementsFit(elements: Iterable<unknown>, depth: number): boolean {
    for (const element of elements) if (!fits(element, depth)) return false;
    return true;
  }

  function membersFit(object: Record<string, unknown>, depth: number): boolean {
    for (const name in object) {
      const member = object[name];
      if (member !== undefined) bytes -= name.length;
      if (!fits(member, depth)) return false;
    }
    return true;
  }

  return fits(root, 0) ? { plain, holdsInstance } : undefined;
}
