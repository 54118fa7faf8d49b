// Format 1 on Postgres and Valkey. Only what a condition tests, and bytes, are kept apart. The rest is one JSON text,
// so a new optional field needs no migration.
import { STATES, type State, type StoredRecord } from '../core/record/record.js';
import type { ScanPage, StoreError } from '../core/store/store.js';
import { asBuffer, escapeUnit } from '../encoding/bytes.js';
import { unlessItThrows } from '../errors.js';
import { checkFormat, damaged, FORMAT } from './unreadable.js';

const NUMBERS = ['updatedAtMs', 'leaseEndsAtMs', 'expiresAtSeconds'] as const;
const REQUIRED_DETAILS = {
  fingerprint: 'string',
  attempt: 'number',
  createdAtMs: 'number',
  retentionSeconds: 'number',
  operation: 'string',
  scope: 'string',
  key: 'string',
};

export const TEXT_FIELDS = ['format', 'state', 'owner', 'stepsToken', ...NUMBERS, 'details'] as const;
export const BYTE_FIELDS = ['result', 'input'] as const;

export type FlatRecord = { readonly id: string } & { [Field in (typeof TEXT_FIELDS)[number]]?: string } & {
  [Field in (typeof BYTE_FIELDS)[number]]?: Buffer;
};

export function flatten(record: StoredRecord): FlatRecord {
  const { id, state, owner, stepsToken, updatedAtMs, leaseEndsAtMs, expiresAtSeconds, result, input, ...details } =
    record;
  return {
    id,
    format: FORMAT,
    state,
    owner,
    stepsToken,
    updatedAtMs: String(updatedAtMs),
    leaseEndsAtMs: String(leaseEndsAtMs),
    expiresAtSeconds: String(expiresAtSeconds),
    // Plain ASCII, so that a database in any encoding takes any key.
    details: JSON.stringify(details).replace(/[\u0080-\uffff]/g, escapeUnit),
    result: result && asBuffer(result),
    input: input && asBuffer(input),
  };
}

export function unflatten(flat: FlatRecord): StoredRecord {
  checkFormat(flat.format);
  if (!STATES.includes(flat.state as State)) throw damaged('state');
  if (!flat.owner) throw damaged('owner');
  const record: Record<string, unknown> = unlessItThrows(() => Object(JSON.parse(flat.details ?? '')));
  if (!record) throw damaged('details');
  for (const [name, type] of Object.entries(REQUIRED_DETAILS)) if (typeof record[name] !== type) throw damaged(name);
  for (const name of NUMBERS) {
    record[name] = Number(flat[name] || Number.NaN);
    if (!Number.isFinite(record[name])) throw damaged(name);
  }
  for (const name of ['id', 'state', 'owner', 'stepsToken', ...BYTE_FIELDS] as const) {
    if (flat[name] !== undefined) record[name] = flat[name];
  }
  return record as unknown as StoredRecord;
}

/** One damaged record must not hide the rest of its page. */
export function toPage(flats: readonly FlatRecord[], cursor: unknown): ScanPage {
  const records: StoredRecord[] = [];
  const unreadable: { id: string; problem: string }[] = [];
  for (const flat of flats) {
    try {
      records.push(unflatten(flat));
    } catch (error) {
      unreadable.push({ id: flat.id, problem: (error as StoreError).message });
    }
  }
  return { records, unreadable, cursor };
}
