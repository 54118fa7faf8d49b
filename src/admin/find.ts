// Finds records: exactly one from what someone knows about it, those that match a filter, or an order's steps.
import { aString, checkOptions, type Rule } from '../core/check-options.js';
import type { StoredRecord } from '../core/record/record.js';
import { failureKind } from '../core/store/store.js';
import { checkKey, type Key, readable, recordId, stepId } from '../encoding/identity.js';
import { describeError, misconfigured } from '../errors.js';
import { type Access, pages, readLive } from './access.js';
import { AdminError, unreadableError } from './errors.js';
import type { Matcher } from './filter.js';
import { hasNames, isStepOf, type Names } from './names.js';
import type { AdminRecord } from './record.js';
import { unreadableView, viewOf } from './view.js';

/** An id, a key, a listed record, or a key with any of its other names. `step` names one step of that record. */
export type Selector =
  | string
  | { readonly id: string; readonly step?: string; readonly revision?: string; readonly over?: boolean }
  | (Omit<Names, 'key'> & { readonly key: Key; readonly step?: string });

/** `find` checks `id` and `key` itself, and `revision` and `over` are copied from a listed record. */
const anything: Rule = [() => true, ''];
const SELECTOR_RULES = {
  ...{ operation: aString, scope: aString, tenant: aString, step: aString },
  ...{ id: anything, key: anything, revision: anything, over: anything },
};

export function asRecordId(text: string): string | undefined {
  const id = text.trim().toLowerCase();
  return /^[\da-f]{64}$/.test(id) ? id : undefined;
}

function load(access: Access, id: string): Promise<StoredRecord | undefined> {
  return readLive(access, id).catch((error: unknown) => {
    throw failureKind(error) === 'unreadable' ? unreadableError(id, describeError(error)) : error;
  });
}

async function byKey(access: Access, names: Names & { key: string }): Promise<StoredRecord | undefined> {
  const { operation, tenant, scope, key } = names;
  if (operation !== undefined && (scope !== undefined || !access.store.scan)) {
    const record = await load(access, recordId({ operation, tenant, scope: scope ?? '', key }));
    if (record || tenant !== undefined || !access.store.scan) return record;
  }

  const found = new Map<string, StoredRecord>();
  for await (const { records } of pages(access, {})) {
    for (const record of records) {
      if (record.parentId === undefined && hasNames(record, names) !== 'no') found.set(record.id, record);
    }
  }
  // Text of 64 hex digits may be one record's id and another's key, so both are candidates.
  const id = (operation ?? tenant ?? scope) === undefined ? asRecordId(key) : undefined;
  const named = id === undefined ? undefined : await load(access, id);
  if (named) found.set(named.id, named);

  const [first, second] = found.values();
  if (!first) return undefined;
  if (!second && (first === named || hasNames(first, names) === 'yes')) return load(access, first.id);
  const problem = second ? `${found.size} records match` : 'A record matches, but its names are too long to be sure';
  const candidates = Array.from(found.values(), (record) => viewOf(record, access.clock.now()));
  throw new AdminError('ambiguous', `${problem}. Give its id, or its operation, scope and tenant.`, candidates);
}

/** Gives the whole record, as it is now. */
export async function find(access: Access, selector: Selector): Promise<StoredRecord | undefined> {
  const given: Omit<Names, 'key'> & { id?: unknown; key?: Key; step?: string } =
    typeof selector === 'string' ? { [asRecordId(selector) ? 'id' : 'key']: selector } : Object(selector);
  const id = typeof given.id === 'string' ? asRecordId(given.id) : undefined;
  const key = given.id === undefined ? checkKey(given.key) : undefined;
  if (id === undefined && key === undefined) {
    throw misconfigured('Name a record by its id of 64 hex digits, or by { operation, scope, key }.');
  }
  // With a misspelt `step` or `scope` ignored, another record would be settled. A listed record has more members.
  if (id === undefined || !('state' in given)) checkOptions("A record's selector", given, SELECTOR_RULES);
  const record = await (key === undefined ? load(access, id as string) : byKey(access, { ...given, key }));
  const { step } = given;
  if (!record || step === undefined || record.step === readable(step)) return record;
  return load(access, stepId(record.id, record.stepsToken ?? '', step));
}

export async function* list(access: Access, matcher: Matcher): AsyncGenerator<AdminRecord> {
  for await (const { records, unreadable } of pages(access, { unsettled: matcher.unsettled })) {
    const nowMs = access.clock.now();
    for (const record of records) if (matcher.matches(record, nowMs)) yield viewOf(record, nowMs);
    if (matcher.takesUnreadable) yield* unreadable.map(unreadableView);
  }
}

/** An order does not keep the names of its steps, so they are found by a scan: of the index, or of every record. */
export async function listSteps(access: Access, order: StoredRecord, indexed?: boolean): Promise<AdminRecord[]> {
  const steps: StoredRecord[] = [];
  for await (const { records } of pages(access, { unsettled: indexed })) {
    steps.push(...records.filter((step) => isStepOf(step, order)));
  }
  return steps.sort((a, b) => a.createdAtMs - b.createdAtMs).map((step) => viewOf(step, access.clock.now()));
}
