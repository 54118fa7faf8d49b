// What DynamoDB can hold. The memory store keeps to the same limits, so that tests meet them too.
import type { StoredRecord } from '../../core/record/record.js';
import { type CommitWrites, StoreError, type UserWrites } from '../../core/store/store.js';

/** The most of a result that one item holds, within DynamoDB's 400 KB. */
export const PART_BYTES = 380_000;

/** The marshaller travels with the writes, so that it stays out of a bundle that never calls `commit`. */
export interface DynamoCommit extends CommitWrites {
  /** The items in DynamoDB's wire form, under a document client's marshalling options. */
  marshal(options?: object): object[];
}

/** Throws unless DynamoDB can apply these writes in one transaction with the record. */
export function checkCommit(writes: UserWrites, { result }: StoredRecord): DynamoCommit {
  if (!('marshal' in writes)) throw new StoreError('permanent', 'This store takes `commit`, not `transaction`.');
  if (!result || result.length <= PART_BYTES) return writes as DynamoCommit;
  const message = `its result is over ${PART_BYTES} bytes when compressed. Return a reference instead.`;
  throw new StoreError('permanent', message);
}
