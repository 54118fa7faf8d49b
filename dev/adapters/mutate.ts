// npm run check:adapters:mutants. Fails unless the property test catches every mutant, on a seed that the source passes.

import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';
import { patching } from '../patches.js';
import { MUTANTS, type Mutant } from './mutants.js';
import { print, silenceLogs } from './output.js';
import { type Checked, search } from './search.js';

const RUNS = 5000;

/** Throws if a patch no longer fits the source. */
async function searchWith({ patches }: Mutant, outfile: string): Promise<typeof search> {
  await build({
    entryPoints: ['dev/adapters/search.ts'],
    outfile,
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    logLevel: 'error',
    plugins: [patching(patches)],
  });
  return (await import(pathToFileURL(outfile).href)).search;
}

async function catchMutant(mutant: Mutant, outfile: string): Promise<Checked | undefined> {
  const { framework, where, shows } = mutant;
  const mutated = await searchWith(mutant, outfile);
  for await (const checked of mutated({ seed: 1, runs: RUNS, framework, where, patienceMs: 3000 })) {
    if (!shows.test(checked.violation?.problem ?? '')) continue;
    const { seed } = checked.scenario;
    for await (const { violation } of search({ seed, runs: 1, framework })) {
      if (violation) throw new Error(`Seed ${seed} in ${framework} fails without the patch too.`);
    }
    return checked;
  }
  return undefined;
}

silenceLogs();
// Inside the project, so that a bundle finds the packages.
await mkdir('.cache', { recursive: true });
const folder = resolve(await mkdtemp('.cache/mutants-'));
const mutants = Object.entries(MUTANTS);
let count = 0;
try {
  for (const [index, [fault, mutant]] of mutants.entries()) {
    const caught = await catchMutant(mutant, join(folder, `${index}.mjs`));
    const how = caught && `caught at seed ${caught.scenario.seed} in ${mutant.framework}: ${caught.violation?.problem}`;
    print(`${fault}: ${how ?? 'NOT CAUGHT'}`);
    if (caught) count++;
  }
} finally {
  await rm(folder, { recursive: true });
}
print(`${count} of ${mutants.length} caught.`);
process.exit(count === mutants.length ? 0 : 1);
