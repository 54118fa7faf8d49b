// What is particular to Nest. The HTTP rules run on it with the other forms.
import {
  Body,
  ClassSerializerInterceptor,
  ForbiddenException,
  HttpCode,
  NotFoundException,
  ParseIntPipe,
  Post,
  Redirect,
  Res,
  UseInterceptors,
} from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import { FileInterceptor } from '@nestjs/platform-express';
import { Exclude, Transform } from 'class-transformer';
import { currentRun } from 'oncekey';
import { commit } from 'oncekey/dynamodb';
import { IdempotencyInterceptor } from 'oncekey/nest';
import { memoryStore } from 'oncekey/testing';
import { delay, from, map, mergeMap, race, retry, tap } from 'rxjs';
import { describe, expect, test, vi } from 'vitest';
import { crash, forever, latch } from '../support/calls.js';
import { nestApp, PLATFORMS } from './nest-app.js';
import { listen, upload, WRITES } from './support.js';

const protect = (options) => new IdempotencyInterceptor({ store: memoryStore(), scope: 'shop', waitMs: 0, ...options });
const piping = (...operators) => ({ intercept: (_, next) => next.handle().pipe(...operators) });
const created = () => ({ id: crypto.randomUUID() });

class Charge {
  id = crypto.randomUUID();
  amount = 1999;
  cardToken = 'secret';
}
Exclude()(Charge.prototype, 'cardToken');
Transform(({ value }) => value / 100)(Charge.prototype, 'amount');

/** `errors` has what Nest logs as errors. */
async function serveOn(platform, implementation, interceptors, { decorators = [], ...more } = {}) {
  const [handler, errors] = [vi.fn(implementation), []];
  const logger = { log() {}, warn() {}, error: (error) => errors.push(error) };
  const all = [Post('v1/charges'), UseInterceptors(...interceptors), ...decorators];
  return { handler, errors, ...(await listen(await nestApp(platform, handler, { decorators: all, logger, ...more }))) };
}

describe.each(Object.entries(PLATFORMS))('on %s', (_, platform) => {
  const serve = (...args) => serveOn(platform, ...args);

  test('replays what the serializer and outer interceptors made, and lets them finish', async () => {
    const audit = vi.fn();
    const outer = piping(
      delay(5),
      tap(audit),
      map((data) => ({ data })),
    );
    const prepare = (app) => app.useGlobalInterceptors(outer, new ClassSerializerInterceptor(app.get(Reflector)));
    const { post, errors, handler } = await serve(() => currentRun().key && new Charge(), [protect()], { prepare });
    const first = await post();
    expect(JSON.parse(first.text)).toEqual({ data: { id: expect.any(String), amount: 19.99 } });
    expect(await post()).toMatchObject({ summary: '201 replayed', text: first.text });
    expect([audit.mock.calls.length, handler.mock.calls.length, errors]).toEqual([2, 1, []]);
    expect((await post({ body: '{}' })).summary).toBe('422 key-reused');
  });

  test('replays what a filter made of an exception, and lets a request that a pipe refused be corrected', async () => {
    const { post, summaries, errors } = await serve(
      () => Promise.reject(new NotFoundException('no card')),
      [protect()],
      {
        parameters: [Body('amount', new ParseIntPipe())],
      },
    );
    const typo = { body: '{"amount":"five"}' };
    expect(await summaries(typo, typo)).toEqual(['400', '400 replayed']);
    const first = await post();
    expect(await post()).toMatchObject({ summary: '404 replayed', text: first.text });
    expect(errors).toEqual([]);
  });

  test("replays a redirect's own status and Location", async () => {
    const moved = () => ({ url: `/charges/${crypto.randomUUID()}`, statusCode: 303 });
    const { post } = await serve(moved, [protect()], { decorators: [Redirect('/default')] });
    const { location } = (await post()).headers;
    expect(await post()).toMatchObject({ summary: '303 replayed', headers: { location } });
  });

  test('replays at once for a handler that takes @Res()', async () => {
    const answering = (response) => void response.status(202).send(created());
    const { post, errors } = await serve(answering, [protect()], { parameters: [Res()] });
    const { text } = await post();
    const timers = vi.spyOn(globalThis, 'setTimeout');
    expect([await post(), errors]).toMatchObject([{ summary: '202 replayed', text }, []]);
    expect(timers.mock.calls.map(([, delayMs]) => delayMs)).not.toContain(5000);
    timers.mockRestore();
  });

  test("keeps the key after an outer interceptor's 403", async () => {
    const forbidding = piping(mergeMap(() => Promise.reject(new ForbiddenException())));
    const { summaries, handler } = await serve(created, [forbidding, protect()]);
    expect(await summaries({}, {}, { body: '{}' })).toEqual(['403', '403 replayed', '422 key-reused']);
    expect(handler).toHaveBeenCalledTimes(1);
  });

  test("never runs again after a later interceptor's 403, wherever the two are listed", async () => {
    const forbidding = piping(mergeMap(() => Promise.reject(new ForbiddenException())));
    const globally =
      (...all) =>
      (app) =>
        app.useGlobalInterceptors(...all);
    for (const [onRoute, prepare] of [
      [[protect(), forbidding]],
      [[forbidding], globally(protect())],
      [[], globally(protect(), forbidding)],
    ]) {
      const { summaries, handler } = await serve(created, onRoute, { prepare });
      expect(await summaries({}, {})).toEqual(['403', '403 replayed']);
      expect(handler).toHaveBeenCalledTimes(1);
    }
  });

  test("frees the key after the handler's own 403 if it is listed last, as a class too, or is told to", async () => {
    class Once extends IdempotencyInterceptor {
      constructor() {
        super({ store: memoryStore(), scope: 'shop' });
      }
    }
    const forbid = () => Promise.reject(new ForbiddenException());
    for (const [handler, interceptors] of [
      [forbid, [piping(), protect()]],
      [forbid, [Once]],
      [() => currentRun().notExecuted() ?? forbid(), [protect(), piping()]],
    ]) {
      expect(await (await serve(handler, interceptors)).summaries({}, {})).toEqual(['403', '403']);
    }
  });

  test("replays an earlier interceptor's 403 after the handler's 303", async () => {
    const forbidding = piping(mergeMap(() => Promise.reject(new ForbiddenException())));
    const { summaries } = await serve(created, [forbidding, protect()], { decorators: [HttpCode(303)] });
    expect(await summaries({}, {})).toEqual(['403', '403 replayed']);
  });

  test("a webhook's refusal lets the redelivery run, so its interceptor must be listed last", async () => {
    const store = memoryStore();
    const once = () => protect({ store, operation: 'event', webhook: () => 'evt_1', onUnknown: 'hold' });
    const misplaced = await serve(created, [once(), piping()]);
    expect((await misplaced.post()).status).toBe(500);
    expect(misplaced.handler).not.toHaveBeenCalled();
    expect(String(misplaced.errors[0])).toContain('last in');
    const { summaries, handler } = await serve(created, [piping(), once()]);
    handler.mockRejectedValueOnce(new ForbiddenException());
    expect(await summaries({}, {}, {})).toEqual(['403', '201', '201 replayed']);
  });

  test('holds the key if an outer interceptor answers for a handler that is still running', async () => {
    const entered = latch();
    const giveUp = () => from(entered.opened.then(() => Promise.reject(new ForbiddenException())));
    const impatient = {
      intercept: (_, next) => (handler.mock.calls[0] ? next.handle() : race(next.handle(), giveUp())),
    };
    const { twice, handler } = await serve(() => entered.open() ?? forever(), [impatient, protect()]);
    expect(await twice()).toEqual(['403', '500 outcome-unknown']);
  });

  test('runs a handler that threw only once under an outer retry()', async () => {
    const { twice, handler } = await serve(crash, [piping(retry(2)), protect()]);
    expect([await twice(), handler.mock.calls.length]).toEqual([['500', '500 outcome-unknown'], 1]);
  });

  test.each([
    ['emits', created, '500 result-unavailable'],
    ['fails', crash, '500 outcome-unknown'],
  ])('lets an Observable that %s finish after its caller has left', async (_, end, summary) => {
    const [entered, proceed, stored, caller] = [latch(), latch(), latch(), new AbortController()];
    const charge = vi.fn(end);
    const handler = () => entered.open() ?? from(proceed.opened).pipe(map(charge));
    const { post, closed } = await serve(handler, [protect({ onEvent: stored.open })]);
    post({ signal: caller.signal }).catch(() => {});
    await entered.opened;
    caller.abort();
    await vi.waitUntil(() => closed() === 1, 20_000);
    proceed.open();
    await stored.opened;
    expect([(await post()).summary, charge.mock.calls.length]).toEqual([summary, 1]);
  });

  test('fails a handler that returns a commit', async () => {
    const { twice, errors } = await serve(() => commit({}, WRITES), [protect()]);
    expect(await twice()).toEqual(['500', '500 outcome-unknown']);
    expect(String(errors[0])).toContain('nothing in it was written');
  });

  test('reports protection that is applied twice, and holds no key for it', async () => {
    const once = protect();
    const { twice, errors, handler } = await serve(created, [once, once]);
    expect([await twice(), handler.mock.calls.length]).toEqual([['500', '500'], 0]);
    expect(String(errors[0])).toContain('protected twice');
  });
});

test('compares the file that FileInterceptor has read', async () => {
  const { summaries } = await serveOn(PLATFORMS.Express, created, [FileInterceptor('file'), protect()]);
  const requests = await Promise.all(['a', 'a', 'b'].map(upload));
  expect(await summaries(...requests)).toEqual(['201', '201 replayed', '422 key-reused']);
});

test('refuses a handler that is not for HTTP', () => {
  expect(() => protect().intercept({ getType: () => 'rpc' }, {})).toThrow('is for HTTP routes');
});
