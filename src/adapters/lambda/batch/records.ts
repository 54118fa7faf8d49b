// Where each batch source keeps a record's redelivery id, its message and its place in the order.
import type { DynamoDBRecord, KinesisStreamRecord, MSKRecord, SQSRecord } from 'aws-lambda';
import type { Identity } from '../../../core/adapter.js';
import { fingerprintOf, fingerprintOfPayload } from '../../../encoding/fingerprint.js';
import { unlessItThrows } from '../../../errors.js';
import { isKafka } from '../batch-events.js';
import { messageFingerprint, snsEnvelope } from '../sources.js';

/** Kafka names these on the batch, and a pipe on each record. */
export interface Origin {
  readonly eventSource?: string;
  readonly eventSourceArn?: string;
  /** A list, once a parser has split it. */
  readonly bootstrapServers?: string | readonly string[];
}

/** Code that unpacks an aggregate adds `subSequenceNumber`. */
type KinesisPayload = KinesisStreamRecord['kinesis'] & { subSequenceNumber?: number | string | null };

/** A record from any source. A pipe puts the members of `kinesis` on the record itself. */
export type EventRecord = Origin &
  Partial<
    SQSRecord & DynamoDBRecord & MSKRecord & KinesisPayload & { kinesis: KinesisPayload; originalValue: unknown }
  >;

type Content = Pick<Identity, 'fingerprint' | 'formerFingerprint'>;

export interface KafkaIdentifier {
  partition: string;
  offset: number;
}

export interface BatchItem {
  /** What tells one message from another, however often it is delivered. */
  readonly id: Content & { readonly key: string | undefined; readonly keyOrigin?: string };
  /** What an SQS record says, without the SNS envelope around it. */
  readonly message?: unknown;
  /** Its place in a Kinesis aggregate that the user has unpacked. All parts of an aggregate have one `id`. */
  readonly part?: number;
  /** What Lambda wants to hear if the record fails. */
  readonly itemIdentifier: string | KafkaIdentifier | undefined;
  readonly sourceArn: string | undefined;
  /** An SQS group, whose order is always kept. */
  readonly group?: string;
  /** A shard or partition, which is delivered again from its first failure on. */
  readonly shard?: string;
}

/** A stream sends base64, unless a parser has decoded it. `asWorkSeesIt` may run such a parser, and so may throw. */
function streamContent(data: unknown, asWorkSeesIt = (): unknown => data): Content {
  return {
    fingerprint() {
      const bytes = typeof data === 'string' ? Buffer.from(data, 'base64') : undefined;
      return bytes && bytes.toString('base64') === data ? fingerprintOfPayload(bytes) : messageFingerprint(data);
    },
    // Release 0.2.0 took any text for base64, in which 1.50 and 150 are the same.
    formerFingerprint: () => unlessItThrows(() => messageFingerprint(asWorkSeesIt(), 'base64')),
  };
}

function sqsItem(record: EventRecord): BatchItem {
  const { body, messageId, eventSourceARN: sourceArn } = record;
  const group = record.attributes?.MessageGroupId ?? undefined;
  const envelope = snsEnvelope(body);
  const message = envelope ? envelope.Message : body;
  const fingerprint = (): string => messageFingerprint(message);
  return {
    // Every subscribed queue gets the same SNS id, and each must have its turn.
    id: envelope ? { key: envelope.MessageId, keyOrigin: sourceArn, fingerprint } : { key: messageId, fingerprint },
    message,
    itemIdentifier: messageId,
    sourceArn,
    // Fair queues have group ids too. Keeping an order that is not needed is the safer mistake.
    group: group !== undefined || sourceArn?.endsWith('.fifo') ? `group ${group}` : undefined,
  };
}

function kinesisItem(record: EventRecord): BatchItem {
  const { eventID, eventSourceARN: sourceArn } = record;
  const { data, sequenceNumber, subSequenceNumber: part = null } = record.kinesis ?? record;
  return {
    // An event id is unique only within its stream.
    id: { key: eventID, keyOrigin: sourceArn, ...streamContent(data) },
    part: part === null ? undefined : Number(part),
    itemIdentifier: sequenceNumber,
    sourceArn,
    shard: 'shard',
  };
}

function dynamoItem({ eventID, eventName, dynamodb, eventSourceARN }: EventRecord): BatchItem {
  const { Keys, NewImage, OldImage, SequenceNumber } = dynamodb ?? {};
  return {
    id: { key: eventID, fingerprint: () => fingerprintOf([eventName, Keys, NewImage, OldImage]) },
    itemIdentifier: SequenceNumber,
    sourceArn: eventSourceARN,
    shard: 'shard',
  };
}

function kafkaItem(record: EventRecord, origin: Origin): BatchItem {
  const { topic, partition, offset } = record;
  // Inside Powertools' kafkaConsumer, reading `value` decodes it and may throw. That is left to the work.
  const content = streamContent('originalValue' in record ? record.originalValue : record.value, () => record.value);
  const shard = `${topic}-${partition}`;
  const placed = topic && /^\d+ \d+$/.test(`${partition} ${offset}`);
  // A self-managed cluster has no name but its servers, whose order is not promised.
  const servers = origin.bootstrapServers
    ?.toString()
    .toLowerCase()
    .match(/[^\s,]+/g);
  return {
    id: { key: `${shard}@${offset}`, keyOrigin: origin.eventSourceArn ?? servers?.sort().join(), ...content },
    itemIdentifier: placed ? { partition: shard, offset: Number(offset) } : undefined,
    sourceArn: origin.eventSourceArn,
    shard,
  };
}

export function batchItem(record: EventRecord, origin: Origin = record): BatchItem | undefined {
  if (typeof record !== 'object' || record === null) return undefined;
  if (isKafka(origin)) return kafkaItem(record, origin);
  if (record.eventSource === 'aws:sqs') return sqsItem(record);
  if (record.eventSource === 'aws:kinesis') return kinesisItem(record);
  return record.eventSource === 'aws:dynamodb' ? dynamoItem(record) : undefined;
}
