// One record of a batch, and the id that its work runs under.
import type { Identity } from '../../../core/adapter.js';
import type { Call } from '../../../core/call.js';
import { readKey } from '../../../core/claim/identify.js';
import type { Policy } from '../../../core/policy.js';
import { type Refusal, unlessItThrows } from '../../../errors.js';
import { eventSource, keyHint } from '../sources.js';
import type { Delivered } from './delivery.js';

export interface Job extends Delivered {
  readonly index: number;
  identity: Identity;
  /** Absent if reading it has failed. */
  key?: string;
  /** Kept, so that the record is hashed and its `scope` is called only once. */
  call?: Promise<Call | Refusal>;
  /** Set once its record is being read ahead of its turn. */
  wasCompleted?: Promise<boolean>;
  /** The record may be acknowledged. */
  done: boolean;
}

/** Only a message with one of these words is worth parsing. JSON may also spell them with `\u` escapes. */
const MAY_BE_EVENT = /"detail-type"|"aws:s3"|\\u00[2-7]/;

/** An identity shares its fingerprint with its earlier one, and a large record should be hashed only once. */
function once(fingerprint: () => string): () => string {
  let known: string | undefined;
  return () => (known ??= fingerprint());
}

/** S3 and EventBridge may put one event in a queue twice, under two SQS ids, or through SNS under two of its ids. */
function eventIn({ message, id, sourceArn }: Delivered, whole: Identity): Identity | undefined {
  const event = typeof message === 'string' ? MAY_BE_EVENT.test(message) && JSON.parse(message) : message;
  if (event?.Records?.[0]?.eventSource !== 'aws:s3' && event?.['detail-type'] === undefined) return undefined;
  const source = eventSource(event);
  const key = source.key?.();
  if (typeof key !== 'string' || key.trim() === '' || (key === id.key && id.keyOrigin)) return undefined;
  const fingerprint = once(source.fingerprint);
  // Release 0.1.0 ran it under the message's id. The message's text is hashed only if a record is found there.
  const earlier = { ...whole, fingerprint, formerFingerprint: whole.fingerprint };
  // One event may be sent to several queues, and each must have its turn.
  return { keyHint, key: () => key, keyOrigin: sourceArn, fingerprint, earlier };
}

function defaultIdentity(item: Delivered, whole: Identity): Identity {
  const { id, part } = item;
  if (part === undefined) return unlessItThrows(() => eventIn(item, whole)) ?? whole;
  // One part of an aggregate keeps the aggregate's id, and says which part it is. The guard chooses that part.
  return { ...whole, key: () => id.key && `${id.key}/${part}`, earlier: { ...whole, comparisons: () => ({ part }) } };
}

/** Calls the user's `key` here, once, since the order of work depends on it. The identity then carries its answer. */
export function toJob(policy: Policy, item: Delivered, index: number, context: unknown): Job {
  const whole: Identity = { ...item.id, keyHint, key: () => item.id.key, fingerprint: once(item.id.fingerprint) };
  // A business key means the same in every queue and stream.
  const identity = policy.key ? { ...whole, keyOrigin: undefined, key: () => job.key } : defaultIdentity(item, whole);
  const job: Job = { ...item, index, identity, done: false };
  try {
    job.key = readKey(policy, identity, item.record, context);
  } catch (error) {
    failLater(job, error);
  }
  return job;
}

/** Makes the job fail with `error` when its turn comes, before anything is claimed. */
export function failLater(job: Job, error: unknown): void {
  const key = (): never => {
    throw error;
  };
  job.identity = { ...job.identity, key };
}
