import { gunzipSync } from 'node:zlib';
import { Hono as Hono5 } from 'hono';
import { compress as compress5 } from 'hono/compress';
import { cors as cors5 } from 'hono/cors';
import { HTTPException as Exception5 } from 'hono/http-exception';
import { Hono as Hono4 } from 'hono4';
import { compress as compress4 } from 'hono4/compress';
import { cors as cors4 } from 'hono4/cors';
import { HTTPException as Exception4 } from 'hono4/http-exception';
import createError from 'http-errors';
import { idempotentHandler } from 'oncekey';
import { commit } from 'oncekey/dynamodb';
import { idempotency } from 'oncekey/hono';
import { memoryStore } from 'oncekey/testing';
import { beforeEach, describe, expect, test, vi } from 'vitest';
import { crash, latch } from '../support/calls.js';
import { fetchListener, gatewayTo } from './forms.js';
import { listen, upload, WRITES } from './support.js';

// An app has one Hono, whose helper reads only its own contexts. This file has two.
const installed = vi.hoisted(() => ({ helper: undefined }));
vi.mock('hono/route', async (original) => {
  const helpers = { 'Hono 4': await import('hono4/route'), 'Hono 5': await original() };
  return { matchedRoutes: (c) => helpers[installed.helper].matchedRoutes(c) };
});

const protect = (options = {}) => idempotency({ store: memoryStore(), scope: 'shop', waitMs: 0, ...options });
const created = (c) => c.json({ id: crypto.randomUUID(), secret: 1, note: 'x'.repeat(2000) }, 201);
const first = (read) => async (c, next) => (await read(c)) && next();

describe.each([
  ['Hono 4', Hono4, cors4, compress4, Exception4],
  ['Hono 5', Hono5, cors5, compress5, Exception5],
])('%s', (version, Hono, cors, compress, HTTPException) => {
  beforeEach(() => {
    installed.helper = version;
  });

  const showError = (error, c) => error.getResponse?.() ?? c.text(error.message, 500);
  const serve = (...handlers) =>
    listen(fetchListener(new Hono().onError(showError).post('/v1/charges', ...handlers).fetch));

  test('passes replays and refusals through CORS, compression and logging once', async () => {
    const logged = [];
    async function outer(c, next) {
      c.header('request-id', String(logged.length));
      await next();
      const { secret: _, ...data } = await c.res.json();
      c.res = new Response(JSON.stringify({ data }), c.res);
      logged.push(c.res.status);
    }
    const { post } = await serve(compress(), cors({ origin: (origin) => origin }), outer, protect(), created);
    const zipped = await post({ origin: 'https://a.test', 'accept-encoding': 'gzip' });
    const [plain, refusal] = [
      await post({ origin: 'https://b.test' }),
      await post({ origin: 'https://c.test', body: '{}' }),
    ];
    expect(Object.keys(JSON.parse(plain.text).data)).toEqual(['id', 'note']);
    expect(String(gunzipSync(zipped.bytes))).toBe(plain.text);
    expect(
      [plain, refusal].map(({ headers }) => [headers['access-control-allow-origin'], headers['request-id']]),
    ).toEqual([
      ['https://b.test', '1'],
      ['https://c.test', '2'],
    ]);
    expect(logged).toEqual([201, 201, 422]);
  });

  test.each([
    [404, '404 replayed'],
    [401, '401'],
    [502, '500 outcome-unknown'],
  ])('an HTTPException ends as its status %i does', async (status, retry) => {
    const { twice } = await serve(protect(), () => Promise.reject(new HTTPException(status)));
    expect(await twice()).toEqual([String(status), retry]);
  });

  test.each([
    ['answers 403', (c) => Object.assign(c, { res: c.text('no', 403) }), 403],
    ['throws a 429', () => Promise.reject(new HTTPException(429)), 429],
    ['answers 400', (c) => Object.assign(c, { res: c.text('no', 400) }), 400],
  ])('keeps the key of a handler that succeeded, though later middleware then %s', async (_, refuse, status) => {
    async function checking(c, next) {
      await next();
      await refuse(c);
    }
    const { summaries } = await serve(protect(), checking, created);
    expect(await summaries({}, {}, { body: '{}' })).toEqual([`${status}`, `${status} replayed`, '422 key-reused']);
  });

  test.each([
    [303, '403 replayed'],
    [402, '403 replayed'],
    [502, '500 outcome-unknown'],
    [429, '403'],
  ])("later middleware's 403 frees the key only if the handler's %i would", async (status, retry) => {
    async function forbidding(c, next) {
      await next();
      c.res = c.text('no', 403);
    }
    const { twice } = await serve(protect(), forbidding, (c) => c.text('own', status));
    expect(await twice()).toEqual(['403', retry]);
  });

  test.each([400, 402])('replays a thrown %i as earlier middleware masked it', async (status) => {
    async function masking(c, next) {
      await next();
      if (c.error) c.res = c.text('declined', status);
    }
    const route = () => Promise.reject(new HTTPException(status, { message: 'on the fraud list' }));
    const { post } = await serve(masking, protect(), route);
    expect((await post()).text).toBe('declined');
    expect(await post()).toMatchObject({ summary: `${status} replayed`, text: 'declined' });
  });

  async function redacting(c, next) {
    c.set('hide', []);
    c.header('request-id', c.req.header('request-id'));
    await next();
    const data = await c.res.json();
    for (const name of c.var.hide) delete data[name];
    c.res = new Response(JSON.stringify({ data }), c.res);
    c.header('shaped', 'yes');
    return c.res;
  }

  test.each([
    ['sets', 201, (c) => c.set('hide', ['secret'])],
    ['changes', 201, (c) => c.get('hide').push('secret')],
    ['sets', 400, (c) => c.set('hide', ['secret'])],
  ])('replays what the caller saw if the route %s a variable (%i)', async (_, status, hide) => {
    const route = vi.fn(
      (c) => [hide(c), c.json({ secret: 1, note: 'x'.repeat(2000) }, status, { location: '/c/1' })][1],
    );
    const { post } = await serve(compress(), cors({ origin: (origin) => origin }), redacting, protect(), route);
    const answers = [
      await post({ origin: 'https://a.test', 'request-id': '1', 'accept-encoding': 'gzip' }),
      await post({ 'accept-encoding': 'gzip' }),
    ];
    const { summary, text, headers } = await post({ origin: 'https://b.test', 'request-id': '3' });
    expect([summary, JSON.parse(text)]).toEqual([`${status} replayed`, { data: { note: 'x'.repeat(2000) } }]);
    expect(answers.map(({ bytes }) => String(gunzipSync(bytes)))).toEqual([text, text]);
    expect(headers).toMatchObject({
      'access-control-allow-origin': 'https://b.test',
      'request-id': '3',
      location: '/c/1',
    });
    expect(Object.keys(headers).join()).not.toContain('oncekey');
    expect(route).toHaveBeenCalledTimes(1);
  });

  test('gives a copy nothing while earlier middleware is shaping the response, or once that has failed', async () => {
    const [answered, proceed] = [latch(), latch()];
    async function failing(c, next) {
      await next();
      if (c.get('hide')) await (answered.open() ?? proceed.opened.then(crash));
    }
    const { post } = await serve(failing, protect(), (c) => c.set('hide', true) ?? created(c));
    const pending = post();
    await answered.opened;
    expect((await post()).summary).toBe('409 in-progress');
    proceed.open();
    expect([(await pending).summary, (await post()).summary]).toEqual(['500', '500 result-unavailable']);
  });

  test.each([429, 504])("keeps the route's own response after a time-out has answered %i", async (status) => {
    const [entered, proceed, stored] = [latch(), latch(), latch()];
    const timeOut = (c, next) =>
      c.req.header('impatient')
        ? Promise.race([
            next(),
            entered.opened.then(() => Promise.reject(new HTTPException(status, { res: c.text('late') }))),
          ])
        : next();
    const route = vi.fn((c) => entered.open() ?? proceed.opened.then(() => c.text('charged', 201)));
    const { post } = await serve(compress({ threshold: 0 }), timeOut, protect({ onEvent: stored.open }), route);
    expect((await post({ impatient: 'yes', 'accept-encoding': 'gzip' })).status).toBe(status);
    proceed.open();
    await stored.opened;
    expect(await post()).toMatchObject({ summary: '201 replayed', text: 'charged' });
    expect(route).toHaveBeenCalledTimes(1);
  });

  test("never replays a time-out's answer in place of a response that earlier middleware would shape", async () => {
    const [entered, proceed, stored] = [latch(), latch(), latch()];
    async function timeOut(c, next) {
      if (!c.req.header('impatient')) return next();
      await Promise.race([next(), entered.opened]);
      c.res = c.text('late', 504);
      proceed.open();
      await stored.opened;
    }
    const route = (c) => entered.open() ?? proceed.opened.then(() => c.set('hide', true) ?? created(c));
    const { summaries } = await serve(timeOut, protect({ onEvent: stored.open }), route);
    expect(await summaries({ impatient: 'yes' }, {})).toEqual(['504', '500 result-unavailable']);
  });

  test('renders an error that a Lambda handler stored', async () => {
    const options = { store: memoryStore(), scope: 'shop', operation: 'pay' };
    const handler = idempotentHandler(() => Promise.reject(createError(404, 'no card')), options);
    await (await listen(gatewayTo((...args) => handler(...args).catch(() => ({ statusCode: 404 }))))).post();
    const { post } = await listen(fetchListener(new Hono().post('/v1/charges', protect(options), created).fetch));
    expect(await post()).toMatchObject({ summary: '404 replayed', text: 'no card' });
  });

  test('compares a body that a validator has read', async () => {
    const json = await serve(
      first((c) => c.req.json()),
      protect(),
      created,
    );
    const form = await serve(
      first((c) => c.req.formData()),
      protect(),
      created,
    );
    const expected = ['201', '201 replayed', '422 key-reused'];
    expect(await json.summaries({}, {}, { body: '{}' })).toEqual(expected);
    expect(await form.summaries(...(await Promise.all(['a', 'a', 'b'].map(upload))))).toEqual(expected);
  });

  test('reports a body that was consumed, and leaves any other for the route', async () => {
    const route = vi.fn(async (c) => c.text(await c.req.raw.text()));
    const consumed = await serve(
      first((c) => c.req.raw.text()),
      protect(),
      route,
    );
    expect((await consumed.post()).text).toContain('has been read already');
    expect(route).not.toHaveBeenCalled();
    expect((await (await serve(protect(), route)).post()).text).toBe('{"amount":5}');
  });

  test.each([
    ['a commit', (c) => commit(c.text('ok'), WRITES), 'nothing in it was written'],
    ['nothing', () => {}, 'returned no response'],
  ])('fails a route that returns %s', async (_, route, message) => {
    const { post } = await serve(cors(), protect(), route);
    expect(await post()).toMatchObject({ status: 500, text: expect.stringContaining(message) });
    expect((await post()).summary).toBe('500 outcome-unknown');
  });

  test("logs the path in place of the pattern if the helper is another copy's", async () => {
    installed.helper = version === 'Hono 4' ? 'Hono 5' : 'Hono 4';
    const onEvent = vi.fn();
    const app = new Hono().post('/v1/:what', protect({ onEvent }), created);
    expect(await (await listen(fetchListener(app.fetch))).twice()).toEqual(['201', '201 replayed']);
    expect(onEvent.mock.calls[0][0].route).toBe('POST /v1/charges');
  });

  test('names a mounted route by its pattern, and sees a throw that its own handler renders', async () => {
    const routes = new Set();
    const child = new Hono().onError((_error, c) => c.text('limit', 429)).post('/:id', crash);
    const app = new Hono()
      .basePath('/v1')
      .use(protect({ onEvent: ({ route }) => routes.add(route) }))
      .route('/charges', child);
    const { twice } = await listen(fetchListener(app.fetch));
    expect(await twice({ path: '/v1/charges/7' })).toEqual(['429', '429 replayed']);
    expect([...routes]).toEqual(['POST /v1/charges/:id']);
  });
});
