import { connect } from 'node:http2';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import compress from '@fastify/compress';
import cors from '@fastify/cors';
import multipart from '@fastify/multipart';
import Fastify from 'fastify';
import { commit } from 'oncekey/dynamodb';
import { idempotency } from 'oncekey/fastify';
import { memoryStore } from 'oncekey/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { crash, forever, latch } from '../support/calls.js';
import { listen, upload, WRITES } from './support.js';

const config = { idempotency: true };
const options = (more = {}) => ({ store: memoryStore(), scope: 'shop', waitMs: 0, ...more });
const created = async () => ({ id: crypto.randomUUID(), secret: 1, hidden: 2, note: 'x'.repeat(2000) });

async function serve(build) {
  const app = Fastify();
  await build(app);
  await app.ready();
  return listen(app.routing);
}

const serveRoute = (handler, route = {}) =>
  serve(async (app) => {
    await app.register(idempotency, options());
    app.post('/v1/charges', { config, ...route }, handler);
  });

test.each(['before', 'after'])('hooks registered %s the plugin shape a replay once', async (when) => {
  const logged = [];
  const { post } = await serve(async (app) => {
    if (when === 'after') await app.register(idempotency, options());
    await app.register(cors, { origin: true });
    await app.register(compress);
    app.addHook('onSend', async (_request, reply, payload) => {
      const { hidden: _, ...data } = JSON.parse(payload);
      reply.header('sent', String(logged.length));
      return JSON.stringify({ data });
    });
    app.addHook('onResponse', async (_request, reply) => logged.push(reply.statusCode));
    if (when === 'before') await app.register(idempotency, options());
    const properties = { id: { type: 'string' }, hidden: { type: 'number' }, note: { type: 'string' } };
    const preSerialization = async (_request, _reply, payload) => ({ ...payload, id: `ch_${payload.id}` });
    app.post(
      '/v1/charges',
      { config, preSerialization, schema: { response: { 200: { type: 'object', properties } } } },
      created,
    );
  });
  const first = await post({ origin: 'https://a.test', 'accept-encoding': 'gzip' });
  const plain = await post({ origin: 'https://b.test' });
  const zipped = await post({ 'accept-encoding': 'gzip' });
  const refusal = await post({ origin: 'https://c.test', body: '{}' });
  expect(JSON.parse(plain.text)).toEqual({
    data: { id: expect.stringMatching(/^ch_[^_]+$/), note: 'x'.repeat(2000) },
  });
  expect([first, zipped].map(({ bytes }) => String(gunzipSync(bytes)))).toEqual([plain.text, plain.text]);
  expect([plain, zipped, refusal].map(({ headers }) => [headers['access-control-allow-origin'], headers.sent])).toEqual(
    [
      ['https://b.test', '1'],
      [undefined, '2'],
      ['https://c.test', '3'],
    ],
  );
  expect(logged).toEqual([200, 200, 200, 422]);
});

test.each([
  ['sends later', (_request, reply) => void setImmediate(() => reply.send({ id: crypto.randomUUID() }))],
  ['sends without returning', async (_request, reply) => void reply.send({ id: crypto.randomUUID() })],
  ['returns at once', () => ({ id: crypto.randomUUID() })],
  ['returns a Response', async () => Response.json({ id: crypto.randomUUID() })],
  ['hijacks', (_request, reply) => void reply.hijack().raw.writeHead(200, ['a', '1']).end(`{"id":"${Math.random()}"}`)],
  ['throws after sending', async (_request, reply) => reply.send({ id: crypto.randomUUID() }) && crash()],
])('replays a handler that %s', async (_, handler) => {
  const { post } = await serveRoute(handler);
  const first = await post();
  expect([first.summary, JSON.parse(first.text)]).toEqual(['200', { id: expect.any(String) }]);
  expect(await post()).toMatchObject({ summary: '200 replayed', text: first.text });
});

test('an error that is sent counts as a throw', async () => {
  const { twice } = await serveRoute((_request, reply) => void reply.code(429).send(new Error('limit')));
  expect(await twice()).toEqual(['429', '429 replayed']);
});

test.each([
  ['a hook refuses after the handler has succeeded', created, ['403', '403 replayed']],
  ['the handler redirects', async (_, reply) => reply.redirect('/paid', 303), ['403', '403 replayed']],
  ['the handler declines', async (_, reply) => reply.code(402).send('no'), ['403', '403 replayed']],
  ['the handler fails', async (_, reply) => reply.code(502).send('no'), ['403', '403 outcome-unknown']],
  ['the handler refuses', async () => new Response(null, { status: 429 }), ['403', '403']],
])('a 403 from a hook frees the key only if nothing was done: %s', async (_, handler, expected) => {
  const onSend = async (_request, reply, payload) => reply.code(403) && (typeof payload === 'string' ? payload : '');
  expect(await (await serveRoute(handler, { onSend })).twice()).toEqual(expected);
});

const serveUploads = (multipartOptions) =>
  serve(async (app) => {
    await app.register(multipart, multipartOptions);
    await app.register(idempotency, options());
    app.post('/v1/charges', { config }, created);
  });

test.each([true, 'keyValues'])('compares the parts that attachFieldsToBody: %s gives', async (attachFieldsToBody) => {
  const { summaries } = await serveUploads({ attachFieldsToBody });
  const requests = await Promise.all([upload('a'), upload('a'), upload('b'), upload('a', 'other note')]);
  expect(await summaries(...requests)).toEqual(['200', '200 replayed', '422 key-reused', '422 key-reused']);
});

test.each([
  ['are left to the handler', {}, 'attachFieldsToBody'],
  ['went elsewhere', { attachFieldsToBody: true, onFile: ({ file }) => text(file) }, 'toBuffer()'],
])('parts that %s are a set-up error', async (_, multipartOptions, remedy) => {
  const { post } = await serveUploads(multipartOptions);
  expect(await post(await upload('a'))).toMatchObject({ status: 500, text: expect.stringContaining(remedy) });
});

test('a body that fails its schema spends no key', async () => {
  const { summaries } = await serveRoute(created, { schema: { body: { type: 'object', required: ['amount'] } } });
  expect(await summaries({ body: '{}' }, {}, {})).toEqual(['400', '200', '200 replayed']);
});

test.each([
  ['returns', async () => commit({}, WRITES)],
  ['answers and then returns', async (_request, reply) => reply.send({}) && commit({}, WRITES)],
])('a route that %s a commit fails', async (_, handler) => {
  const { post } = await serveRoute(handler);
  expect(await post()).toMatchObject({ status: 500, text: expect.stringContaining('nothing in it was written') });
  expect((await post()).summary).toBe('500 outcome-unknown');
});

test('a body that its parser leaves unread is a set-up error', async () => {
  const { post } = await serve(async (app) => {
    app.addContentTypeParser('text/csv', (_request, _payload, done) => done(null));
    await app.register(idempotency, options());
    app.post('/v1/charges', { config }, created);
  });
  expect((await post({ 'content-type': 'text/csv' })).text).toContain('cannot be compared');
});

test.each([
  ['before the plugin', (app, route) => route(app).register(idempotency, options())],
  ['without awaiting the plugin', (app, route) => route(app.register(idempotency, options()))],
  [
    'in another context',
    (app, route) =>
      app
        .register(async (child) => void route(child))
        .register(async (child) => child.register(idempotency, options())),
  ],
])('a route declared %s fails rather than run unprotected', async (_, build) => {
  const handler = vi.fn(created);
  const { post } = await serve((app) => void build(app, (on) => on.post('/v1/charges', { config }, handler)));
  expect((await post()).text).toContain('await app.register(idempotency');
  expect(handler).not.toHaveBeenCalled();
});

test('the nearest plugin decides, a route may override it, and other routes are left alone', async () => {
  const routes = new Set();
  const { twice } = await serve(async (app) => {
    await app.register(idempotency, options({ scope: crash }));
    app.post('/login', created);
    const webhook = { operation: 'hook', onUnknown: 'rerun', webhook: (delivery) => delivery.json().amount };
    app.post('/hook', { config: { idempotency: webhook } }, created);
    const inner = options({ onEvent: ({ route }) => routes.add(route) });
    async function versionOne(child) {
      await child.register(idempotency, inner);
      child.post('/:id', { config }, created);
    }
    app.register(versionOne, { prefix: '/v1' });
  });
  expect(await twice()).toEqual(['200', '200 replayed']);
  expect(await twice({ path: '/hook', 'idempotency-key': null })).toEqual(['200', '200 replayed']);
  expect(await twice({ path: '/login', 'idempotency-key': null })).toEqual(['200', '200']);
  expect([...routes]).toEqual(['POST /v1/:id']);
});

test('a handler that outlasts handlerTimeout holds its key', async () => {
  const entered = latch();
  const { post } = await serveRoute(() => entered.open() ?? forever(), { handlerTimeout: 200 });
  // Fastify drops this timer once it has read a body.
  const empty = { body: '', 'content-type': null };
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => vi.useRealTimers());
  const first = post(empty);
  await entered.opened;
  vi.advanceTimersByTime(200);
  expect([(await first).summary, (await post(empty)).summary]).toEqual(['503', '500 outcome-unknown']);
});

test('a header that a hook appends to is the same on a replay', async () => {
  const onSend = async (_request, reply) => void reply.header('link', `${reply.getHeader('link')}, <b>`);
  const { post } = await serveRoute((_request, reply) => reply.header('link', '<a>').send({}), { onSend });
  expect([await post(), await post()].map(({ headers }) => headers.link)).toEqual(['<a>, <b>', '<a>, <b>']);
});

test('replays over HTTP/2', async () => {
  const app = Fastify({ http2: true });
  await app.register(idempotency, options());
  const client = connect(await app.post('/', { config }, created).listen({ host: '127.0.0.1', port: 0 }));
  onTestFinished(() => client.close() ?? app.close());
  const headers = { ':method': 'POST', 'content-type': 'application/json', 'idempotency-key': 'k' };
  const post = (body) => text(client.request(headers).end(body)).then(JSON.parse);
  const { id } = await post('{"a":1}');
  expect([await post('{"a":1}'), await post('{"a":2}')]).toMatchObject([{ id: id ?? 'an id' }, { code: 'key-reused' }]);
});

test('a hang-up that cuts off a stream leaves the key completed', async () => {
  const [entered, caller] = [latch(), new AbortController()];
  const { post } = await serveRoute(async () => new Readable({ read: entered.open }));
  post({ signal: caller.signal }).catch(() => {});
  await entered.opened;
  caller.abort();
  await expect.poll(async () => (await post()).summary, { timeout: 20_000 }).toBe('500 result-unavailable');
});
