// Moves a record's large result and input into parts and back, so that nothing outside the store sees a part.
import type { StoredRecord } from '../../core/record/record.js';
import { StoreError, type Write } from '../../core/store/store.js';
import { describeError } from '../../errors.js';
import { type Head, withoutPointers } from './format.js';
import { PART_BYTES } from './limits.js';
import { type PartSet, partsOf, type Upload } from './parts.js';
import type { Table } from './table.js';

/** Every sign of life is billed for the whole item, and the largest inline result must fit beside this. */
const INLINE_INPUT_BYTES = 16_000;
/** A record's expiry moves with each write. Its input's parts are written again only when it has moved this far. */
const INPUT_OUTLASTS_SECONDS = 7 * 86_400;
/** After this many failures, parts are left to TTL, so that their record's ending is still reported as stored. */
const MAX_FAILED_ERASURES = 3;

/** Where the parts of one value are. */
interface Place extends Upload {
  /** The table and the record. */
  readonly home: string;
  /** The attempt that brought the value. Later attempts point at the same parts of an input. */
  readonly owner: string;
  failedErasures: number;
}

// The core passes the same array to every write of a value. A sweep may have read it through another store.
const places = new WeakMap<Uint8Array, Place>();

// The owner is in the names, so that a stale attempt cannot overwrite the parts of the one that completed.
const resultParts = (id: string, owner: string, count = 0) => ({ name: `${id}#${owner}`, owner, count });
const inputParts = (id: string, owner = '', count = 0) => ({ name: `${id}#${owner}#input`, owner, count });
const countOf = (bytes: Uint8Array): number => Math.ceil(bytes.length / PART_BYTES);

/** Without `reusesResults`, every reading of a large result goes to the table. */
export function largeValuesOf(table: Table, reusesResults: boolean) {
  const parts = partsOf(table);
  const homeOf = (id: string): string => `${table.name} ${table.layout.prefix}${id}`;

  function placeOf(id: string, bytes: Uint8Array | undefined): Place | undefined {
    const place = bytes && places.get(bytes);
    return place && place.home === homeOf(id) ? place : undefined;
  }

  function newPlace(bytes: Uint8Array, id: string, set: PartSet & { owner: string }, expiresAtSeconds: number): Place {
    const place = { ...set, home: homeOf(id), expiresAtSeconds, landed: new Set<number>(), failedErasures: 0 };
    places.set(bytes, place);
    return place;
  }

  /** Writes the parts that `record` needs, and gives what goes in its own item. */
  async function split(record: StoredRecord, signal: AbortSignal): Promise<Head> {
    const { id, owner, result, input, expiresAtSeconds } = record;
    let head: Head = record;
    if (result && result.length > PART_BYTES) {
      let place = placeOf(id, result);
      if (place?.owner !== owner)
        place = newPlace(result, id, resultParts(id, owner, countOf(result)), expiresAtSeconds);
      await parts.upload(place, result, signal);
      head = { ...head, result: undefined, parts: place.count };
    }
    if (!input || input.length <= INLINE_INPUT_BYTES) return head;
    let place = placeOf(id, input);
    if (!place || place.expiresAtSeconds < expiresAtSeconds) {
      const set = inputParts(id, place?.owner ?? owner, countOf(input));
      place = newPlace(input, id, set, expiresAtSeconds + INPUT_OUTLASTS_SECONDS);
    }
    await parts.upload(place, input, signal);
    const pointer = { inputOwner: place.owner, inputParts: place.count, inputExpiresAtSeconds: place.expiresAtSeconds };
    return { ...head, input: undefined, ...pointer };
  }

  /** A result whose parts are gone is empty, and such an input is absent. */
  async function join(head: Head, signal: AbortSignal): Promise<StoredRecord> {
    const { id, owner, inputOwner, inputExpiresAtSeconds = 0 } = head;
    let record = withoutPointers(head);
    if (head.parts) {
      const result = await parts.download(resultParts(id, owner, head.parts), signal, reusesResults);
      record = { ...record, result: result ?? new Uint8Array() };
    }
    if (!inputOwner || !head.inputParts) return record;
    const set = inputParts(id, inputOwner, head.inputParts);
    const input = await parts.download(set, signal, true);
    if (!input) return record;
    const { landed } = newPlace(input, id, set, inputExpiresAtSeconds);
    for (let index = 0; index < set.count; index++) landed.add(index);
    return { ...record, input };
  }

  /** Erases the parts that `write` dropped or brought, unless `current`, which is in the table now, points at them. */
  async function tidy(write: Write, current: StoredRecord | undefined, signal: AbortSignal): Promise<void> {
    const { id, owner, result, input, updatedAtMs } = write.record;
    for (const bytes of [write.droppedInput ?? input, owner === current?.owner ? undefined : result]) {
      const place = placeOf(id, bytes);
      if (!bytes || !place || place.name === placeOf(id, current?.input)?.name) continue;
      // A later write of these bytes must not count on parts that are half erased.
      place.landed.clear();
      await parts.erase(place, updatedAtMs, signal).catch((cause: unknown) => {
        // The core sends the write again, finds that it has landed or is blocked, and so comes back here.
        if (++place.failedErasures < MAX_FAILED_ERASURES)
          throw new StoreError('transient', describeError(cause), { cause });
      });
      places.delete(bytes);
    }
  }

  /** Erases every part that `head` points at, whether or not its value is still whole. */
  async function erase(head: Head, nowMs: number, signal: AbortSignal): Promise<void> {
    await parts.erase(resultParts(head.id, head.owner, head.parts), nowMs, signal);
    await parts.erase(inputParts(head.id, head.inputOwner, head.inputParts), nowMs, signal);
  }

  return { split, join, tidy, erase };
}
