// A consumer may read the changes of the table that holds its own records. Claiming such a change would cause two
// more, without end, so those are acknowledged before anything is claimed.
import type { IdempotencyStore } from '../../../core/store/store.js';
import { misconfigured, unlessItThrows } from '../../../errors.js';
import type { EventRecord } from './records.js';

/** A parser may have replaced each `{ S: text }` with its text. */
type Item = Readonly<Record<string, { readonly S?: string } | undefined>>;

interface Change {
  readonly tableName?: string;
  readonly dynamodb?: { readonly Keys?: Item; readonly NewImage?: Item; readonly OldImage?: Item };
}

/** A record's id, which a part of a large value follows with its owner and number. */
const OWN_KEY = /^[\da-f]{64}(#[\w-]{22}(?:#input)?#\d+)?$/;

/** Takes a table's name, its ARN or its stream's. */
const nameIn = (arn: string): string | undefined => (arn.startsWith('arn:') ? arn.split('/')[1] : arn);

/** A table publishes its changes to its own stream, or to Kinesis as JSON. */
function changeIn(record: EventRecord): Change | undefined {
  if (record.dynamodb) return { tableName: nameIn(record.eventSourceARN ?? ''), dynamodb: record.dynamodb } as Change;
  const { data } = record.kinesis ?? record;
  if (typeof data !== 'string') return data as Change | undefined;
  const text = Buffer.from(data, 'base64').toString();
  return text.includes('"aws:dynamodb"') ? unlessItThrows(() => JSON.parse(text)) : undefined;
}

export function isOwnItem({ place }: IdempotencyStore, record: EventRecord): boolean {
  const change = place && changeIn(record);
  if (!place || !change || change.tableName !== nameIn(place.table)) return false;
  const { Keys, NewImage, OldImage } = change.dynamodb ?? {};
  const image = NewImage ?? OldImage;
  const has = (...names: string[]): boolean => names.every((name) => image?.[name] !== undefined);
  // Two consumers with a prefix each would feed one another in the same way.
  if (has('ok_fingerprint', 'ok_owner')) return true;

  const attribute = Keys?.[place.partitionKey];
  const key = String(attribute?.S ?? attribute);
  const match = key.startsWith(place.prefix) && OWN_KEY.exec(key.slice(place.prefix.length));
  if (!match) return false;
  if (place.prefix || match[1]) return true;
  // With no prefix, the application's own keys may be hashes too.
  if (image) return has('fingerprint', 'owner', 'lease');
  throw misconfigured(
    "This stream is of the store's own table, and without an image the store's items cannot be told from yours. " +
      'Give the stream the view NEW_AND_OLD_IMAGES, or give the store a table of its own.',
  );
}
