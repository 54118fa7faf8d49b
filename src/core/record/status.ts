// What a record means at a given moment. Only `state` is stored: the rest follows from the clock and the steps.
import { isEnvelope } from './legacy.js';
import type { StoredRecord } from './record.js';

type Status =
  /** The same as no record. TTL deletes days late, so every reader meets these. */
  | 'expired'
  /** An attempt has the key, and shows signs of life. */
  | 'running'
  /** An attempt failed or stopped showing signs of life, and may have had an effect. */
  | 'unknown'
  | 'completed'
  /** Released, and nothing has happened, so any request may have the key. */
  | 'free'
  /** Released, but it has steps, so only the same request may have the key. Nothing waits to be done. */
  | 'reserved'
  /** Released with work still to do: some steps have run, or its input was kept for a sweep. */
  | 'unfinished';

export function statusOf(record: StoredRecord, nowMs: number): Status {
  if (record.expiresAtSeconds <= Math.floor(nowMs / 1000)) return 'expired';
  if (record.state === 'completed') return 'completed';
  if (isFree(record)) return 'free';
  const showsLife = nowMs < (record.silentAtMs ?? Number.POSITIVE_INFINITY) && !isOver(record, nowMs);
  if (record.state === 'running' && showsLife) return 'running';
  if (!isOpen(record)) return 'reserved';
  return record.state === 'released' ? 'unfinished' : 'unknown';
}

/** Whether a retry, a sweep or a person has yet to deal with the record. */
export function needsSettling(record: StoredRecord, nowMs: number): boolean {
  const status = statusOf(record, nowMs);
  return status === 'unknown' || status === 'unfinished';
}

/** No attempt can have a call in flight any more. Only now does "not found" at a provider mean that nothing happened. */
export function isOver(record: StoredRecord, nowMs: number): boolean {
  return record.leaseEndsAtMs <= nowMs;
}

export function isFree(record: StoredRecord): boolean {
  return record.state === 'released' && record.stepsToken === undefined && !record.unfinished;
}

/** Whether the record needs settling unless its owner ends it. A store's index of unsettled records holds these. */
export function isOpen(record: StoredRecord): boolean {
  if (isEnvelope(record) || record.state === 'completed') return false;
  return record.state !== 'released' || record.unfinished === true;
}
