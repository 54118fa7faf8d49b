// The refusals that a call can meet once its record's id is known.
import { describeError, IdempotencyError, isRefusal } from '../../errors.js';
import type { Call, Reply } from '../call.js';
import { type Report, report } from '../report.js';
import { failureKind, isStoreError } from '../store/store.js';

const MESSAGES = {
  'key-reused':
    'This key belongs to a different request. To retry, resend the first request unchanged, as the same caller ' +
    'and to the same address.',
  'in-progress': 'An earlier call with this key is still running. Try again shortly with the same key.',
  'outcome-unknown':
    'An earlier call with this key may have taken effect, so the key is held until the service settles it. ' +
    'Do not resend with a new key.',
  'store-unavailable': 'The key could not be checked, so this call did not run. Try again with the same key.',
} as const;

type Code = keyof typeof MESSAGES;
/** How far the call had come. */
export type Progress = Pick<Report, 'attempt' | 'waitedMs'>;

export function refuse(call: Call, progress: Progress, code: Code, why?: string, cause?: unknown): Reply {
  const recordId = call.fields.id;
  const explanation =
    code === 'key-reused' ? `Its ${why} differs from that of record ${recordId}.` : why && `Cause: ${why}`;
  report(call, { ...progress, type: code, cause: why });
  return { kind: 'refused', error: new IdempotencyError(code, MESSAGES[code], { cause, explanation, recordId }) };
}

export function refuseBecause(call: Call, progress: Progress, code: Code, error: unknown): Reply {
  return refuse(call, progress, code, describeError(error), error);
}

/** For a throw on the way to the work. One that is neither a refusal nor the store's is a bug, and goes on as it is. */
export function refuseAfter(call: Call, progress: Progress, error: unknown): Reply {
  if (isRefusal(error)) {
    report(call, {
      ...progress,
      type: error.code,
      cause: error.cause === 'redacted' ? error.cause : describeError(error),
    });
    return { kind: 'refused', error };
  }
  if (!isStoreError(error)) throw error;
  return refuseBecause(
    call,
    progress,
    failureKind(error) === 'unreadable' ? 'outcome-unknown' : 'store-unavailable',
    error,
  );
}
