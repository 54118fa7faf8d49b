// What a failed request means to the core: whether to try again, and whether its write can still land.
import { StoreError, type StoreFailure } from '../../core/store/store.js';
import { describeError } from '../../errors.js';
import type { Action, ServiceError } from './transport.js';

/** DynamoDB turned the request away for now, without applying it. */
const TURNED_AWAY = /^(Throttling|ProvisionedThroughputExceeded|RequestLimitExceeded|Transaction(Conflict|Canceled))/;
const BAD_CREDENTIALS = /^(ExpiredToken|UnrecognizedClient|InvalidSignature|RequestExpired|RequestTimeTooSkewed)/;

export const refusedCredentials = ({ name }: Error): boolean => BAD_CREDENTIALS.test(name);

interface SocketError {
  readonly code?: string;
  readonly syscall?: string;
  /** One for each address that was tried. */
  readonly errors?: SocketError[];
}

function neverConnected({ code = '', syscall, errors }: SocketError): boolean {
  return errors?.every(neverConnected) ?? (syscall === 'connect' || syscall === 'getaddrinfo' || /CERT/.test(code));
}

/** The remedy for a failure that sending again will not cure. AWS's messages are left out, as some quote the request. */
function remedyFor({ name, message, CancellationReasons }: ServiceError, action: Action): string | undefined {
  const orIndex = action === 'Scan' ? ', and that any `unsettledIndex` is active' : '';
  if (/^Region is missing/.test(message)) return 'No Region is set. Set AWS_REGION.';
  switch (name) {
    case 'ResourceNotFoundException':
      return `The table does not exist. Check its name and the Region${orIndex}.`;
    case 'AccessDeniedException':
      return action === 'Scan'
        ? 'Permission was denied. Allow dynamodb:Scan on the table, or on its index.'
        : "Permission was denied. Allow dynamodb:PutItem and dynamodb:GetItem on the table, and a commit's actions on yours.";
    case 'ValidationException':
      return action === 'TransactWriteItems'
        ? "The request was invalid. Check the commit's writes, and that `layout` names the table's keys."
        : `The request was invalid. Check that the table's only key is the string \`id\`, or that \`layout\` names its keys${orIndex}.`;
    case 'UnknownOperationException':
      return 'The endpoint lacks this action. `commit` needs an engine that has transactions.';
  }
  return CancellationReasons?.at(-1)?.Code === 'ValidationError'
    ? "Check that `layout` names the table's keys."
    : undefined;
}

export function toStoreError(cause: unknown, tableName: string, action: Action): unknown {
  const error = Object(cause) as ServiceError & SocketError;
  if (error.name === 'StoreError') return cause;
  const table = action === 'TransactWriteItems' ? `${tableName}, or one in the commit` : tableName;
  const reasons = error.CancellationReasons?.map(({ Code }) => Code).filter((code) => code !== 'None');
  const summary = `DynamoDB table ${table}: ${describeError(cause)}${reasons ? ` (${[...new Set(reasons)].join(', ')})` : ''}.`;
  const certain = (kind: StoreFailure, remedy: string): StoreError =>
    new StoreError(kind, `${summary} ${remedy}`, { cause });

  if (refusedCredentials(error)) {
    return certain('credentials', 'AWS did not accept the credentials. Check them, and the system clock.');
  }
  if (error.name === 'CredentialsProviderError') {
    return certain('credentials', 'No AWS credentials were found. Set AWS_PROFILE, or the AWS key variables.');
  }
  const remedy = remedyFor(error, action);
  if (remedy) return certain('permanent', remedy);
  return new StoreError('transient', summary, {
    cause,
    notApplied: TURNED_AWAY.test(error.name) || neverConnected(error),
  });
}
