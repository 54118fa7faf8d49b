// What outlives a process: the store's records, and the effects that have happened.
import type { StoredRecord } from '../../core/record/record.js';
import { isOpen } from '../../core/record/status.js';

interface Happened {
  /** Is the same for each time that one effect happens. */
  readonly id: string;
  /** The words for it in a message. */
  readonly label: string;
}

export interface World {
  readonly nowMs: number;
  readonly records: readonly StoredRecord[];
  readonly effects: readonly (Happened & { readonly key?: string })[];
}

export const withoutSteps = ({ records }: World): StoredRecord[] =>
  records.filter(({ parentId }) => parentId === undefined);

export function nameOf({ operation, route, key, step }: StoredRecord): string {
  const call = `${route ?? operation} ${JSON.stringify(key)}`;
  return step === undefined ? call : `step ${JSON.stringify(step)} of ${call}`;
}

/** The same world, once no attempt can have a call in flight, and no duplicate would wait for a result. */
export function afterTheAttempt(world: World): World {
  const ends = world.records.map((record) => (isOpen(record) ? record.leaseEndsAtMs : (record.resultDueAtMs ?? 0)));
  return { ...world, nowMs: ends.reduce((a, b) => Math.max(a, b), world.nowMs) + 1000 };
}

export function repeatedIn({ effects }: World): Happened[] {
  const seen = new Set<string>();
  return effects.filter(({ id }) => seen.has(id) || !seen.add(id));
}

/** Only completed records claim that the work was done. A step cannot take that back. */
export function missingFrom(world: World, withoutCrash: World): Happened[] {
  // A record of a batch that is released even without a crash must not hide what the others lack.
  const released = new Set(withoutCrash.records.flatMap(({ id, state }) => (state === 'released' ? id : [])));
  const calls = withoutSteps(world).filter(({ id, state }) => state !== 'released' || !released.has(id));
  if (calls.length === 0 || calls.some(({ state }) => state !== 'completed')) return [];
  const happened = new Set(world.effects.map(({ id }) => id));
  return withoutCrash.effects.filter(({ id }) => !happened.has(id));
}
