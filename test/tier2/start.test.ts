// The other ways in which `npm start` ends. Each builds and starts the whole sample.
import { expect, it, onTestFinished } from 'vitest';
import { serve } from '../../dev/loopback.js';
import { launch, NODE, NPM, started } from '../e2e/launch.js';

it.each([
  ['npm', 'SIGTERM', NPM],
  ['the server', 'SIGTERM', NODE],
  ['the server', 'SIGKILL', NODE],
])('leaves no process when %s gets %s', async (_, signal, command) => {
  const run = await started(command);
  run.child.kill(signal);
  await expect.poll(() => run.child.stderr.closed, { timeout: 15_000 }).toBe(true);
});

it('names a port that is in use', async () => {
  const other = await serve(() => {});
  onTestFinished(other.stop);
  const { port } = new URL(other.url);
  const run = launch(NODE, { PORT: port });
  expect(await run.allGone).toEqual([1, null]);
  expect(run.output).toBe(`Port ${port} is in use. Choose another with PORT, or any free one with: PORT=0 npm start\n`);
});
