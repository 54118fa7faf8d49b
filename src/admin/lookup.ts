// Asks the user's function what became of one record.
import { within } from '../core/clock.js';
import type { Verdict } from '../core/options.js';
import type { StoredRecord } from '../core/record/record.js';
import { decodeKeptInput } from '../core/record/results.js';
import { verdictOf } from '../core/recovery/verdict.js';
import { recordId } from '../encoding/identity.js';
import { IdempotencyError } from '../errors.js';
import { type Access, readLive } from './access.js';
import { AdminError } from './errors.js';
import { isStepOf, mayBeCut, NAMES } from './names.js';
import type { AdminRecord } from './record.js';

export interface LookupRecord extends AdminRecord {
  readonly cause: string;
  /** The same as `attempts`, under the name that an `onUnknown` function knows. */
  readonly attempt: number;
  /** The kept input, if the work has `keepInput`. For a step, that of its order. */
  readonly input?: unknown;
  /** Aborts shortly before the deadline, or after 60 s. A verdict that comes later is ignored. */
  readonly signal: AbortSignal;
}

export type Lookup = (record: LookupRecord) => Verdict<unknown> | Promise<Verdict<unknown>>;

function questionOf(view: AdminRecord, input: Uint8Array | undefined, signal: AbortSignal): LookupRecord {
  const kept = input && decodeKeptInput(input);
  const question = { ...view, ...kept, hasInput: kept && true, attempt: view.attempts, signal } as LookupRecord;
  const cut = NAMES.filter((name) => mayBeCut(question[name]) && !(kept && name === 'key'));
  if (cut.length === 0 || recordId(question) === (view.parentId ?? view.id)) return question;
  // A provider that is asked about the start of a key answers "not found", and the work would run again.
  for (const name of cut) {
    const get = (): never => {
      throw new AdminError('name-cut', `The record has only the start of its ${name}. Look it up by downstreamKey.`);
    };
    Object.defineProperty(question, name, { get });
  }
  return question;
}

export async function ask(
  access: Access,
  lookup: Lookup,
  seen: StoredRecord,
  view: AdminRecord,
): Promise<Verdict<unknown>> {
  const order = seen.parentId === undefined ? undefined : await readLive(access, seen.parentId);
  const { input } = order && isStepOf(seen, order) ? order : seen;
  const late = (): Error => new IdempotencyError('outcome-unknown', 'The lookup did not answer in time.');
  return within(access.clock, Math.min(60_000, access.timeLeftMs()), late, (signal) =>
    verdictOf('The lookup', () => lookup(questionOf(view, input, signal))),
  );
}
