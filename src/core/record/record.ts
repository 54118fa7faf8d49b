// What is kept for a key.
import { downstreamKey } from '../../encoding/identity.js';

export const STATES = ['running', 'completed', 'released', 'unknown'] as const;
export type State = (typeof STATES)[number];

/** What a request brings to its record. */
export interface RequestFields {
  readonly id: string;
  readonly fingerprint: string;
  /** Hashes of further parts of the request that a retry must match, such as its host. */
  readonly compared?: string;
  readonly retentionSeconds: number;
  /** A step brings its own, which never moves. */
  readonly expiresAtSeconds?: number;
  /** On a step's record: its name, and the record that it belongs to. */
  readonly step?: string;
  readonly parentId?: string;
  /** The encoded key and input, for a sweep. */
  readonly input?: Uint8Array;
  /** A hash of the durable execution that has the key. Its own replays may enter. */
  readonly execution?: string;

  // For the person on call. Long values are cut short, so nothing is decided on them.
  readonly operation: string;
  readonly tenant?: string;
  readonly scope: string;
  readonly key: string;
  readonly route?: string;
  /** Whether the result is an HTTP response. Absent on records that 0.1.0 wrote. */
  readonly http?: boolean;
  readonly requestId?: string;
}

/** All that is kept for one key, or for one step under it. */
export interface StoredRecord extends RequestFields {
  readonly state: State;
  /** A unique token, new with every claim and every settlement. */
  readonly owner: string;
  readonly attempt: number;
  /** When the first attempt with this fingerprint began, or a person or a lookup last released the key. */
  readonly createdAtMs: number;
  /** On a running record this is the last sign of life, and it grows with every write. */
  readonly updatedAtMs: number;
  /** When a running attempt counts as silent, unless it gives another sign of life. */
  readonly silentAtMs?: number;
  /** When every attempt so far is over, and can have no call in flight. */
  readonly leaseEndsAtMs: number;
  readonly expiresAtSeconds: number;
  /** Why the outcome is unknown. On a running record, why that of an earlier attempt is. */
  readonly cause?: string;
  /** Who gave the last verdict, and why. */
  readonly settledBy?: string;
  readonly reason?: string;

  /** Set before the first step runs. Step ids derive from it, so a later use of the key starts with none. */
  readonly stepsToken?: string;
  readonly stepsExpireAtSeconds?: number;
  /** The key was released, but its work has still to be finished: some steps may have run, or its input was kept. */
  readonly unfinished?: boolean;
  /** How often a sweep has resumed the work, and when it next may. */
  readonly resumes?: number;
  readonly resumeAtMs?: number;

  /** The encoded result. A released record has one if the same request must get the same refusal again. */
  readonly result?: Uint8Array;
  /** The owner has completed, and has until this moment to add the result. */
  readonly resultDueAtMs?: number;
  /** Its result is to be encrypted. `encryptedStore` sets this and hides it, so only a reader without keys sees it. */
  readonly encrypted?: boolean;
  /** Only on records of release 0.2.0, where it says that another record decides. */
  readonly envelope?: boolean;
}

/** Stands for a result that is gone. A released record with no result at all would let the same request run again. */
export const NO_RESULT = Uint8Array.of(0);

/** No other record has an empty key. */
export const isRedacted = (record: StoredRecord): boolean => record.key === '';

/** A later, harmless cause must not hide an earlier one that may stand for a charge. */
export function mergeCauses(earlier: string | undefined, later: string): string {
  return earlier === undefined || earlier === later ? later : 'several';
}

/** Why a record needs settling. */
export function causeOf(record: StoredRecord): string {
  if (record.state === 'running') return mergeCauses(record.cause, 'crash');
  return record.state === 'released' ? 'unfinished' : (record.cause ?? 'unrecorded');
}

/** A step's keys are those of its parent, so that a name means the same inside and outside it. */
export function downstreamKeyOf(record: Pick<StoredRecord, 'id' | 'parentId' | 'fingerprint'>, name: string): string {
  return downstreamKey(record.parentId ?? record.id, record.fingerprint, name);
}
