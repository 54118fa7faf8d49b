import { unescape as unescapeUrl } from 'node:querystring';
import { AdminError, type AdminErrorCode } from '../admin/errors.js';
import { failureKind } from '../core/store/store.js';
import { IdempotencyError } from '../errors.js';

const EXIT_CODES = { failed: 1, usage: 2, 'not-found': 3, ambiguous: 4, refused: 5, unconfirmed: 6, interrupted: 130 };

/** Ends the command with one line, which names the cause and the remedy. */
export class Failure extends Error {
  readonly exitCode: number;

  constructor(kind: keyof typeof EXIT_CODES, message: string) {
    super(message);
    this.exitCode = EXIT_CODES[kind];
  }
}

export const usage = (problem: string): Failure => new Failure('usage', `${problem} See: oncekey --help`);

export function cannotConnect(server: string, reason: string): Failure {
  const remedy = 'Check the network and IDEMPOTENCY_URL, in which a password must be percent-encoded.';
  return new Failure('failed', `There is no connection to ${server} (${reason}). ${remedy}`);
}

/** Any other code is a refusal. */
const KINDS: Partial<Record<AdminErrorCode, keyof typeof EXIT_CODES>> = {
  'not-found': 'not-found',
  unreadable: 'failed',
  'result-invalid': 'usage',
};

/** Where DynamoDB's advice, which is written for a function, would mislead a person. */
const ADVICE = new Map([
  [
    'AccessDeniedException',
    'Permission was denied. The command needs dynamodb:Scan, dynamodb:GetItem and dynamodb:PutItem on the table.',
  ],
  [
    'CredentialsProviderError',
    'No usable AWS credentials were found. Set AWS_PROFILE or the AWS key variables, or sign in again.',
  ],
]);

export function toFailure(thrown: unknown): Failure {
  if (thrown instanceof Failure) return thrown;
  if (thrown instanceof AdminError) return new Failure(KINDS[thrown.code] ?? 'refused', thrown.message);
  if (thrown instanceof IdempotencyError) return new Failure('usage', thrown.publicMessage.replace(/^oncekey: /, ''));
  const { name, message = String(thrown), cause } = Object(thrown) as Partial<Error>;
  if (name !== 'StoreError') return new Failure('failed', withoutSecrets(String(message)));
  const remedy =
    failureKind(thrown) === 'transient' ? " Check the network and the store's address, then try again." : '';
  return new Failure('failed', ADVICE.get((cause as Error | undefined)?.name ?? '') ?? message + remedy);
}

/** A mistyped argument may be a connection URL, and messages quote arguments. */
export function withoutUrlSecrets(message: string): string {
  return message.replace(/:\/\/\S{1,2000}@/g, '://(hidden)@');
}

/** For the message of a driver or of the user's module, which may quote the connection URL or its password. */
export function withoutSecrets(message: string): string {
  const url = process.env.IDEMPOTENCY_URL?.trim() ?? '';
  const password = /^[^/]*\/\/[^:]*:(.+)@/.exec(url)?.[1] ?? '';
  const hide = (text: string, secret: string): string => (secret ? text.replaceAll(secret, '(hidden)') : text);
  return withoutUrlSecrets([url, password, unescapeUrl(password)].reduce(hide, message));
}
