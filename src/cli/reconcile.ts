// Runs `admin.reconcile` in front of a person: a line for each record, progress, Ctrl-C and a summary.
import { existsSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import type { Lookup, ReconcileOptions, ReconcileOutcome } from '../admin/index.js';
import { BULK, command, filterOf, flag, type Options, SETTLING, STORE } from './arguments.js';
import { Failure, toFailure, usage, withoutSecrets } from './failure.js';
import { type Desk, openDesk } from './stores/open.js';
import { print, progress, tell } from './terminal.js';
import { settleOptionsOf } from './verdict.js';
import { counted, outcomeRow, Tally } from './view.js';

export const BULK_SETTLING = { ...STORE, ...BULK, ...SETTLING, 'drop-input': flag };

export const WHY_LEFT: Partial<Record<ReconcileOutcome['outcome'], string>> = {
  held: 'held: there was no verdict',
  'not-over': 'not-over: a call could still be in flight, so run this again later',
  'unknown-step': 'unknown-step: settle the step first, with --step NAME',
  unfinished: 'unfinished: released already, and waiting for a retry or a sweep to finish it',
  requeued: 'requeued: sweeps had stopped, and will now try again',
  changed: 'changed: something else touched it meanwhile',
  unreadable: 'unreadable: it is damaged, or in a later format',
  failed: 'failed: the lookup, its result or the store was at fault',
};

export function bulkOptionsOf(options: Options<typeof BULK_SETTLING>): ReconcileOptions {
  const { state = 'unknown', ...filter } = filterOf(options);
  if (state !== 'unknown') throw usage('Only unknown records can be settled, so leave out --state.');
  const concurrency = Number(options.concurrency) || undefined;
  return { ...filter, ...settleOptionsOf(options), concurrency, dropInput: options['drop-input'] };
}

/** The first signal lets the lookups under way finish. A second ends the process, which is safe too. */
function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM']) {
    process.once(name, () => {
      controller.abort();
      void tell(['Stopping after the records that are under way.']);
    });
  }
  return controller.signal;
}

/** `leftOut` says, by id, why a preview left a record out. That reason is printed in place of `held`. */
export async function runBulk(
  { admin }: Desk,
  options: Options<typeof BULK_SETTLING>,
  lookup: Lookup,
  leftOut?: Map<string, ReconcileOutcome['outcome']>,
): Promise<void> {
  const dryRun = options['dry-run'];
  const left = new Tally();
  let done = 0;
  async function onOutcome(told: ReconcileOutcome): Promise<void> {
    const outcome = (told.outcome === 'held' && leftOut?.get(told.record.id)) || told.outcome;
    const why = WHY_LEFT[outcome];
    if (why) left.add(why);
    const problem = outcome === 'failed' ? toFailure(told.error).message.slice(0, 500) : undefined;
    await print([outcomeRow(told.record, outcome, options, problem)]);
    progress(`${counted(++done, 'record')} so far`);
  }
  const settings = { ...bulkOptionsOf(options), dryRun, signal: interruption(), onOutcome };
  const counts = await admin.reconcile(settings, lookup);

  const { completed, released, unsettled, failed } = counts;
  const summary = `${completed} completed, ${released} released, ${unsettled} still unknown.`;
  const sentence = dryRun ? `Dry run, so nothing was changed. It would leave ${summary}` : summary;
  await print([options.json ? JSON.stringify({ ...counts, dryRun }) : sentence]);
  await tell(left.lines('Still unknown:'));
  if (counts.stoppedEarly) throw new Failure('interrupted', 'Interrupted. Run the same command again to go on.');
  if (failed > 0) throw new Failure('failed', `${counted(failed, 'record')} failed. Mend that, and run this again.`);
}

async function loadLookup(file: string | undefined): Promise<Lookup> {
  if (!file) throw usage('Give the file whose default export is your lookup function.');
  if (!existsSync(file)) throw new Failure('usage', `The file ${file} does not exist.`);
  const loaded = await import(pathToFileURL(file).href).catch((error: unknown) => {
    // Node 20 loads no TypeScript, and Node 24 none with decorators, enums or imports that lack their extension.
    const remedy = /\.[cm]?ts$/.test(file) ? '. If Node cannot run this TypeScript, give the compiled JavaScript.' : '';
    throw new Failure('usage', `The file ${file} cannot be loaded: ${withoutSecrets(String(error))}${remedy}`);
  });
  // TypeScript's CommonJS output keeps its default export one level down.
  const lookup = [loaded.default, loaded.default?.default, loaded.lookup].find((value) => typeof value === 'function');
  if (lookup) return lookup;
  throw new Failure('usage', `The file ${file} exports no lookup. Write: export default async (record) => verdict`);
}

export const reconcile = command({
  help: `oncekey reconcile FILE [FILTERS]
  Asks the default export of FILE about each unknown record, and does not ask
  you. It gets { key, scope, cause, downstreamKey }, and returns
  { kind: 'completed', result }, { kind: 'rerun' } or { kind: 'hold' }.
  It takes the options of resolve --all, but for the verdict.`,
  flags: BULK_SETTLING,
  operand: 'file',
  run: async (options) => runBulk(await openDesk(options), options, await loadLookup(options.operand)),
});
