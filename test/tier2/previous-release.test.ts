// During a deploy, release 0.2.0 and today's code share a store. batch-previous-release.test.ts has the queues.
import { randomBytes, randomUUID } from 'node:crypto';
import middy from '@middy/core';
import cors from '@middy/http-cors';
import * as oncekey from 'oncekey';
import { createAdmin } from 'oncekey/admin';
import { dynamoStore } from 'oncekey/dynamodb';
import { encryptedStore } from 'oncekey/encryption';
import { postgresStore } from 'oncekey/postgres';
import { fakeClock, fakeContext } from 'oncekey/testing';
import { valkeyStore } from 'oncekey/valkey';
import { describe, expect, test, vi } from 'vitest';
import { enginesOf, useRunning } from '../contract/engines.js';
import { crash, latch, outcome } from '../support/calls.js';
import { httpApiEvent, summary } from '../support/events.js';
import { usePreviousRelease } from './release-0.2.0.js';

const previous = usePreviousRelease();
const today = { ...oncekey, createAdmin, dynamoStore, postgresStore, valkeyStore };

const eventId = ({ body }) => JSON.parse(body).id;
const paid = (body = 'paid') => ({ statusCode: 201, body });
const asHandler = (options) => (release, work, more) =>
  release.idempotentHandler((_event, context) => work(context.idempotency), { ...options, ...more });

/** Each way of protecting a route. */
const FORMS = {
  'a header key': asHandler({}),
  'a custom key with a constant scope': asHandler({ operation: 'pay', scope: 'shop', key: eventId }),
  'a webhook': asHandler({ operation: 'hook', scope: 'sender', webhook: (delivery) => delivery.json().id }),
  Middy: (release, work, more) =>
    middy((_event, context) => work(context.idempotency))
      .use(cors({ origin: '*' }))
      .use(release.idempotency(more)),
};

describe.each(enginesOf(previous))('on %s', (_, start) => {
  const engine = useRunning(start);

  /** Calls under one key, each from a new process of the release that it names. */
  function setUp(form = FORMS['a header key']) {
    const [clock, id] = [fakeClock(), randomUUID()];
    const options = (release, more) => ({
      store: engine.connect(release),
      clock,
      waitMs: 0,
      onUnknown: 'hold',
      ...more,
    });
    function send(release, work, { amount = 5, timeoutMs = 20_000, ...more } = {}) {
      const authorizer = { jwt: { claims: { sub: 'ada', org_id: 'acme' } } };
      const event = httpApiEvent({ key: id, authorizer, body: JSON.stringify({ id, amount }) });
      return form(release, work, options(release, more))(event, fakeContext({ clock, timeoutMs }));
    }
    const protect = (release, work, more) =>
      release.idempotent(work, options(release, { operation: id, key: () => 'order', scope: id, ...more }));
    return {
      ...{ clock, id, send, protect },
      ask: (...given) => outcome(send(...given).then(summary)),
      call: (release, work, more, input = {}) => outcome(protect(release, work, more)(input)),
      adminOf: (release) => release.createAdmin({ store: engine.connect(release), clock }),
    };
  }

  describe.each([
    ['0.2.0 first, then today', previous, today],
    ['today first, then 0.2.0', today, previous],
  ])('%s', (_, first, second) => {
    describe.each(Object.entries(FORMS))('with %s', (_, form) => {
      test('a response is replayed', async () => {
        const { send } = setUp(form);
        const answer = await send(first, () => paid());
        const replay = await send(second, crash);
        expect([summary(replay), replay.body]).toEqual(['201 replayed', 'paid']);
        expect(replay.headers).toMatchObject(answer.headers ?? {});
      });

      test('a failure is held, and a takeover has the same downstream key and is replayed to the other', async () => {
        const { ask, send } = setUp(form);
        const keys = [];
        await ask(first, (run) => keys.push(run.downstreamKey('charge')) && crash());
        const work = (run) => keys.push(run.downstreamKey('charge')) && paid('second');
        expect(await ask(second, work)).toBe('500 outcome-unknown');
        expect(await ask(second, work, { onUnknown: 'rerun' })).toBe('201');
        expect(keys).toEqual([keys[0], keys[0]]);
        expect((await send(first, crash)).body).toBe('second');
      });
    });

    test.each([
      ['rich', [new Date(5), 2n ** 70n, new Map([[1, Buffer.of(255)]])]],
      ['compressed', 'prose '.repeat(20_000)],
      ['large', randomBytes(500_000).toString('hex')],
    ])('a %s result is replayed', async (_, result) => {
      const { call } = setUp();
      await call(first, () => result);
      expect(await call(second, crash)).toEqual(result);
    });

    test('finished steps are not run again', async () => {
      const { call } = setUp();
      const effects = [];
      const place = (release, finish) =>
        call(release, async (_, run) => finish(await run.step('charge', () => effects.push('charge')), run), {
          onUnknown: 'rerun',
        });
      expect(await place(first, crash)).toBe('crash');
      const mail = async (charge, run) => [charge, await run.step('mail', () => effects.push('mail'))];
      expect(await place(second, mail)).toEqual([1, 2]);
      expect(await place(first, crash)).toEqual([1, 2]);
      expect(effects).toEqual(['charge', 'mail']);
    });

    test('a process that dies in a step leaves that step held, and the finished one is not run again', async () => {
      const { clock, call, protect } = setUp();
      const [entered, reserve] = [latch(), vi.fn(() => 'reserved')];
      const order = (charge, onUnknown) => async (_, run) => [
        await run.step('reserve', reserve),
        await run.step('charge', charge, { onUnknown }),
      ];
      // Its own clock stands still, so it gives no sign of life.
      void protect(
        first,
        order(() => entered.open() || latch().opened),
        { clock: fakeClock(), onUnknown: 'rerun' },
      )({});
      await entered.opened;
      expect(await call(second, order(crash), { onUnknown: 'rerun' })).toBe('in-progress');
      await clock.advance(120_000);
      expect(await call(second, order(crash), { onUnknown: 'rerun' })).toBe('outcome-unknown');
      expect(
        await call(
          second,
          order(() => 'charged', 'rerun'),
          { onUnknown: 'rerun' },
        ),
      ).toEqual(['reserved', 'charged']);
      expect(reserve).toHaveBeenCalledTimes(1);
    });

    test.each([10, 50_000])('a sweep resumes a kept input of %i bytes', async (size) => {
      const { clock, call, protect, adminOf } = setUp();
      const [input, options] = [{ file: randomBytes(size) }, { keepInput: true, onUnknown: 'rerun' }];
      await call(first, crash, options, input);
      await clock.advance(120_000);
      const resume = [protect(second, ({ file }) => file.equals(input.file), options)];
      expect(await adminOf(second).sweep({ resume })).toMatchObject({ completed: 1, failed: 0 });
      expect(await call(first, crash, options, input)).toBe(true);
    });

    test("a lookup's result for a held key is replayed", async () => {
      const { clock, id, call, adminOf } = setUp();
      await call(first, crash);
      await clock.advance(120_000);
      await adminOf(second).reconcile({ operation: id }, () => ({ kind: 'completed', result: 'found' }));
      expect(await call(first, crash)).toBe('found');
    });

    test('a 400 is remembered, and a corrected request takes the key', async () => {
      const { ask } = setUp();
      await ask(first, () => ({ statusCode: 400 }));
      expect(await ask(second, crash)).toBe('400 replayed');
      expect(await ask(second, () => paid(), { amount: 6 })).toBe('201');
      expect([await ask(first, crash, { amount: 6 }), await ask(first, crash)]).toEqual([
        '201 replayed',
        '422 key-reused',
      ]);
    });

    test('live work keeps its key for minutes, and cannot overwrite a successor after its deadline', async () => {
      const { clock, ask, send } = setUp();
      const [entered, resume, store] = [latch(), latch(), engine.connect(first)];
      let writing: Promise<unknown>;
      const write = (...given) => {
        writing = store.write(...given);
        return writing;
      };
      const work = () => entered.open() || resume.opened.then(() => paid('stale'));
      const stale = ask(first, work, { timeoutMs: 120_000, store: { ...store, write } });
      await entered.opened;
      const takeOver = () => ask(second, () => paid('successor'), { onUnknown: 'rerun' });
      for (let seconds = 10; seconds <= 120; seconds += 10) {
        // Lets each sign of life land before its try can time out.
        await clock.advance(10_000).then(() => writing);
        expect(await takeOver(), `after ${seconds} s`).toBe('409 in-progress');
      }
      await clock.advance(4000);
      expect(await takeOver()).toBe('201');
      resume.open();
      await stale;
      expect([(await send(first, crash)).body, (await send(second, crash)).body]).toEqual(['successor', 'successor']);
    });
  });

  describe('0.2.0 refuses, and never runs,', () => {
    const keys = [randomBytes(32).toString('base64')];
    const sealed = () => ({ store: encryptedStore(engine.connect(), { keys }) });
    const rerun = { onUnknown: 'rerun' };

    test.each([
      ['a sealed result', () => 'paid', sealed],
      ['a sealed result in parts', () => randomBytes(500_000), sealed],
      [
        'a result that holds an instance of a class',
        () => ({
          price: new (class Money {
            cents = 5;
          })(),
        }),
        () => ({}),
      ],
    ])('%s', async (_, work, options) => {
      const { call } = setUp();
      await call(today, work, options());
      expect(await call(previous, crash, rerun)).toBe('result-unavailable');
    });

    test.each([201, 400])('a sealed %i', async (statusCode) => {
      const { ask } = setUp();
      await ask(today, () => ({ statusCode }), sealed());
      expect(await ask(previous, crash, rerun)).toBe('500 result-unavailable');
    });

    test("a sealed step, which today's code can still replay afterwards", async () => {
      const { call } = setUp();
      const charge = vi.fn(() => 'charged');
      await call(today, (_, run) => run.step('charge', charge).then(crash), { ...sealed(), ...rerun });
      const order = (_, run) => run.step('charge', charge, rerun);
      expect(await call(previous, order, rerun)).toBe('result-unavailable');
      expect(await call(today, order, { ...sealed(), ...rerun })).toBe('charged');
      expect(charge).toHaveBeenCalledTimes(1);
    });

    test('a sealed input', async () => {
      const { clock, call, protect, adminOf } = setUp();
      const [options, work] = [{ keepInput: true, ...rerun }, vi.fn()];
      await call(today, crash, { ...sealed(), ...options });
      await clock.advance(120_000);
      expect(await adminOf(previous).sweep({ resume: [protect(previous, work, options)] })).toMatchObject({
        failed: 1,
      });
      expect(work).not.toHaveBeenCalled();
    });

    test.each([201, 400])('a redacted %i of its own', async (statusCode) => {
      const { id, ask, adminOf } = setUp(asHandler({ operation: 'pay' }));
      const options = { scope: () => id, ...rerun };
      await ask(previous, () => ({ statusCode, body: randomBytes(500_000).toString('hex') }), options);
      expect(await adminOf(today).redact({ scope: id })).toMatchObject({ redacted: 1 });
      expect(await ask(previous, crash, options)).toBe('500 result-unavailable');
    });
  });
});
