import { checkOptions, hasMethods, type Rule } from '../../core/check-options.js';
import { type IdempotencyStore, StoreError } from '../../core/store/store.js';
import { connectionsOf, type PostgresPool } from './connections.js';
import { OpenTransaction } from './open-transaction.js';
import { aTableName, DEFAULT_TABLE, migration, type PostgresSchemaOptions } from './schema.js';
import { Session } from './session.js';
import { Table } from './table.js';
import { type Transaction, transactionOn } from './transaction.js';

export type { PostgresPool } from './connections.js';
export { type PostgresSchemaOptions, postgresSchema } from './schema.js';
export { type Transaction, transaction } from './transaction.js';

export interface PostgresStoreOptions extends PostgresSchemaOptions {
  /** A pg `Pool` that connects to the primary. Required. */
  readonly pool: PostgresPool;
}

export interface PostgresStore extends Required<Omit<IdempotencyStore, 'place'>> {
  /** Makes the table if it is missing. Many processes may call this at once. */
  migrate(): Promise<void>;
}

const aPool: Rule = [
  (value) => hasMethods(value, 'connect') && !hasMethods(value, 'escapeIdentifier'),
  'a pg Pool, not a single Client or a URL',
];

/** Keeps records in a Postgres table, and lets `transaction` join the work's own statements to its completion. */
export function postgresStore(options: PostgresStoreOptions): PostgresStore {
  checkOptions('postgresStore', options, { pool: aPool, table: aTableName }, ['pool']);
  const { pool, table: name = DEFAULT_TABLE } = options;
  const connections = connectionsOf(pool);
  const table = new Table(name);
  const transactionsTable = new Table(name, { inTransaction: true });

  return {
    async write({ record, condition, writes, urgent }, signal) {
      if (!writes) {
        const outcome = await connections.use(signal, (query) => table.write(query, record, condition), urgent);
        return outcome.kind === 'written' ? { kind: 'written' } : outcome;
      }
      if (writes.kind === 'transaction' && writes.transaction instanceof OpenTransaction) {
        return writes.transaction.complete(record, writes.condition, signal);
      }
      throw new StoreError('permanent', 'A Postgres store takes `transaction`, not `commit`.');
    },

    read: (id, signal) => connections.use(signal, (query) => table.read(query, id)),
    scan: (request, signal) => connections.use(signal, (query) => table.scan(query, request)),
    prune: (nowMs, signal) => connections.use(signal, (query) => table.prune(query, nowMs)),

    async begin(callback, stopSignsOfLife) {
      const open = await OpenTransaction.begin(connections, transactionsTable);
      try {
        const session = new Session(open.borrowed, open.isolation, stopSignsOfLife);
        const result = await session.run(() => (callback as (tx: Transaction) => unknown)(transactionOn(session)));
        return { result, writes: { kind: 'transaction', transaction: open, close: () => open.close() } };
      } catch (error) {
        await open.close();
        throw error;
      }
    },

    async migrate() {
      await connections.use(new AbortController().signal, (query) => query(migration(name)));
    },
  };
}
