// What the errors of pg mean. Their messages may quote values, so only codes and names are passed on.
import { StoreError, type StoreFailure } from '../../core/store/store.js';
import { describeError } from '../../errors.js';

/** By SQLSTATE, or by its class. Any other may pass. */
const KNOWN: Record<string, readonly [StoreFailure, string]> = {
  '22': ['permanent', 'a value was not valid'],
  '23': ['permanent', 'a constraint was violated'],
  '25P02': ['permanent', 'an earlier statement failed, and the callback caught its error without a savepoint'],
  '25006': ['transient', "the server or transaction is read-only, so use the writer's endpoint and allow writes"],
  '28000': ['credentials', "the user was refused. If the server demands TLS, as RDS does, set the pool's `ssl`"],
  '28P01': ['credentials', "the pool's user or password was not accepted"],
  '3D': ['permanent', "the pool's database does not exist"],
  '3F': ['permanent', "the table's schema does not exist, so create it first"],
  '40001': ['transient', 'it could not be serialized with another transaction'],
  '40P01': ['transient', 'it deadlocked with another transaction'],
  '42': ['permanent', "the table is not oncekey's, so give `table` another name"],
  '42501': ['permanent', 'the role needs SELECT, INSERT, UPDATE and DELETE on the table, or CREATE to migrate'],
  '42P01': [
    'permanent',
    'the table was not found, so run `store.migrate()` or the SQL of `oncekey schema`. If your SQL changes `search_path`, name the schema in `table`',
  ],
};

function sqlState(error: unknown): string | undefined {
  const { code, severity } = Object(error) as { code?: unknown; severity?: unknown };
  // A socket's `EPIPE` looks like a SQLSTATE too.
  return typeof code === 'string' && severity !== undefined ? code : undefined;
}

const lookUp = (code = ''): (typeof KNOWN)[string] | undefined => KNOWN[code] ?? KNOWN[code.slice(0, 2)];

/** What Postgres would say to a write, for where the store has found out sooner that the server takes none. */
export const readOnly = (): Error => Object.assign(new Error('Read-only.'), { code: '25006', severity: 'ERROR' });

/** A failover can leave a connection open on a reader. */
export const isReadOnly = (error: unknown): boolean => sqlState(error) === '25006';

/** The classes 08 and 57P are a broken connection and a server that is shutting down. */
export const spoilsConnection = (error: unknown): boolean => /^(08|57P|25006)/.test(sqlState(error) ?? '08');

export function reasonFor(error: unknown): string {
  if (error instanceof StoreError) return error.message;
  const code = sqlState(error);
  const failure = describeError(error);
  if (!code) return `the connection failed with ${failure}. Check the pool's host, \`ssl\` and NODE_EXTRA_CA_CERTS`;
  const { constraint } = error as { constraint?: string };
  return [`SQLSTATE ${code}`, lookUp(code)?.[1], constraint].filter(Boolean).join(': ');
}

/** Once a statement has been `sent`, only the server's own refusal shows that it did not land. */
export function toStoreError(cause: unknown, sent: boolean): StoreError {
  if (cause instanceof StoreError) return cause;
  const known = lookUp(sqlState(cause));
  const notApplied = !sent || known !== undefined;
  return new StoreError(known?.[0] ?? 'transient', `Postgres failed (${reasonFor(cause)}).`, { cause, notApplied });
}
