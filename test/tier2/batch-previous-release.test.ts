// During a deploy, consumers on release 0.2.0 and on today's code get the same records, and share a store.
import { randomUUID } from 'node:crypto';
import { kafkaConsumer } from '@aws-lambda-powertools/kafka';
import { idempotentBatch } from 'oncekey';
import { fakeClock, fakeContext } from 'oncekey/testing';
import { describe, expect, test } from 'vitest';
import { enginesOf, useRunning } from '../contract/engines.js';
import { kafkaEvent, unpacked } from '../events/batch-support.js';
import { crash, latch } from '../support/calls.js';
import { eventBridgeEvent, s3Event, snsMessage, sqsRecord } from '../support/events.js';
import { usePreviousRelease } from './release-0.2.0.js';

const previous = usePreviousRelease();
const BOTH_ORDERS = [
  ['0.2.0', 'today'],
  ['today', '0.2.0'],
];

describe.each(enginesOf(previous))('on %s', (_, start) => {
  const engine = useRunning(start);

  /** `deliver` gives the codes of the records that failed. `runs` has each record that ran, with its downstream key. */
  function setUp(wrap = (handler) => handler) {
    const [clock, operation, runs] = [fakeClock(), randomUUID(), []];
    async function deliver(version, event, { work = () => {}, ...more } = {}) {
      const errors = [];
      const isToday = version === 'today';
      const handler = (isToday ? idempotentBatch : previous.idempotentBatch)(
        (record, run) => runs.push({ record, key: run.downstreamKey('ship') }) && work(record),
        {
          ...{ store: engine.connect(isToday ? undefined : previous), clock, operation, onUnknown: 'rerun' },
          ...{ reportBatchItemFailures: true, onError: (error) => errors.push(error.code ?? 'threw'), ...more },
        },
      );
      await wrap(handler)(event, fakeContext({ clock }));
      return errors.join();
    }
    return { deliver, runs };
  }

  describe.each([
    ['S3', s3Event({ key: 'a.csv', sequencer: '0A1' })],
    ['EventBridge', eventBridgeEvent('e1')],
    ['EventBridge through SNS', snsMessage('m1', JSON.stringify(eventBridgeEvent('e1')))],
  ])('an event from %s in an SQS message', (_, body) => {
    const [message, copy] = ['a', 'b'].map((id) => ({ Records: [sqsRecord(id, body)] }));

    test.each(BOTH_ORDERS)('completed by %s is skipped by %s', async (first, second) => {
      const { deliver, runs } = setUp();
      const answers = [await deliver(first, message), await deliver(second, message), await deliver(second, copy)];
      expect([answers, runs.length]).toEqual([['', '', ''], 1]);
    });

    test.each(BOTH_ORDERS)('running in %s is refused by %s', async (first, second) => {
      const { deliver, runs } = setUp();
      const [began, finish] = [latch(), latch()];
      const running = deliver(first, message, { work: () => began.open() ?? finish.opened });
      await began.opened;
      expect(await deliver(second, message)).toBe('in-progress');
      finish.open();
      expect([await running, await deliver(second, message), runs.length]).toEqual(['', '', 1]);
    });

    test.each(BOTH_ORDERS)('failed in %s is held by %s, or rerun with its key', async (first, second) => {
      const { deliver, runs } = setUp();
      expect(await deliver(first, message, { work: crash })).toBe('threw');
      expect(await deliver(second, message, { onUnknown: 'hold' })).toBe('outcome-unknown');
      expect([await deliver(second, message), await deliver(first, message)]).toEqual(['', '']);
      expect(runs.map(({ key }) => key)).toEqual([runs[0].key, runs[0].key]);
    });
  });

  describe('a Kinesis aggregate', () => {
    const partsOf = (runs) => runs.map(({ record }) => record.kinesis.subSequenceNumber);

    test.each([
      ['abc', 0, {}, [0, 1, 2]],
      ['xxx', 0, {}, [0, 1, 2]],
      ['abc', 0, { fingerprint: false }, [0, 1, 2]],
      ['abb', 1, {}, [1, 0, 2]],
    ])('of %s, whose part %i ran in 0.2.0 with %j, runs only the others today', async (texts, from, options, parts) => {
      const { deliver, runs } = setUp();
      const Records = unpacked(texts);
      await deliver('0.2.0', { Records: Records.slice(from) }, options);
      for (const _ of [1, 2]) expect(await deliver('today', { Records }, options)).toBe('');
      expect(partsOf(runs)).toEqual(parts);
    });

    test('whose part failed in 0.2.0 is held today, or rerun with its key', async () => {
      const { deliver, runs } = setUp();
      const Records = unpacked('abc');
      await deliver('0.2.0', { Records: Records.slice(1) }, { work: crash });
      expect(await deliver('today', { Records }, { onUnknown: 'hold' })).toBe('outcome-unknown');
      expect([await deliver('today', { Records }), partsOf(runs), runs[2].key]).toEqual([
        '',
        [1, 0, 1, 2],
        runs[0].key,
      ]);
    });

    test.each([
      ['different data', unpacked('abc'), {}],
      ['equal data', unpacked('xxx'), {}],
      ['its first part filtered out', unpacked('abc').slice(1), {}],
      ['a scope for each part', unpacked('abc'), { scope: ({ kinesis }) => kinesis.data }],
    ])('with %s, which ran today, is not run again by 0.2.0', async (_, Records, options) => {
      const { deliver, runs } = setUp();
      for (const version of ['today', '0.2.0', 'today']) await deliver(version, { Records }, options);
      expect(runs.map(({ record }) => record)).toEqual(Records);
    });
  });

  describe.each([
    ['text', undefined],
    ['JSON', { value: { type: 'json' } }],
  ])("%s inside Powertools' kafkaConsumer", (_, config) => {
    const event = kafkaEvent(['{"amount":1.50}']);
    const decoding = (handler) => kafkaConsumer(handler, config);

    test.each(BOTH_ORDERS)('that %s completed is not run again by %s', async (first, second) => {
      const { deliver, runs } = setUp(decoding);
      for (const version of [first, second]) await deliver(version, event);
      expect([await deliver('today', event), runs.length]).toEqual(['', 1]);
    });

    test('that failed in 0.2.0 is rerun today with its key', async () => {
      const { deliver, runs } = setUp(decoding);
      await deliver('0.2.0', event, { work: crash });
      expect([await deliver('today', event), await deliver('0.2.0', event)]).toEqual(['', '']);
      expect(runs.map(({ key }) => key)).toEqual([runs[0].key, runs[0].key]);
    });
  });
});
