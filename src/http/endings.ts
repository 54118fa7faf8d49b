// What a response, or an error that stands for one, says about the work.
import type { Ending, Outcome } from '../core/adapter.js';
import { membersOfError } from '../encoding/thrown.js';
import { IdempotencyError } from '../errors.js';
import type { HttpPolicy } from './options.js';
import { type HttpResponse, isResponse, withoutCookies } from './response.js';

const isRefusing = (status: number): boolean => status === 400 || status === 401 || status === 403 || status === 429;

export const freesKey = ({ kind }: Ending): boolean => kind === 'released' || kind === 'remembered';

function kindOf({ webhook, key }: HttpPolicy, status: number, mayHideThrow: boolean): Ending['kind'] {
  if (webhook) {
    // A stored 404 would answer every redelivery, and the event would be lost.
    if (status >= 200 && status < 300) return 'completed';
    return isRefusing(status) && !mayHideThrow ? 'released' : 'unknown';
  }
  // `catch` blocks answer 400 after effects. But a forger's bad signature must not answer for the real sender's id.
  if (isRefusing(status)) return mayHideThrow || (status === 400 && !key) ? 'remembered' : 'released';
  if (status === 307 || status === 308) return 'released';
  // Anything that is not a status becomes the gateway's 502.
  return status >= 100 && status < 500 && status !== 408 ? 'completed' : 'unknown';
}

/** `mayHideThrow`: an error handler may have made this status from a provider's error, after the charge. */
export function endingOfStatus(policy: HttpPolicy, status: number, mayHideThrow = false): Ending {
  return { kind: kindOf(policy, status, mayHideThrow), failed: status >= 400, cause: String(status) };
}

/** Only an error as http-errors, Middy or Powertools make it. A provider SDK's error has a `statusCode` too. */
export function thrownOnPurpose(error: unknown): HttpResponse | undefined {
  if (typeof error !== 'object' || error === null || error instanceof IdempotencyError) return undefined;
  const { status, statusCode, expose, headers, toWebResponse } = error as Record<string, unknown>;
  const isHttpError = status === statusCode && typeof expose === 'boolean';
  if (typeof statusCode !== 'number' || !(isHttpError || typeof toWebResponse === 'function')) return undefined;
  return {
    statusCode,
    headers: headers as HttpResponse['headers'],
    oncekeyThrown: { ...membersOfError(error), expose: isHttpError ? expose : statusCode < 500 },
  };
}

/** For work that returns an `HttpResponse`, or a bare value that stands for a 200. */
export function httpEnding(policy: HttpPolicy, outcome: Outcome): Ending {
  const response = outcome.kind === 'returned' ? outcome.result : thrownOnPurpose(outcome.error);
  if (outcome.kind === 'threw' && !response) return { kind: 'unknown' };
  const status = isResponse(response) ? Number(response.statusCode) : 200;
  return { ...endingOfStatus(policy, status), value: withoutCookies(response) };
}
