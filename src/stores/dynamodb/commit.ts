// Checks the user's writes and wraps them for the core. Each entry point brings its own marshaller.

import { wrapWrites } from '../../core/run/user-writes.js';
import { StoreError } from '../../core/store/store.js';
import { IdempotencyError } from '../../errors.js';
import type { DynamoCommit } from './limits.js';

/** Puts an item, a key or an expression's values in the wire form, under a document client's options. */
export type Marshal = (values: object, options?: object) => object;

/** DynamoDB takes 100 items in a transaction, and the record is one. */
const MAX_WRITES = 99;
const ACTIONS = ['Put', 'Update', 'Delete', 'ConditionCheck'];

function marshalWrite(marshal: Marshal, write: object, index: number, options?: object): object {
  const [action, members] = Object.entries(write).find(([, value]) => value) as [string, Record<string, unknown>];
  const marshalled = { ...members };
  try {
    for (const name of ['Item', 'Key', 'ExpressionAttributeValues']) {
      const values = members[name];
      if (!values) continue;
      const entries = values instanceof Map ? [...values] : Object.entries(values);
      // A document client leaves out an undefined attribute, and refuses only a nested one.
      marshalled[name] = marshal(Object.fromEntries(entries.filter(([, value]) => value !== undefined)), options);
    }
  } catch (cause) {
    const message = `Your write at index ${index} has a value that DynamoDB cannot hold, such as a Date or a nested undefined.`;
    throw new StoreError('permanent', message, { cause });
  }
  return { [action]: marshalled };
}

function isWrite(write: unknown): boolean {
  const given = Object.entries(write ?? {}).filter(([, value]) => value);
  return given.length === 1 && given.every(([action, members]) => ACTIONS.includes(action) && members.TableName);
}

export function commitWith<Result>(marshal: Marshal, result: Result, writes: readonly object[]): Result {
  if (!Array.isArray(writes) || writes.length > MAX_WRITES) {
    throw new IdempotencyError(
      'commit-failed',
      `commit takes the result, then an array of at most ${MAX_WRITES} writes.`,
    );
  }
  const items: object[] = [...writes];
  const index = items.findIndex((write) => !isWrite(write));
  if (index !== -1) {
    const message = `Your write at index ${index} must be one of ${ACTIONS.join(', ')}, with a TableName.`;
    throw new IdempotencyError('commit-failed', message, { index });
  }
  const marshalAll = (options?: object): object[] =>
    items.map((write, at) => marshalWrite(marshal, write, at, options));
  const commit: DynamoCommit = { kind: 'commit', items, marshal: marshalAll };
  return wrapWrites({ result, writes: commit }) as Result;
}
