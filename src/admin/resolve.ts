// Applies one verdict to one record.
import { aBoolean, aString, type Rule } from '../core/check-options.js';
import type { Verdict } from '../core/options.js';
import type { StoredRecord } from '../core/record/record.js';
import { storeResult } from '../core/record/results.js';
import { obstacleTo, type Ruling, rulingWrite } from '../core/recovery/resolve.js';
import { carriesWrites, peekResult, rollingBack, unwrapWrites } from '../core/run/user-writes.js';
import { writeRecord } from '../core/store/retries.js';
import { budgetAfterWork } from '../core/timing.js';
import { misconfigured } from '../errors.js';
import type { Access } from './access.js';
import { AdminError, type Refused, refusal } from './errors.js';
import { find, type Selector } from './find.js';
import { resultToStore } from './result.js';
import { revisionOf, viewOf } from './view.js';

export interface SettleOptions {
  /** Who decided, kept with the record. Default: the name of the method. */
  readonly settledBy?: string;
  /** Why, kept with the record. Default: none. */
  readonly reason?: string;
  /** For a record that lacks `http`: the result has a `statusCode`, but is no HTTP response. Default: no. */
  readonly notHttp?: boolean;
  /** Makes every check, but writes nothing. Default: no. */
  readonly dryRun?: boolean;
}

export const SETTLE_RULES: Record<keyof SettleOptions, Rule> = {
  settledBy: aString,
  reason: aString,
  notHttp: aBoolean,
  dryRun: aBoolean,
};

/** `rerun` applies only once no call can be in flight. `not-executed` is a person's word that none is. */
export type Resolution = (Verdict<unknown> | { readonly kind: 'not-executed' }) & SettleOptions;

const KINDS = ['completed', 'rerun', 'not-executed', 'hold'];

export const RESOLUTION_RULES: Record<string, Rule> = {
  kind: [(value) => KINDS.includes(value as string), "'completed', 'rerun', 'not-executed' or 'hold'"],
  result: [() => true, 'anything'],
  ...SETTLE_RULES,
};

/** Gives the reason if the verdict is refused. `seen` must come from a read, and the record must still be the same. */
export async function settle(
  access: Access,
  seen: StoredRecord,
  ruling: Resolution & Ruling,
): Promise<Refused | undefined> {
  const obstacle = obstacleTo(ruling, seen, access.clock.now());
  if (obstacle || ruling.kind === 'hold') return obstacle;
  if (ruling.kind !== 'completed') {
    if (ruling.dryRun) return undefined;
    const write = rulingWrite(ruling, seen, access.clock.now());
    const { kind } = await writeRecord(access, write, budgetAfterWork(access.remainingMs()));
    return kind === 'written' ? undefined : 'changed';
  }
  if (seen.encrypted) {
    const remedy = "Use the work's encryptedStore, or for the command, set IDEMPOTENCY_ENCRYPTION_KEYS.";
    throw new AdminError('result-invalid', `This work's results are encrypted, and this one would not be. ${remedy}`);
  }
  if (ruling.dryRun) {
    // A transaction has no result to check until its statements have run.
    const known = carriesWrites(ruling.result) ? peekResult(ruling.result) : ruling;
    if (known) await resultToStore(seen, known.result, ruling.notHttp);
    return undefined;
  }
  const { result, writes } = await unwrapWrites(access.store, ruling.result);
  const value = await rollingBack(writes, () => resultToStore(seen, result, ruling.notHttp));
  const write = rulingWrite(ruling, seen, access.clock.now());
  const policy = { ...access, operation: seen.operation, returnsObjects: !seen.http && seen.step === undefined };
  const { kind } = await storeResult({ policy, remainingMs: access.remainingMs }, write, { value, writes });
  return kind === 'written' ? undefined : 'changed';
}

export interface Resolved {
  readonly id: string;
  readonly state: 'completed' | 'released' | 'unknown';
}

export async function resolve(access: Access, selector: Selector, resolution: Resolution): Promise<Resolved> {
  const { kind, settledBy = 'admin.resolve' } = resolution;
  if (kind !== 'completed' && 'result' in resolution) {
    throw misconfigured("Only a verdict whose `kind` is 'completed' has a `result`.");
  }
  const beganAtMs = access.clock.now();
  const seen = await find(access, selector);
  if (!seen) throw new AdminError('not-found', 'No record has these exact names, or it has expired.');
  const { id } = seen;
  // The verdict on a listed record rests on the record as it was then.
  const listed = typeof selector === 'object' && 'id' in selector && selector.id === id ? selector : undefined;
  const { revision = revisionOf(seen), over: wasOver = viewOf(seen, beganAtMs).over } = listed ?? {};
  if (revision !== revisionOf(seen)) throw refusal('changed', id);
  const refused = await settle(access, seen, { ...resolution, settledBy, wasOver });
  if (refused) throw refusal(refused, id);
  return { id, state: kind === 'completed' ? kind : kind === 'hold' ? 'unknown' : 'released' };
}
