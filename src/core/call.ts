import type { Refusal } from '../errors.js';
import type { Ending, Identity, Outcome } from './adapter.js';
import type { Policy } from './policy.js';
import type { RequestFields, StoredRecord } from './record/record.js';

/** One call or step, read in full before the work starts, since the work may edit its input. */
export interface Call extends Pick<Identity, 'formerFingerprint' | 'otherComparisons' | 'checkReplay'> {
  readonly policy: Policy;
  readonly input: unknown;
  /** Empty if the call runs unprotected. */
  readonly key: string;
  readonly fields: RequestFields;
  readonly startedAtMs: number;
  readonly callerDeadlineAtMs: number;
  /** The call may act on this very record only. If that has changed or gone, the call is refused as in progress. */
  readonly pinnedTo?: StoredRecord;
  /** The same call, under the id that an earlier release gave it. */
  readonly earlier?: Call;
  /** Until the platform's deadline; infinite if there is none. */
  remainingMs(): number;
  /** How much longer the work could be put off and still have time. Negative once it is too late to start. */
  slackMs(): number;
  /** The adapter's default ending. */
  classify(outcome: Outcome): Ending;
}

/** What the caller gets: the work's own outcome, or what stands in for running it. */
export type Reply =
  | Outcome
  | { readonly kind: 'replay'; readonly value: unknown }
  | { readonly kind: 'refused'; readonly error: Refusal };

/** Giving up on the store would fail the work around a step, or a whole durable execution. */
export function mustBePatient({ fields }: Call): boolean {
  return fields.step !== undefined || fields.execution !== undefined;
}
