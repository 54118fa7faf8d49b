import { aStore, checkOptions, type Rule } from '../core/check-options.js';
import type { StoredRecord } from '../core/record/record.js';
import type { IdempotencyStore } from '../core/store/store.js';
import { misconfigured } from '../errors.js';
import { SEALED, seal, unseal } from './sealing.js';

export interface EncryptionOptions {
  /** Keys of 32 bytes each, in base64. The first seals, and any of them opens. Required. */
  readonly keys: readonly string[];
}

const isKey = (key: unknown): boolean => typeof key === 'string' && /^[\w+/-]{43}=?$/.test(key.trim());

const someKeys: Rule = [
  (keys) => Array.isArray(keys) && keys.length > 0 && [...keys].every(isKey),
  'an array of one or more keys, each of 32 bytes in base64. Make one with `openssl rand -base64 32`',
];

/**
 * The bytes that the inner store has for each value. A store knows a large value's parts by the identity of its array,
 * so a value is sealed once, and one that was read is written back as it was. A sweep reads and writes through
 * different stores, so they all share this.
 */
const storedForms = new WeakMap<Uint8Array, { readonly place: string; readonly bytes: Uint8Array }>();

/** Applies `change` to the record's result and input, each with a name for its place that no other value has. */
function mapValues(record: StoredRecord, change: (value: Uint8Array, place: string) => Uint8Array): StoredRecord {
  const { id, fingerprint, result, input } = record;
  return {
    ...record,
    ...(result && { result: change(result, `result ${id} ${fingerprint}`) }),
    ...(input && { input: change(input, `input ${id} ${fingerprint}`) }),
  };
}

/** Wraps any store, so that it holds results and kept inputs only encrypted. Records from before still open. */
export function encryptedStore<Store extends IdempotencyStore>(store: Store, options: EncryptionOptions): Store {
  if (!aStore[0](store)) throw misconfigured(`encryptedStore takes ${aStore[1]}, then its options.`);
  checkOptions('encryptedStore', options, { keys: someKeys }, ['keys']);
  const keys = options.keys.map((key) => Buffer.from(key.trim(), 'base64'));

  function toStored(value: Uint8Array, place: string): Uint8Array {
    const known = storedForms.get(value);
    if (known?.place === place) return known.bytes;
    // The byte 0 only marks a result that is gone.
    if (value[0] === SEALED || (value.length === 1 && value[0] === 0)) return value;
    const bytes = seal(keys[0] as Buffer, place, value);
    storedForms.set(value, { place, bytes });
    return bytes;
  }

  /** Bytes that no key opens stay in the record, where no decoder accepts them. Without them, the work could run again. */
  function fromStored(bytes: Uint8Array, place: string): Uint8Array {
    const value = unseal(keys, place, bytes) ?? bytes;
    storedForms.set(value, { place, bytes });
    return value;
  }

  const opened = ({ encrypted, ...record }: StoredRecord): StoredRecord => mapValues(record, fromStored);
  const scan = store.scan?.bind(store);
  const wrapper: IdempotencyStore = {
    async write(write, signal) {
      const droppedInput = write.droppedInput && (storedForms.get(write.droppedInput)?.bytes ?? write.droppedInput);
      const record = {
        ...mapValues(write.record, toStored),
        encrypted: write.record.state !== 'completed' || undefined,
      };
      const outcome = await store.write({ ...write, record, droppedInput }, signal);
      return outcome.kind === 'blocked' ? { ...outcome, current: outcome.current && opened(outcome.current) } : outcome;
    },
    read: (id, signal) => store.read(id, signal).then((record) => record && opened(record)),
    scan:
      scan &&
      (async (request, signal) => {
        const page = await scan(request, signal);
        return { ...page, records: page.records.map(opened) };
      }),
    prune: store.prune?.bind(store),
    begin: store.begin?.bind(store),
  };
  return { ...store, ...wrapper };
}
