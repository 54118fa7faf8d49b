// Bytes that are too large for their record's item, kept in items of their own.
import { failureKind, StoreError } from '../../core/store/store.js';
import { describeError } from '../../errors.js';
import type { Item } from './format.js';
import { keyOf } from './layout.js';
import { PART_BYTES } from './limits.js';
import { inTurns, type Table } from './table.js';

/** Each part is held several times over while it is sent, so this bounds memory. */
const PARTS_AT_ONCE = 4;
/** Bounds the memory of downloads that failed, and that nobody has come back for. */
const MAX_PAUSED_DOWNLOADS = 4;

/** Part `n` has the id `name#n`. One name never stands for different bytes. */
export interface PartSet {
  readonly name: string;
  readonly count: number;
}

export interface Upload extends PartSet {
  readonly expiresAtSeconds: number;
  /** A throttled upload gets through only if each try carries on from the last. */
  readonly landed: Set<number>;
}

interface Download {
  readonly parts: (Uint8Array | undefined)[];
  running?: Promise<Uint8Array | undefined>;
}

export function partsOf(table: Table) {
  const attribute = `${table.layout.namespace}part`;
  const downloads = new Map<string, Download>();
  /** The last download, until it is collected. Duplicates that wait ask for it again and again. */
  let last: { readonly name: string; readonly bytes: WeakRef<Uint8Array> } | undefined;

  async function put(id: string, expiresAtSeconds: number, signal: AbortSignal, part?: Uint8Array): Promise<void> {
    const item: Item = { ...keyOf(table.layout, id), [table.layout.ttl]: { N: String(expiresAtSeconds) } };
    if (part) item[attribute] = { B: part };
    await table.send('PutItem', { TableName: table.name, Item: item }, signal);
  }

  /** Goes before the record's own write, so that a record never points at something unwritten. */
  async function upload(set: Upload, bytes: Uint8Array, signal: AbortSignal): Promise<void> {
    await inTurns(set.count, PARTS_AT_ONCE, async (index) => {
      if (set.landed.has(index)) return;
      const part = bytes.subarray(index * PART_BYTES, (index + 1) * PART_BYTES);
      await put(`${set.name}#${index}`, set.expiresAtSeconds, signal, part);
      set.landed.add(index);
    }).catch((cause: unknown) => {
      // Whatever became of the part, the record has not been sent.
      throw new StoreError(failureKind(cause), describeError(cause), { cause, notApplied: true });
    });
  }

  /** Overwrites the parts with expired, empty items, since the store's role may not delete. TTL removes those. */
  function erase({ name, count }: PartSet, nowMs: number, signal: AbortSignal): Promise<void> {
    last = undefined;
    return inTurns(count, PARTS_AT_ONCE, (index) => put(`${name}#${index}`, Math.ceil(nowMs / 1000), signal));
  }

  /** Gives `undefined` if a part is gone. Callers share one download, and after a failure the next carries it on. */
  async function download({ name, count }: PartSet, signal: AbortSignal, reuse: boolean) {
    const known = reuse && last?.name === name && last.bytes.deref();
    if (known) return known;
    const shared: Download = downloads.get(name) ?? { parts: Array(count).fill(undefined) };
    downloads.set(name, shared);
    const { parts } = shared;
    shared.running ??= inTurns(count, PARTS_AT_ONCE, async (index) => {
      parts[index] ??= (await table.get(`${name}#${index}`, signal))?.[attribute]?.B;
    }).then(
      () => {
        downloads.delete(name);
        const bytes = parts.every((part) => part !== undefined) ? Buffer.concat(parts) : undefined;
        last = bytes && { name, bytes: new WeakRef(bytes) };
        return bytes;
      },
      (error: unknown) => {
        shared.running = undefined;
        const paused = [...downloads].filter(([, { running }]) => !running);
        for (const [oldest] of paused.slice(0, -MAX_PAUSED_DOWNLOADS)) downloads.delete(oldest);
        throw error;
      },
    );
    return shared.running;
  }

  return { upload, erase, download };
}
