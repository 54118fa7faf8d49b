// The names of records, steps, downstream calls and owners. docs/stored-format.md describes them.
import { hash, randomUUID } from 'node:crypto';
import { IdempotencyError, misconfigured } from '../errors.js';

/** What makes two calls the same operation. */
interface RecordName {
  readonly operation: string;
  readonly tenant?: string;
  readonly scope: string;
  readonly key: string;
}

/** Length prefixes keep ("ab", "c") apart from ("a", "bc"). */
function digest(...parts: string[]): string {
  let text = '';
  for (const part of parts) text += `${Buffer.byteLength(part)}:${part}`;
  return hash('sha256', text);
}

export function recordId({ operation, tenant = '', scope, key }: RecordName): string {
  return digest(operation, tenant, scope, key);
}

export function stepId(parentId: string, stepsToken: string, name: string): string {
  return digest(parentId, stepsToken, name);
}

/** Laid out as a version 4 UUID, the form that the most providers accept. */
export function downstreamKey(id: string, fingerprint: string, name: string): string {
  const hex = digest('downstream', '', id, fingerprint, checkName(name, 'The name given to downstreamKey'));
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-4${hex.slice(12, 15)}-8${hex.slice(15, 18)}-${hex.slice(18, 30)}`;
}

export function keyHash(key: string): string {
  return hash('sha256', key).slice(0, 12);
}

/** The form in which a record shows an operation, scope or key to people. */
export function readable(text: string): string {
  return text.slice(0, 255).toWellFormed();
}

/** Half a surrogate pair has no UTF-8 form, so two such strings would hash alike. */
export function checkName(value: unknown, subject: string): string {
  if (typeof value === 'string' && value.trim() !== '' && value.isWellFormed()) return value;
  throw misconfigured(`${subject} must be a string of valid Unicode that is not blank.`);
}

/** What a `key` function may return. Anything empty is refused as `key-missing`. */
export type Key = string | number | bigint | null | undefined;

/** Gives `undefined` for a missing key, which must never be hashed. */
export function checkKey(value: unknown): string | undefined {
  if (value === undefined || value === null || (typeof value === 'string' && value.trim() === '')) return undefined;
  if (typeof value === 'string' && value.isWellFormed()) return value;
  // A larger number has been rounded, and may now equal its neighbour.
  if (Number.isSafeInteger(value) || typeof value === 'bigint') return String(value);
  throw new IdempotencyError(
    'key-invalid',
    'The key must be a string of valid Unicode or a safe integer. Have `key` return one.',
  );
}

/**
 * A token that no other process makes. Copies restored from one SnapStart snapshot share `randomUUID`'s buffer, and
 * perhaps the generator's state, so the buffer is bypassed and what differs between the copies is mixed in.
 */
export function uniqueToken(requestId = ''): string {
  const seed = `${randomUUID({ disableEntropyCache: true })} ${process.hrtime.bigint()} ${Date.now()} ${requestId}`;
  return hash('sha256', seed, 'base64url').slice(0, 22);
}
