// npm run check:adapters -- [options]
import { parseArgs } from 'node:util';
import { print, silenceLogs } from './output.js';
import { FRAMEWORKS, familyOf } from './scenario.js';
import { type Checked, describe, headline, type Search, search } from './search.js';

const USAGE = `Usage: npm run check:adapters -- [options]
  --seed N          The first app's seed. Default: 1.
  --runs M          How many apps to check. Default: 20000. With 1, it tells what happened and shows the logs.
  --framework NAME  Only ${FRAMEWORKS.join(', ')}. Default: each in turn.
  --keep-going      Go on after a violation, and show the first of each kind.
  --patience-ms N   How long to wait for something that should happen. Default: 20000.`;

function wholeNumber(option: string, text: string): number {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new Error(`--${option} must be a whole number from 1 to 999999999.`);
}

function readOptions(): Search & { keepGoing?: boolean } {
  try {
    const text = { type: 'string' } as const;
    const { values } = parseArgs({
      options: { seed: text, runs: text, framework: text, 'patience-ms': text, 'keep-going': { type: 'boolean' } },
    });
    const { seed = '1', runs = '20000', 'patience-ms': patienceMs = '20000', 'keep-going': keepGoing } = values;
    const framework = FRAMEWORKS.find((name) => name === values.framework);
    if (values.framework !== framework) throw new Error(`There is no framework named ${values.framework}.`);
    return {
      seed: wholeNumber('seed', seed),
      runs: wholeNumber('runs', runs),
      patienceMs: wholeNumber('patience-ms', patienceMs),
      framework,
      keepGoing,
    };
  } catch (error) {
    console.error(`${(error as Error).message}\n${USAGE}`);
    return process.exit(2);
  }
}

if (process.argv.includes('--help')) {
  print(USAGE);
  process.exit(0);
}
const options = readOptions();
if (options.runs > 1) silenceLogs();

let crash: string | undefined;
process.on('uncaughtException', (error) => {
  crash ??= `the process would have ended with ${error?.stack ?? error}`;
});

const counts = new Map<string, number>();
const kinds = new Map<string, Checked[]>();
try {
  for await (const result of search(options)) {
    const checked: Checked = crash ? { ...result, violation: { assertion: 'first', problem: crash } } : result;
    crash = undefined;
    for (const name of checked.situations) counts.set(name, (counts.get(name) ?? 0) + 1);
    if (!checked.violation) {
      if (options.runs === 1) print(describe(checked));
      continue;
    }
    const kind = `${familyOf(checked.scenario.framework)}: ${headline(checked.violation).replace(/".*|\d+|\n.*/gs, '')}`;
    if (!kinds.has(kind)) print(describe(checked));
    kinds.set(kind, [...(kinds.get(kind) ?? []), checked]);
    if (!options.keepGoing) break;
  }
} catch (error) {
  process.removeAllListeners('uncaughtException');
  throw error;
}

for (const [kind, all] of kinds) {
  print(`${String(all.length).padStart(7)}  ${kind} (seeds ${all.slice(0, 6).map(({ scenario }) => scenario.seed)})`);
}
if (kinds.size === 0 && options.runs > 1) {
  for (const name of [...counts.keys()].sort()) print(`${String(counts.get(name)).padStart(7)}  ${name}`);
  print(`No violation in ${options.runs} apps from seed ${options.seed}, in ${process.uptime().toFixed(1)} s.`);
}
process.exit(kinds.size === 0 ? 0 : 1);
