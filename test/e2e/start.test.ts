import { expect, it } from 'vitest';
import { launch, NODE, NPM, started } from './launch.js';

it("prints a curl line that works twice, whatever the user's AWS settings, and ends on Ctrl-C", async () => {
  const run = await started(NPM, { AWS_PROFILE: 'production', AWS_USE_FIPS_ENDPOINT: 'true', AWS_REGION: 'eu-west-1' });
  const [, url, name, value, type, body] = /curl -i (\S+) -H '(.+?): (.+?)' -H 'Content-Type: (.+?)' -d '(.+)'/.exec(
    run.output,
  );
  const send = () => fetch(url, { method: 'POST', headers: { [name]: value, 'Content-Type': type }, body });
  expect((await send()).status).toBe(201);
  expect((await send()).headers.get('idempotent-replayed')).toBe('true');
  expect(run.output).toContain(`npx oncekey probe ${url} --body '{`);
  process.kill(-run.child.pid, 'SIGINT');
  await run.allGone;
  expect(run.output).not.toMatch(/Error|Warning/);
});

it.each(['http', '70000'])('refuses PORT=%s', async (PORT) => {
  const run = launch(NODE, { PORT });
  expect(await run.allGone).toEqual([1, null]);
  expect(run.output).toMatch(/^PORT must be a whole number from 0 to 65535/);
});
