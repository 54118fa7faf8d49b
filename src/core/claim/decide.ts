// What a call does about the record that it has met. No I/O.
import type { Call } from '../call.js';
import { causeOf, type RequestFields, type StoredRecord } from '../record/record.js';
import { statusOf } from '../record/status.js';
import { reenters } from '../record/transitions.js';
import { differingPart, fieldsToContinue } from './comparison.js';

export type Decision =
  /** Claim the key, with a record that starts from `fields`, in place of `previous` if there is one. */
  | { readonly kind: 'take'; readonly fields: RequestFields; readonly previous?: StoredRecord }
  | { readonly kind: 'replay'; readonly record: StoredRecord }
  | { readonly kind: 'wait' }
  /** Ask the `onUnknown` function. */
  | { readonly kind: 'ask'; readonly record: StoredRecord }
  | { readonly kind: 'refuse'; readonly code: 'key-reused' | 'outcome-unknown' | 'in-progress'; readonly why?: string };

export function takeOver(record: StoredRecord, call: Call): Decision {
  return { kind: 'take', fields: fieldsToContinue(call, record), previous: record };
}

export function decide(record: StoredRecord | undefined, call: Call, nowMs: number): Decision {
  const { fields, policy } = call;
  const status = record && statusOf(record, nowMs);
  if (!record || status === 'expired') {
    return call.pinnedTo ? { kind: 'refuse', code: 'in-progress' } : { kind: 'take', fields };
  }

  const difference = differingPart(call, record);
  if (difference && status === 'free') return { kind: 'take', fields, previous: record };
  if (difference) return { kind: 'refuse', code: 'key-reused', why: difference };

  if ((record.resultDueAtMs ?? 0) > nowMs) return { kind: 'wait' };
  // A released record has a result if its 400 is remembered.
  if (status === 'completed' || record.result) return { kind: 'replay', record };
  if (reenters(fields, record)) return takeOver(record, call);
  if (status === 'running') return { kind: 'wait' };
  if (status !== 'unknown') return takeOver(record, call);

  if (typeof policy.onUnknown === 'function') return { kind: 'ask', record };
  // Providers forget their keys too, so a late rerun is no longer safe.
  const recent = nowMs < record.createdAtMs + record.retentionSeconds * 1000;
  if (policy.onUnknown === 'rerun' && recent) return takeOver(record, call);
  return { kind: 'refuse', code: 'outcome-unknown', why: causeOf(record) };
}
