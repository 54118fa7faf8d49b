// Where each AWS event source keeps its redelivery id and its message.
import type { EventBridgeEvent, S3EventRecord, SNSEventRecord, SNSMessage, SQSRecord } from 'aws-lambda';
import type { Identity } from '../../core/adapter.js';
import { fingerprintOf, fingerprintOfPayload } from '../../encoding/fingerprint.js';
import { unlessItThrows } from '../../errors.js';
import { refuseBatch } from './batch-events.js';
import { comparedWhole } from './legacy.js';

/** A parser may already have replaced the text with its value. */
export function messageFingerprint(message: unknown, encoding: BufferEncoding = 'utf8'): string {
  return typeof message === 'string' ? fingerprintOfPayload(Buffer.from(message, encoding)) : fingerprintOf(message);
}

/** SNS may put one message in a queue twice, under two SQS ids. Its own id is in the envelope. */
export function snsEnvelope(body: unknown): SNSMessage | undefined {
  const parsed = typeof body === 'string' ? body.includes('TopicArn') && unlessItThrows(() => JSON.parse(body)) : body;
  return parsed?.Type === 'Notification' && parsed.TopicArn && parsed.MessageId ? parsed : undefined;
}

type EventRecord = Partial<SNSEventRecord & S3EventRecord>;
type AwsEvent = Partial<EventBridgeEvent<string, unknown> & { Records: EventRecord[] }>;

export const keyHint = 'Have the `key` option return a value that is the same on every delivery, such as an order id.';

const SQS_DELIVERY = /^(body|messageAttributes|messageId|receiptHandle|attributes|md5Of.*|eventSourceARN|awsRegion)$/;
export const isTracing = (name: string): boolean => /trace|baggage|datadog|newrelic|^(x-)?b3/i.test(name);

export function except(isLeftOut: (name: string) => boolean, members?: object): object {
  return Object.fromEntries(Object.entries(members ?? {}).filter(([name]) => !isLeftOut(name)));
}

/** What the sender said, and whatever the user has added, without what changes from one delivery to the next. */
function sqsRecordFingerprint(record: SQSRecord): string {
  const envelope = snsEnvelope(record.body);
  const message = messageFingerprint(envelope ? envelope.Message : record.body);
  const added = except((name) => SQS_DELIVERY.test(name), record);
  return fingerprintOf([message, except(isTracing, record.messageAttributes), added]);
}

/** For a function's input, or an event that names no redelivery id. */
export function inputSource(input: unknown): Identity {
  if (Object(input).eventSource !== 'aws:sqs') return { keyHint, fingerprint: () => fingerprintOf(input) };
  return { keyHint, fingerprint: () => sqsRecordFingerprint(Object(input)), ...comparedWhole(input) };
}

function s3Key({ s3, eventName, eventTime }: EventRecord): string | undefined {
  const object = s3?.object;
  // Only puts and deletes have a sequencer.
  const change = object?.sequencer ?? (eventTime && `${object?.versionId ?? ''}@${eventTime}`);
  return object?.key && change && `${s3?.bucket?.name}/${object.key}#${eventName}#${change}`;
}

/** SNS and S3 send one record at a time. Should there be more, the delivery as a whole is the unit. */
function joinKeys(keys: (string | undefined)[]): string | undefined {
  return keys.every(Boolean) ? keys.join(' ') : undefined;
}

/** For an event that is handled whole. */
export function eventSource(event: unknown): Identity {
  refuseBatch(event);
  const base = inputSource(event);
  const { Records, id, source, 'detail-type': detailType, detail }: AwsEvent = Object(event);
  const records = Array.isArray(Records) ? Records : [];
  if (records[0]?.EventSource === 'aws:sns') {
    return {
      ...base,
      key: () => joinKeys(records.map(({ Sns }) => Sns?.MessageId)),
      fingerprint: () => fingerprintOf(records.map(({ Sns }) => messageFingerprint(Sns?.Message))),
    };
  }
  if (records[0]?.eventSource === 'aws:s3') {
    return {
      ...base,
      key: () => joinKeys(records.map(s3Key)),
      fingerprint: () =>
        fingerprintOf(records.map(({ eventName, s3 }) => [eventName, s3?.bucket?.name, s3?.object?.key])),
    };
  }
  if (typeof detailType !== 'string' || typeof source !== 'string') return base;
  return { ...base, key: () => id, fingerprint: () => fingerprintOf([source, detailType, detail]) };
}
