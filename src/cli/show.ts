// Finds exactly one record from the arguments, and prints it.
import { inspect } from 'node:util';
import { asRecordId } from '../admin/find.js';
import { AdminError, type FullRecord, type Selector } from '../admin/index.js';
import { base64 } from '../encoding/bytes.js';
import { command, DOWNSTREAM, flag, type Options, SELECTOR, STORE } from './arguments.js';
import { Failure, usage } from './failure.js';
import { type Desk, openDesk } from './stores/open.js';
import { print } from './terminal.js';
import { details, downstreamKeys, field, membersOf, row, stepLines, word } from './view.js';

function selectorOf({ id, operand: key, operation, scope, tenant, step }: Options): Selector {
  if (id === undefined) {
    if (!key?.trim()) throw usage('Give a key, or --id.');
    return { key, operation, scope, tenant, step };
  }
  if ((key ?? operation ?? scope ?? tenant) !== undefined) {
    throw usage('--id names one record, so leave out the key, --operation, --scope and --tenant.');
  }
  if (!asRecordId(id)) throw usage("--id takes the 64 hex digits of a log line's recordId, not its keyHash.");
  return { id, step };
}

/** If several records match, it prints them and fails. */
export async function findRecord({ admin, storeName }: Desk, options: Options): Promise<FullRecord> {
  const record = await admin.get(selectorOf(options)).catch(async (error: unknown) => {
    if (!(error instanceof AdminError && error.code === 'ambiguous')) throw error;
    await print(error.candidates.map((candidate) => row(candidate, options)));
    const [problem] = error.message.split('.');
    throw new Failure('ambiguous', `${problem}. Choose with --id, or with --operation, --scope and --tenant.`);
  });
  if (record) return record;
  const { operand: key, id, step } = options;
  const what = `${step === undefined ? '' : `step ${word(step)} under `}${key ? `key ${word(key)}` : `id ${id}`}`;
  throw new Failure(
    'not-found',
    `There is no live record of ${what} in ${storeName}. Names must match exactly, and records expire. Try: oncekey list`,
  );
}

/** A stored result as JSON can carry it. What JSON lacks becomes an object with one `$` member. */
function toJsonValue(value: unknown, parents: readonly unknown[] = []): unknown {
  if (value === undefined) return { $undefined: true };
  if (typeof value === 'bigint') return { $bigint: String(value) };
  if (typeof value === 'number' && !Number.isFinite(value)) return { $number: String(value) };
  if (typeof value !== 'object' || value === null) return value;
  if (parents.includes(value)) return { $circular: true };
  const path = [...parents, value];
  const inner = (member: unknown): unknown => toJsonValue(member, path);
  if (Array.isArray(value)) return Array.from(value, inner);
  if (value instanceof Date) return { $date: value.toJSON() };
  if (value instanceof Map) return { $map: Array.from(value, inner) };
  if (value instanceof Set) return { $set: Array.from(value, inner) };
  if (value instanceof Uint8Array) return { $bytes: base64(value) };
  if (Object.prototype.toString.call(value) !== '[object Object]') return { $other: inspect(value) };
  return Object.fromEntries(Object.entries(value).map(([name, member]) => [name, inner(member)]));
}

function answerOf(record: FullRecord): { result?: unknown; error?: unknown; resultProblem?: string } {
  const { result, error, resultProblem } = record;
  if (resultProblem) return { resultProblem };
  if (!('error' in record)) return { result: toJsonValue(result) };
  const members = error instanceof Error ? { ...error, name: error.name, message: error.message } : error;
  return { error: toJsonValue(members) };
}

export const show = command({
  help: `oncekey show (KEY | --id ID) [--step NAME] [--result] [--downstream NAME]...
  Prints one record. KEY is found by a scan, unless you give --operation and
  --scope; --tenant narrows it down too. ID is in the log line, and in list.
  --all-steps        Scan the whole store, so as to list completed steps too`,
  flags: { ...STORE, ...SELECTOR, ...DOWNSTREAM, result: flag, 'all-steps': flag },
  operand: 'key',
  async run(options) {
    const desk = await openDesk(options);
    const record = await findRecord(desk, options);
    const indexed = record.hasSteps && !options['all-steps'];
    const steps = record.hasSteps ? await desk.admin.steps(record, { indexed }) : [];
    const keys = downstreamKeys(record, options);
    const answer = options.result ? answerOf(record) : {};
    const { resultProblem, ...values } = answer;
    if (options.json) {
      const members = { ...membersOf(record), steps: steps.map(membersOf), downstreamKeys: keys, ...answer };
      return print([JSON.stringify(members)]);
    }
    return print([
      ...details(record),
      ...stepLines(steps, indexed),
      ...Object.entries(keys).map(([name, key]) => field('downstream', `${key} ${word(name)}`)),
      ...(resultProblem ? [field('result', resultProblem)] : []),
      ...Object.entries(values).flatMap(([name, value]) => field(name, JSON.stringify(value, null, 2)).split('\n')),
    ]);
  },
});
