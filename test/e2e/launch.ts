// Starts the local runner as a user does.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';

export const NPM = ['npm', 'start'];
export const NODE = [process.execPath, '--import', 'tsx', 'dev/start.ts'];

export function launch([command, ...args], env = {}) {
  const TMPDIR = mkdtempSync(join(tmpdir(), 'oncekey-start-'));
  const child = spawn(command, args, {
    env: { ...process.env, PORT: '0', TMPDIR, npm_config_update_notifier: 'false', ...env },
    detached: true,
  });
  // Every process that it starts inherits standard error, which closes only when the last has gone.
  const run = { child, output: '', allGone: once(child, 'close') };
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (chunk) => {
      run.output += chunk;
    });
  }
  onTestFinished(() => {
    if (!child.stderr.closed) process.kill(-child.pid, 'SIGKILL');
    rmSync(TMPDIR, { recursive: true, force: true });
  });
  return run;
}

export async function started(command, env?) {
  const run = launch(command, env);
  await expect.poll(() => run.output, { timeout: 50_000 }).toContain('Test customers');
  return run;
}
