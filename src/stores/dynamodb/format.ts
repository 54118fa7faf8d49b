// Format 1: how records and conditions are written in DynamoDB. docs/stored-format.md describes it.
import type { Condition } from '../../core/record/condition.js';
import { STATES, type State, type StoredRecord } from '../../core/record/record.js';
import { isOpen } from '../../core/record/status.js';
import { checkFormat, damaged, FORMAT } from '../unreadable.js';
import { DEFAULT_LAYOUT, idOf, keyOf, type Layout, NAMESPACE, UNSETTLED } from './layout.js';

/** A record as its own item holds it. A large result or input is in other items, which these members name. */
export interface Head extends StoredRecord {
  readonly parts?: number;
  readonly inputOwner?: string;
  readonly inputParts?: number;
  readonly inputExpiresAtSeconds?: number;
}

export function withoutPointers(head: Head): StoredRecord {
  const { parts, inputOwner, inputParts, inputExpiresAtSeconds, ...record } = head;
  return record;
}

interface Attribute {
  readonly S?: string;
  readonly N?: string;
  readonly B?: Uint8Array;
  readonly BOOL?: boolean;
}

export type Item = Record<string, Attribute>;

/** More than the largest result needs, so that a damaged count cannot start endless reads. */
const MAX_PARTS = 32;

/** Each field's attribute and type. Names are short because DynamoDB bills for them. */
const ATTRIBUTES: Record<keyof Head, readonly [name: string, type: keyof Attribute, optional?: true]> = {
  id: ['id', 'S'],
  state: ['state', 'S'],
  owner: ['owner', 'S'],
  fingerprint: ['fingerprint', 'S'],
  attempt: ['attempt', 'N'],
  createdAtMs: ['created', 'N'],
  updatedAtMs: ['updated', 'N'],
  leaseEndsAtMs: ['lease', 'N'],
  retentionSeconds: ['retention', 'N'],
  expiresAtSeconds: ['expiration', 'N'],
  stepsToken: ['life', 'S', true],
  stepsExpireAtSeconds: ['stepsExpire', 'N', true],
  step: ['step', 'S', true],
  parentId: ['parent', 'S', true],
  result: ['result', 'B', true],
  parts: ['parts', 'N', true],
  operation: ['operation', 'S'],
  tenant: ['tenant', 'S', true],
  scope: ['scope', 'S'],
  key: ['key', 'S'],
  requestId: ['request', 'S', true],
  settledBy: ['settledBy', 'S', true],
  reason: ['reason', 'S', true],
  compared: ['compared', 'S', true],
  silentAtMs: ['silent', 'N', true],
  cause: ['cause', 'S', true],
  route: ['route', 'S', true],
  http: ['http', 'BOOL', true],
  unfinished: ['unfinished', 'BOOL', true],
  resultDueAtMs: ['resultDue', 'N', true],
  input: ['input', 'B', true],
  inputOwner: ['inputOwner', 'S', true],
  inputParts: ['inputParts', 'N', true],
  inputExpiresAtSeconds: ['inputExpires', 'N', true],
  resumes: ['resumes', 'N', true],
  resumeAtMs: ['resumeAt', 'N', true],
  execution: ['execution', 'S', true],
  envelope: ['envelope', 'BOOL', true],
  encrypted: ['encrypted', 'BOOL', true],
};

const FIELDS = Object.keys(ATTRIBUTES) as (keyof Head)[];

function nameOf(layout: Layout, field: keyof Head): string {
  if (field === 'id') return layout.partitionKey;
  return field === 'expiresAtSeconds' ? layout.ttl : layout.namespace + ATTRIBUTES[field][0];
}

/** All of a record's attributes but its result and input, which may be large and private. */
export function listedAttributes(layout: Layout): string[] {
  const fields = FIELDS.filter((field) => ATTRIBUTES[field][1] !== 'B');
  return [`${layout.namespace}format`, ...fields.map((field) => nameOf(layout, field))];
}

function toAttribute(field: keyof Head, value: string | number | boolean | Uint8Array): Attribute {
  const type = ATTRIBUTES[field][1];
  // `{ [type]: value }` would be several times slower, and every write makes twenty of these.
  if (type === 'S') return { S: value as string };
  if (type === 'N') return { N: String(value) };
  return type === 'B' ? { B: value as Uint8Array } : { BOOL: value as boolean };
}

export function toItem(head: Head, layout = DEFAULT_LAYOUT): Item {
  const item: Item = keyOf(layout, head.id);
  item[`${layout.namespace}format`] = { N: FORMAT };
  for (const field of FIELDS) {
    const value = head[field];
    if (value !== undefined && field !== 'id') item[nameOf(layout, field)] = toAttribute(field, value);
  }
  // Ids are hashes, so these values spread evenly over the index's partitions.
  if (isOpen(head)) item[UNSETTLED] = { S: NAMESPACE + head.id.slice(0, 8) };
  return item;
}

export function fromItem(item: Item, layout: Layout): Head {
  checkFormat(item[`${layout.namespace}format`]?.N, `${layout.namespace}format`);
  const head: Record<string, unknown> = {};
  for (const field of FIELDS) {
    const [, type, optional] = ATTRIBUTES[field];
    const name = nameOf(layout, field);
    if (optional && item[name] === undefined) continue;
    const value = item[name]?.[type];
    if (value === undefined || !isPossible(field, value)) throw damaged(name);
    head[field] = type === 'N' ? Number(value) : value;
  }
  head.id = idOf(layout, item);
  return head as unknown as Head;
}

function isPossible(field: keyof Head, value: unknown): boolean {
  if (field === 'state') return STATES.includes(value as State);
  return (field !== 'parts' && field !== 'inputParts') || (/^\d+$/.test(value as string) && Number(value) <= MAX_PARTS);
}

/** Names and values travel as placeholders, never as part of the expression. */
export function toExpression(condition: Condition, layout: Layout): object {
  const names: Record<string, string> = {};
  const values: Item = {};
  let count = 0;
  const alternatives = condition.map((tests) =>
    tests
      .map(([field, operator, value]) => {
        const name = `#${ATTRIBUTES[field][0]}`;
        names[name] = nameOf(layout, field);
        if (operator === 'absent') return `attribute_not_exists(${name})`;
        const placeholder = `:v${count++}`;
        values[placeholder] = toAttribute(field, value);
        if (field !== 'expiresAtSeconds' || !layout.namespace) return `${name} ${operator} ${placeholder}`;
        // The application's items have the TTL attribute too, and an expired one is still not ours to replace.
        names['#owner'] = nameOf(layout, 'owner');
        return `${name} ${operator} ${placeholder} AND attribute_exists(#owner)`;
      })
      .join(' AND '),
  );
  return {
    // AND binds tighter than OR.
    ConditionExpression: alternatives.join(' OR '),
    ExpressionAttributeNames: names,
    // DynamoDB refuses an empty map.
    ExpressionAttributeValues: count > 0 ? values : undefined,
  };
}
