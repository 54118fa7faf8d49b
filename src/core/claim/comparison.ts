// Whether a call is the same request as the one that a record was made for.

import { fingerprintOf } from '../../encoding/fingerprint.js';
import type { Call } from '../call.js';
import { hasFormerFingerprint } from '../record/legacy.js';
import type { RequestFields, StoredRecord } from '../record/record.js';

/** The name under which the fingerprint itself is compared. */
const REQUEST = 'request';

/** 96 bits, as every byte of a record is billed. */
const shortHash = (value: unknown): string => fingerprintOf(value).slice(0, 16);

/** As `name:hash`, with spaces between. This text is stored. */
export function encodeComparisons(parts: Record<string, unknown> = {}): string | undefined {
  const encoded = Object.entries(parts).map(([name, value]) => `${name}:${shortHash(value)}`);
  return encoded.join(' ') || undefined;
}

function decode(compared: string | undefined): Map<string, string> {
  return new Map(compared?.split(' ').map((part) => part.split(':') as [string, string]));
}

/** Names a part that differs. One that only one side has is not compared, as other releases do not store it. */
export function differingPart(call: Call, seen: StoredRecord): string | undefined {
  if (seen.fingerprint !== call.fields.fingerprint && !hasFormerFingerprint(seen, call)) return REQUEST;
  const { compared } = fieldsToContinue(call, seen);
  if (compared === seen.compared) return undefined;
  const stored = decode(seen.compared);
  const ours = new Map([...decode(encodeComparisons(call.otherComparisons?.())), ...decode(compared)]);
  for (const [name, hash] of ours) if ((stored.get(name) ?? hash) !== hash) return name;
  return undefined;
}

/**
 * For taking over a matching record. Downstream keys derive from the fingerprint, so one that an earlier release
 * stored must stay, or the provider would see a new key and charge again. Today's is compared beside it.
 */
export function fieldsToContinue({ fields }: Call, seen: StoredRecord): RequestFields {
  if (seen.fingerprint === fields.fingerprint) return fields;
  const compared = [fields.compared, encodeComparisons({ [REQUEST]: fields.fingerprint })].filter(Boolean).join(' ');
  return { ...fields, fingerprint: seen.fingerprint, compared };
}
