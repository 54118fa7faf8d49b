// The findings of `check` and `probe`, and the table in which they are printed.

import { systemClock, within } from '../core/clock.js';
import { StoreError } from '../core/store/store.js';
import { describeError } from '../errors.js';
import { Failure } from './failure.js';
import { print } from './terminal.js';
import { counted } from './view.js';

export interface Finding {
  readonly check: string;
  /** Only a fault fails the command. A warning is a risk that a sound set-up may accept. */
  readonly result: 'ok' | 'fault' | 'warning' | 'not checked';
  readonly detail: string;
  readonly remedy?: string;
}

export const ok = (check: string, detail: string): Finding => ({ check, result: 'ok', detail });

const withRemedy =
  (result: Finding['result']) =>
  (check: string, detail: string, remedy: string): Finding => ({ check, result, detail, remedy });
export const fault = withRemedy('fault');
export const warning = withRemedy('warning');
export const notChecked = withRemedy('not checked');

/** As many words as fit beside the first two columns in 80, or one longer word. */
const LINE = /\S.{0,49}(?= |$)|\S+/gs;

function rows({ check, result, detail, remedy }: Finding): string[] {
  const start = `${check.padEnd(17)}${(result === 'fault' ? 'FAULT' : result).padEnd(13)}`;
  const lines = [detail, remedy ? `Fix: ${remedy}` : ''].flatMap((text) => text.match(LINE) ?? []);
  return lines.map((line, at) => (at === 0 ? start : ' '.repeat(start.length)) + line);
}

/** Prints each finding as it is made, and fails if any is a fault. */
export async function report(findings: AsyncIterable<Finding>, { json }: { readonly json?: boolean }): Promise<void> {
  const counts = { ok: 0, fault: 0, warning: 0, 'not checked': 0 };
  for await (const finding of findings) {
    counts[finding.result]++;
    await print(json ? [JSON.stringify(finding)] : rows(finding));
  }
  const rest = `${counts.ok} ok, ${counted(counts.warning, 'warning')}, ${counts['not checked']} not checked.`;
  if (!json) await print(['']);
  if (counts.fault > 0) throw new Failure('failed', `${counted(counts.fault, 'fault')} found; ${rest}`);
  if (!json) await print([`No fault found; ${rest}`]);
}

const READ_MS = 10_000;

/** Gives the findings of `judge`, or "not checked" if it cannot read what it needs, for want of `right` or otherwise. */
export function ifReadable(check: string, right: string, judge: () => Promise<Finding[]>): Promise<Finding[]> {
  const late = (): Error => new StoreError('transient', 'no answer in 10 s');
  return within(systemClock, READ_MS, late, judge).catch((error) => [
    notChecked(check, `This could not be read: ${describeError(error)}`, `Mend any fault above, and allow ${right}.`),
  ]);
}
