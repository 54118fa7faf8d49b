// Erases what the records of one customer or tenant hold, and keeps their keys taken.
import pMap from 'p-map';
import { aBoolean, aFunction, aWholeNumber, type Rule } from '../core/check-options.js';
import { isRedacted, type StoredRecord } from '../core/record/record.js';
import { needsSettling, statusOf } from '../core/record/status.js';
import { redaction } from '../core/record/transitions.js';
import { readRecord, writeRecord } from '../core/store/retries.js';
import { misconfigured } from '../errors.js';
import { type Access, budgetOf, CONCURRENCY, pages } from './access.js';
import { logFailure } from './errors.js';
import { FILTER_RULES, type Filter, matcherFor } from './filter.js';
import { hasNames, isStepOf } from './names.js';
import type { AdminRecord } from './record.js';
import { unreadableView, viewOf } from './view.js';

/** It needs a `scope` or a `tenant`. The steps of a record that matches go with it. */
export interface RedactOptions extends Filter {
  /** Counts, but writes nothing. Default: no. */
  readonly dryRun?: boolean;
  /** How many records are handled at once. Default: 10. */
  readonly concurrency?: number;
  /** Is told about each record, as it was before. Default: unreadable records are logged. */
  readonly onOutcome?: (told: { record: AdminRecord; outcome: keyof RedactResult | 'unreadable' }) => unknown;
}

/** Each step counts as a record. */
export interface RedactResult {
  readonly redacted: number;
  /** The records that were left, because they or their orders are running or unknown. */
  readonly unsettled: number;
}

export const REDACT_RULES: Record<keyof RedactOptions, Rule> = {
  ...FILTER_RULES,
  dryRun: aBoolean,
  concurrency: aWholeNumber(1, 1000),
  onOutcome: aFunction,
};

/** The queue's or stream's ARN, or Kafka's brokers, that a batch handler may put before the scope that it was given. */
const SOURCE = /^(arn:\S+|\S+:\d{4,5}) /;

const underBothScopes = (record: StoredRecord): StoredRecord[] => [
  record,
  { ...record, scope: record.scope.replace(SOURCE, '') },
];

export async function redact(access: Access, options: RedactOptions): Promise<RedactResult> {
  const { scope, tenant, dryRun, concurrency = CONCURRENCY, onOutcome } = options;
  if (!scope?.trim() && !tenant?.trim()) throw misconfigured('To redact, give a scope or a tenant that is not empty.');
  // With a customer's missing id taken for "any", every customer of the tenant would be erased.
  const unset = Object.entries(options).find(([name, value]) => name in FILTER_RULES && value === undefined);
  if (unset) throw misconfigured(`admin.redact was given \`${unset[0]}\` as undefined. Give a value, or leave it out.`);
  const { clock } = access;
  const { matches } = matcherFor(options, clock.now());
  const counts = { redacted: 0, unsettled: 0 };
  const orderIds = new Set<string>();
  const withStepInUse = new Set<string>();
  const read = (id: string): Promise<StoredRecord | undefined> => readRecord(access, id, budgetOf(access));
  const isTheirs = (record: StoredRecord): boolean => hasNames(record, { scope, tenant }) === 'yes';
  const isInUse = (record: StoredRecord): boolean =>
    statusOf(record, clock.now()) === 'running' || needsSettling(record, clock.now());

  async function redactOne(id: string): Promise<void> {
    const seen = await read(id);
    if (!seen || isRedacted(seen)) return;
    const parent = seen.parentId === undefined ? undefined : await read(seen.parentId);
    const order = parent && isStepOf(seen, parent) ? parent : undefined;
    const withOrder = order ? [seen, order] : [seen];
    if (!withOrder.flatMap(underBothScopes).some((record) => matches(record, clock.now()))) return;
    if (order && isInUse(seen)) withStepInUse.add(order.id);
    // An order waits for its unknown step. Once redacted it has no scope, so a result stored later could not be found.
    let isLeft = withOrder.some(isInUse) || (withStepInUse.has(id) && seen.state !== 'completed');
    if (!isLeft && !dryRun) {
      isLeft = (await writeRecord(access, redaction(seen, clock.now()), budgetOf(access))).kind !== 'written';
    }
    const outcome = isLeft ? 'unsettled' : 'redacted';
    counts[outcome]++;
    await onOutcome?.({ record: viewOf(seen, clock.now()), outcome });
  }

  for await (const { records, unreadable } of pages(access, { expired: true })) {
    const theirs = records.filter((record) => underBothScopes(record).some(isTheirs));
    for (const { id, stepsToken } of theirs) if (stepsToken !== undefined) orderIds.add(id);
    const ids = theirs.map(({ id }) => id).filter((id) => !orderIds.has(id));
    await pMap(ids, redactOne, { concurrency });
    for (const record of unreadable.map(unreadableView)) {
      if (onOutcome) await onOutcome({ record, outcome: 'unreadable' });
      else logFailure(access, 'A record cannot be read, so it was not redacted, whoever it belongs to.', record);
    }
  }
  // Orders go last. A step may match only through its order, which must keep its names if this run is stopped halfway.
  await pMap(orderIds, redactOne, { concurrency });
  return counts;
}
