import { readdirSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { resolve } from 'node:path';
import { defineConfig } from 'vitest/config';
import { offlineEnv } from './dev/offline-env.js';

const paths: Record<string, [string]> = JSON.parse(readFileSync('tsconfig.json', 'utf8')).compilerOptions.paths;

// Each new process would otherwise compile the SDK and the frameworks again.
process.env.NODE_COMPILE_CACHE ??= resolve('.cache/compiled');

/** A file that replaces a module, registers a tracer or runs the command changes its process for good. */
const CHANGES_ITS_PROCESS = /vi\.(mock|doMock|resetModules)|recipe-support|provider\.register|desk\.js/;

const firstTier = readdirSync('test', { recursive: true, encoding: 'utf8' })
  .map((file) => `test/${file.replaceAll('\\', '/')}`)
  .filter((file) => file.endsWith('.test.ts') && !file.startsWith('test/tier2/'));
const isolated = firstTier.filter((file) => CHANGES_ITS_PROCESS.test(readFileSync(file, 'utf8')));

// One more than the cores, as many tests wait for a socket or a child process.
const maxWorkers = availableParallelism() + 1;

export default defineConfig({
  resolve: {
    alias: Object.entries(paths).map(([name, [file]]) => ({
      find: new RegExp(`^${name}$`),
      replacement: resolve(file),
    })),
  },
  test: {
    // A client that a test forgets to point at its own server meets a closed loopback port.
    env: offlineEnv('http://127.0.0.1:9'),
    maxWorkers: '100%',
    testTimeout: 60_000,
    hookTimeout: 120_000,
    silent: 'passed-only',
    projects: [
      {
        extends: true,
        test: {
          name: 'tier1',
          include: firstTier,
          exclude: isolated,
          maxWorkers,
          // Loading the frameworks for every file took a third of the run.
          isolate: false,
          setupFiles: 'test/support/shared-process.ts',
        },
      },
      { extends: true, test: { name: 'tier1-isolated', include: isolated, maxWorkers } },
      {
        extends: true,
        test: {
          name: 'tier2',
          include: ['test/tier2/**/*.test.ts'],
          testTimeout: 600_000,
          hookTimeout: 600_000,
          sequence: { groupOrder: 1 },
        },
      },
    ],
  },
});
