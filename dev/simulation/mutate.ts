// Plays schedules against patched source. Only a broken promise counts: a stale patch or a crash is an error.
import { Session } from 'node:inspector';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { compileFunction } from 'node:vm';
import { build } from 'esbuild';
import { type Patch, patching } from '../patches.js';
import { type Failure, replay, type search } from './search.js';

interface Simulation {
  readonly search: typeof search;
  readonly replay: typeof replay;
}

/** Bundles the simulation with patched source, in memory. Throws if a patch no longer fits the source. */
export async function bundleWith(patches: readonly Patch[]): Promise<Simulation> {
  const { outputFiles } = await build({
    entryPoints: [fileURLToPath(new URL('search.ts', import.meta.url))],
    bundle: true,
    write: false,
    platform: 'node',
    format: 'cjs',
    external: ['@aws-sdk/*'],
    logLevel: 'silent',
    plugins: [patching(patches)],
  });
  const module = { exports: {} as Simulation };
  compileFunction(outputFiles[0]?.text ?? '', ['module', 'require'])(module, createRequire(import.meta.url));
  return module.exports;
}

/** The core takes any throw for a fault of the store or the work, so only a debugger sees every one. */
async function crashIn(task: () => Promise<unknown>): Promise<string | undefined> {
  let crash: string | undefined;
  const session = new Session();
  session.connect();
  session.on('Debugger.paused', ({ params }) => {
    const { className = '', description } = (params.data ?? {}) as { className?: string; description?: string };
    // The library and the simulation throw only classes of their own, or a bare Error that ends a sweep's wait.
    if (/^(Type|Reference|Range|Syntax)?Error$/.test(className) && !/^(WorkError|Error$)/.test(description ?? ''))
      crash ??= description;
    session.post('Debugger.resume');
  });
  session.post('Debugger.enable');
  session.post('Debugger.setPauseOnExceptions', { state: 'all' });
  await task().finally(() => session.disconnect());
  return crash;
}

/** Gives the first schedule that breaks an invariant with the patches and none without them, if there is one. */
export async function catchMutant(patches: readonly Patch[], seed: number, runs: number): Promise<Failure | undefined> {
  const mutant = await bundleWith(patches);
  const { failure } = await mutant.search(seed, runs);
  if (!failure) return undefined;
  const crash = await crashIn(() => mutant.replay(failure.schedule));
  if (crash) throw new Error(`The mutant crashes, which shows nothing about its safeguard: ${crash}`);
  if (await replay(failure.schedule)) throw new Error(`Seed ${failure.seed} fails without the patch too.`);
  return failure;
}
