import { randomBytes } from 'node:crypto';
import { encryptedStore } from 'oncekey/encryption';
import { expect, test } from 'vitest';
import { finish } from './built-command.js';
import { expectOneLine, fail, jsonLines, ON_A_TERMINAL, useDesk } from './desk.js';

const newDesk = useDesk();
const ANN = { scope: 'ann' };

test('redact shows what matches, asks, and says what it has left', async () => {
  const { call, hold, run, json, start } = await newDesk();
  await call('paid', () => 'card', ANN);
  await hold('held', ANN);
  await call('paid', () => 'card', { scope: 'bob' });
  expectOneLine(await run('redact', '--yes'), 2, /a scope or a tenant/);
  expect((await json('redact', '--scope', 'ann', '--dry-run')).at(-1)).toEqual({
    redacted: 1,
    unsettled: 1,
    dryRun: true,
  });
  expect(await run('redact', '--scope', 'ann')).toMatchObject({
    code: 6,
    stderr: expect.stringMatching(/scope=ann key=paid\nThis erases .* of 1 record in.*Add --yes/s),
  });
  expect((await call('paid', fail, ANN)).outcome).toBe('card');

  const child = start(['redact', '--scope', 'ann'], { preload: ON_A_TERMINAL });
  child.stdin.end('y\n');
  expect(await finish(child)).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/1 redacted, 1 left.\n$/),
    stderr: expect.stringContaining('then run this again'),
  });
  expect((await call('paid', fail, ANN)).outcome).toMatchObject({ code: 'result-unavailable' });
  expect((await call('paid', fail, { scope: 'bob' })).outcome).toBe('card');
});

test('without the keys, encrypted work is given no result, though it can be released', async () => {
  const { store, hold, run, file, stateOf } = await newDesk();
  const id = await hold('k', { store: encryptedStore(store, { keys: [randomBytes(32).toString('base64')] }) });
  const plain = await hold('plain');
  const complete = ['--completed', file('"card"'), '--yes'];

  await run('resolve', 'plain', ...complete);
  expect(await stateOf(plain)).toBe('completed');
  for (const args of [['k'], ['--all']]) {
    expectOneLine(await run('resolve', ...args, ...complete), 2, /are encrypted.*set IDEMPOTENCY_ENCRYPTION_KEYS/);
  }
  expect(await stateOf(id)).toBe('unknown');
  await run('resolve', 'k', '--not-executed', '--yes');
  expect(await stateOf(id)).toBe('released');
});

test('the command seals and opens with IDEMPOTENCY_ENCRYPTION_KEYS, and redacts without them', async () => {
  const { store, call, hold, get, start, json, file } = await newDesk();
  const keys = [randomBytes(32), randomBytes(32)].map((key) => key.toString('base64'));
  const sealed = { ...ANN, store: encryptedStore(store, { keys }) };
  const run = (given, ...args) => finish(start(args, { env: { IDEMPOTENCY_ENCRYPTION_KEYS: given } }));
  const id = await hold('k', sealed);

  await run(keys.join(', '), 'resolve', 'k', '--completed', file('"card"'), '--yes');
  expect((await get(id)).result.B[0]).toBe(3);
  expect(jsonLines(await run(keys[0], 'show', 'k', '--result', '--json'))).toMatchObject([{ result: 'card' }]);
  const refused = await run(keys[0].slice(4), 'list');
  expectOneLine(refused, 2, /IDEMPOTENCY_ENCRYPTION_KEYS.*32 bytes/);
  expect(refused.stderr).not.toContain(keys[0].slice(4));

  expect((await json('redact', '--scope', 'ann', '--yes')).at(-1)).toMatchObject({ redacted: 1 });
  expect((await call('k', fail, sealed)).outcome).toMatchObject({ code: 'result-unavailable' });
});
