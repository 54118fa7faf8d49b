import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { NotExecutedError } from 'oncekey';
import { fakeClock } from 'oncekey/testing';
import { expect, test } from 'vitest';
import { serve } from '../../dev/loopback.js';
import { finish } from './built-command.js';
import { jsonLines, ON_A_TERMINAL, useDesk } from './desk.js';

const newDesk = useDesk();
const idOf = (number) => ({ S: String(number).padStart(64, '0') });

test('records are listed by the state they are in now, and nothing else is listed', async () => {
  const { call, hold, get, put, json } = await newDesk();
  const hang = (key, options) =>
    new Promise((started) => call(key, () => new Promise(() => started(undefined)), options));
  await hang('live', { leaseMs: 600_000 });
  await hang('lapsed', { clock: fakeClock(Date.now() - 120_000) });
  await hold('threw');
  await call('declined', () => Promise.reject(new NotExecutedError()));
  await call('expired', () => 1, { clock: fakeClock(Date.now() - 120_000), retentionSeconds: 1 });
  const item = await get((await call('paid', () => 1)).id);
  await put({ id: { S: `${item.id.S}#owner#0` }, part: { B: Buffer.from('x') } });
  await put({ id: { S: 'function#hash' }, status: { S: 'COMPLETED' } });
  await put({ id: idOf(1), state: { S: 'Ohio' } });

  expect((await json('list')).map(({ key, state }) => `${key} ${state}`).sort()).toEqual([
    'declined released',
    'lapsed unknown',
    'live running',
    'paid completed',
    'threw unknown',
  ]);
  expect((await json('list', '--state', 'Unknown')).map(({ key }) => key).sort()).toEqual(['lapsed', 'threw']);
  expect(await json('list', '--state', 'running')).toMatchObject([{ key: 'live' }]);
});

test('damaged and later records are listed with the unknown ones, and do not end the scan', async () => {
  const { hold, get, put, run } = await newDesk();
  const { format: _, ...item } = await get(await hold('held'));
  await put({ ...item, id: idOf(1) });
  await put({ id: idOf(2), format: { N: '2' } });
  await put({ ...item, id: idOf(3), format: { N: '1' }, updated: { N: '1e30' } });

  const { code, stdout } = await run('list', '--state', 'unknown');
  expect(code).toBe(0);
  expect(stdout.trim().split('\n').sort()).toEqual([
    expect.stringMatching(/1 {2}unreadable .*`format` is damaged/),
    expect.stringMatching(/2 {2}unreadable .*later version/),
    expect.stringMatching(/3 {2}unknown +1e\+30/),
    expect.stringMatching(/unknown .* operation=pay key=held$/),
  ]);
  expect(await run('resolve', '--id', idOf(2).S, '--not-executed', '--yes')).toMatchObject({ code: 1 });
});

test('a scan follows every page, fetches no result, and shows progress only on a terminal', async () => {
  const { call, get, put, start, run, env } = await newDesk();
  const item = await get((await call('paid', () => 1)).id);
  for (let n = 1; n < 12; n++) await put({ ...item, id: idOf(n), result: { B: Buffer.alloc(300_000) } });
  const pageSizes = [];
  const proxy = await serve(async (request, response) => {
    const answer = await fetch(env.AWS_ENDPOINT_URL, {
      method: 'POST',
      headers: request.headers,
      body: await text(request),
    });
    const page = await answer.text();
    pageSizes.push(page.length);
    response.end(page);
  });
  const watched = await finish(start(['list', '--json', '--endpoint', proxy.url], { preload: ON_A_TERMINAL }));
  await proxy.stop();

  expect(new Set(jsonLines(watched).map(({ id }) => id)).size).toBe(12);
  expect(pageSizes.length).toBeGreaterThan(2);
  expect(Math.max(...pageSizes)).toBeLessThan(10_000);
  expect(watched.stderr).toMatch(/Scanning: [1-9]\d* items/);

  const limited = await run('list', '--json', '--limit', '6');
  expect(jsonLines(limited)).toHaveLength(6);
  expect(limited.stderr).toBe('Stopped at --limit 6. There may be more.\n');
});

test('a reader that goes away ends the list quietly', async () => {
  const { hold, start } = await newDesk();
  await hold('held');
  const child = start(['list']);
  child.stdout.destroy();
  expect(await Promise.all([text(child.stderr), once(child, 'close')])).toEqual(['', [0, null]]);
});
