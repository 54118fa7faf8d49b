// How the admin API reports what went wrong.
import { type Logging, log } from '../core/log.js';
import type { Obstacle } from '../core/recovery/resolve.js';
import { describeError } from '../errors.js';
import type { AdminRecord } from './record.js';

/** Why a record was left as it is. */
export type Refused = Obstacle | 'changed';

export type AdminErrorCode = Refused | 'not-found' | 'ambiguous' | 'unreadable' | 'result-invalid' | 'name-cut';

/** A record could not be found or settled, and nothing was written. Tell the reasons apart by `code`. */
export class AdminError extends Error {
  override readonly name = 'AdminError';

  constructor(
    readonly code: AdminErrorCode,
    message: string,
    /** For `ambiguous`: the records that match. */
    readonly candidates: readonly AdminRecord[] = [],
  ) {
    super(message);
  }
}

const REFUSALS: Record<Refused, string> = {
  completed: 'The record is completed, and that is final.',
  released: 'The record is already released, so a retry will run the work.',
  running: 'The work is still running under a live lease. Wait until that ends.',
  expired: 'The record has expired, so its key is free.',
  changed: 'The record changed after it was read, and has been left as it now is.',
  'not-over': 'The attempt could still have had a call in flight. Check again after its lease has ended.',
};

export function refusal(code: Refused, id: string): AdminError {
  return new AdminError(code, `${REFUSALS[code]} See: oncekey show --id ${id}`);
}

export function unreadableError(id: string, problem: string): AdminError {
  return new AdminError('unreadable', `Record ${id} cannot be read. ${problem}`);
}

/** For a failure that must not stop the other records. */
export function logFailure(
  logging: Logging,
  message: string,
  { operation, route, id: recordId, cause, error }: Partial<AdminRecord> & { readonly error?: unknown },
  level: 'WARN' | 'ERROR' = 'ERROR',
): void {
  const problem = error instanceof AdminError ? error.message : error && describeError(error);
  log(logging, level, message, { operation, route, recordId, cause, problem });
}
