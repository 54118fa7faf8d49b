/** Why a call was answered without running the work. */
export type RefusalCode =
  | 'key-missing'
  | 'key-invalid'
  | 'key-reused'
  | 'request-invalid'
  | 'in-progress'
  | 'outcome-unknown'
  | 'store-unavailable'
  | 'result-unavailable';

export type IdempotencyErrorCode = RefusalCode | 'commit-failed' | 'misconfigured';

export const TROUBLESHOOTING = 'oncekey/docs/troubleshooting.md';

// Registered symbols are shared by every loaded copy of the package, which classes are not.
const IDEMPOTENCY_ERROR = Symbol.for('oncekey.IdempotencyError');
const NOT_EXECUTED_ERROR = Symbol.for('oncekey.NotExecutedError');

/** The brand speaks for our own class, which extends Error. A user's subclass of that is tested as usual. */
function isInstance(value: unknown, type: object, brand: symbol): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return Object.getPrototypeOf(type) === Error
    ? brand in value
    : Function.prototype[Symbol.hasInstance].call(type, value);
}

const isRefusalCode = (code: IdempotencyErrorCode): boolean => code !== 'misconfigured' && code !== 'commit-failed';

/** `'key-reused'` becomes `'KeyReused'`. */
export function pascalCase(code: string): string {
  return code.replace(/(?:^|-)(.)/g, (_, letter: string) => letter.toUpperCase());
}

interface ErrorDetails {
  readonly cause?: unknown;
  /** A further sentence for the service's own eyes, which HTTP callers are not shown. */
  readonly explanation?: string;
  readonly index?: number;
  readonly recordId?: string;
}

/** A refusal, a failed `commit` or a mistake in set-up. Tell them apart by `code`. */
export class IdempotencyError<Code extends IdempotencyErrorCode = IdempotencyErrorCode> extends Error {
  /** Each refusal has its own, such as `IdempotencyInProgressError`, since Step Functions sees no `code`. */
  override readonly name: string;
  readonly code: Code;
  /** The part of the message that may be shown to a caller. */
  declare readonly publicMessage: string;
  /** For `commit-failed`: the position in `writes` of the item that DynamoDB refused. */
  declare readonly index?: number;
  /** The record that stood in the way, as `admin.get` and the command take it. */
  declare readonly recordId?: string;

  constructor(code: Code, message: string, details: ErrorDetails = {}) {
    const { cause, explanation, index, recordId } = details;
    // A message may end in a bare cause, or quote another error of ours, which has named its own page.
    const said = `${message} ${explanation ?? ''}`.replace(/\.?( See oncekey\/docs\/\S+)? ?$/, '');
    super(`${said}. See ${TROUBLESHOOTING}#${code}`, cause === undefined ? undefined : { cause });
    this.name = `Idempotency${isRefusalCode(code) ? pascalCase(code) : ''}Error`;
    this.code = code;
    if (index !== undefined) this.index = index;
    if (recordId !== undefined) this.recordId = recordId;
    Object.defineProperties(this, { publicMessage: { value: message }, [IDEMPOTENCY_ERROR]: { value: true } });
  }

  static override [Symbol.hasInstance](value: unknown): value is IdempotencyError {
    // biome-ignore lint/complexity/noThisInStatic: `this` is the subclass that `instanceof` names
    return isInstance(value, this, IDEMPOTENCY_ERROR);
  }
}

/** Throw this to say that the work had no effect at all, so that a retry may run it again. */
export class NotExecutedError extends Error {
  override name = 'NotExecutedError';

  constructor(message = 'The work was not done, so it is safe to try again.', options?: { cause?: unknown }) {
    super(message, options);
    Object.defineProperty(this, NOT_EXECUTED_ERROR, { value: true });
  }

  static override [Symbol.hasInstance](value: unknown): boolean {
    // biome-ignore lint/complexity/noThisInStatic: `this` is the subclass that `instanceof` names
    return isInstance(value, this, NOT_EXECUTED_ERROR);
  }
}

export type Refusal = IdempotencyError<RefusalCode>;

export function isRefusal(error: unknown): error is Refusal {
  return error instanceof IdempotencyError && isRefusalCode(error.code);
}

export function misconfigured(message: string): IdempotencyError {
  return new IdempotencyError('misconfigured', `oncekey: ${message}`);
}

export function resultUnavailable(problem: string, details?: ErrorDetails): Refusal {
  const message = `The work completed, but its ${problem}. Do not repeat it: look up what it did.`;
  return new IdempotencyError('result-unavailable', message, details);
}

/** For reading what someone else has made, which may be anything. */
export function unlessItThrows<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** Names an error for a log. Other people's messages are left out, as they may quote a body or a token. */
export function describeError(error: unknown): string {
  if (!(error instanceof Error)) return `a thrown ${typeof error}`;
  if (error instanceof IdempotencyError || error.name === 'StoreError') return error.message;
  const { code } = error as { code?: unknown };
  return typeof code === 'string' ? `${error.name} (${code})` : error.name;
}
