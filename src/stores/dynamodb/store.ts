// The store that both transports share.
import { aString, aWholeNumber, checkOptions, type Rule } from '../../core/check-options.js';
import { isMet } from '../../core/record/condition.js';
import { isRedacted, type StoredRecord } from '../../core/record/record.js';
import type { IdempotencyStore, Write, WriteOutcome } from '../../core/store/store.js';
import { misconfigured } from '../../errors.js';
import { fromItem, type Item } from './format.js';
import { largeValuesOf } from './large-values.js';
import { readLayout, type TableLayout } from './layout.js';
import { checkCommit } from './limits.js';
import { putRecord } from './put.js';
import { withReplayCache } from './replay-cache.js';
import { scan } from './scan.js';
import { openTable } from './table.js';
import type { Transport } from './transport.js';

export interface DynamoStoreOptions {
  /** The table's name or ARN. Default: the `IDEMPOTENCY_TABLE` environment variable. */
  readonly tableName?: string;
  /** The key and TTL names of an existing table. Default: the JSON in `IDEMPOTENCY_LAYOUT`, or else `id` alone. */
  readonly layout?: TableLayout;
  /** The index through which unsettled records are found. Default: `IDEMPOTENCY_INDEX`, or else the table is scanned. */
  readonly unsettledIndex?: string;
  /** Memory for answering replays without a call for up to 60 s, or 0 for none. Default: 8 MiB. */
  readonly cacheBytes?: number;
}

const rules: Record<keyof DynamoStoreOptions, Rule> = {
  tableName: aString,
  layout: [(value) => typeof value === 'object' && value !== null, 'an object'],
  unsettledIndex: aString,
  cacheBytes: aWholeNumber(0, 2 ** 32),
};

/** `connect` is called once the options have been checked. */
export function createStore(
  options: DynamoStoreOptions,
  extraRules: Record<string, Rule>,
  connect: () => Transport,
): IdempotencyStore {
  checkOptions('dynamoStore', options, { ...rules, ...extraRules });
  const tableName = (options.tableName ?? process.env.IDEMPOTENCY_TABLE)?.trim();
  if (!tableName) throw misconfigured('dynamoStore has no table. Pass `tableName`, or set IDEMPOTENCY_TABLE.');
  const indexName = (options.unsettledIndex ?? process.env.IDEMPOTENCY_INDEX)?.trim();
  const table = openTable(tableName, readLayout(options.layout), connect());
  const { cacheBytes = 8 * 1024 * 1024 } = options;
  const largeValues = largeValuesOf(table, cacheBytes > 0);
  const open = (item: Item | undefined, signal: AbortSignal): Promise<StoredRecord> | undefined =>
    item && largeValues.join(fromItem(item, table.layout), signal);

  async function write(given: Write, signal: AbortSignal): Promise<WriteOutcome> {
    const { record, writes } = given;
    const { condition } = writes ?? given;
    const commit = writes && checkCommit(writes, record);
    // A redacted record's parts go first, since nothing points at them once it has been written.
    const redacted = isRedacted(record) && (await table.get(record.id, signal));
    const head = redacted && fromItem(redacted, table.layout);
    if (head && isMet(condition, head)) await largeValues.erase(head, record.updatedAtMs, signal);

    const outcome = await putRecord(table, await largeValues.split(record, signal), condition, commit, signal);
    if (outcome.kind === 'rejected') return outcome;
    const current =
      outcome.kind === 'written' ? record : await open(outcome.item ?? (await table.get(record.id, signal)), signal);
    await largeValues.tidy(given, current, signal);
    return outcome.kind === 'written' ? outcome : { kind: 'blocked', current };
  }

  const store: IdempotencyStore = {
    place: { ...table.layout, table: tableName },
    write,
    read: async (id, signal) => open(await table.get(id, signal), signal),
    scan: (request, signal) => scan(table, indexName, request, signal),
  };
  return withReplayCache(store, cacheBytes);
}
