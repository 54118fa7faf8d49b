// Small cases of faults that are too rare, or too particular to one kind of store, to leave to the schedules.

import { idempotent } from 'oncekey';
import { fakeClock, memoryStore } from 'oncekey/testing';
import { expect, test } from 'vitest';
import { generate } from '../../dev/simulation/generate.js';
import { replay } from '../../dev/simulation/search.js';
import { plainAnswers } from '../../src/core/adapter.js';
import { execute } from '../../src/core/execute.js';
import { toPolicy } from '../../src/core/policy.js';

const names = { operation: 'pay', key: () => 'order-1' };

test.each([undefined, 600])(
  'with leaseMs %s, a freeze before the work does not put off noticing a crash',
  async (leaseMs) => {
    const clock = fakeClock();
    const table = memoryStore();
    let frozenMs = 0;
    let writes = 0;
    // The process freezes for an hour during its claim, and again during the renewal. Its work then dies at once.
    const store = {
      read: table.read,
      async write(write, signal) {
        if (++writes <= 2) frozenMs += 3_600_000;
        return table.write(write, signal);
      },
    };
    const now = () => clock.now() + frozenMs;
    const began = new Promise<void>((resolve) => {
      const dying = { ...clock, now, after: () => () => {} };
      idempotent(() => new Promise(() => resolve()), { ...names, store, clock: dying, leaseMs })({});
    });
    await began;

    await clock.advance(30_000);
    const options = {
      ...names,
      store: table,
      clock: { ...clock, now },
      leaseMs,
      waitMs: 0,
      onUnknown: 'rerun',
    } as const;
    expect(await idempotent(() => 'paid', options)({})).toBe('paid');
  },
);

test("a durable execution's claim outlasts an outage of 10 s", async () => {
  const clock = fakeClock();
  const endsAtMs = clock.now() + 10_000;
  const table = memoryStore();
  const store = {
    read: table.read,
    write: (write, signal) =>
      clock.now() < endsAtMs ? Promise.reject(new Error('Throttled')) : table.write(write, signal),
  };
  const adapter = { ...plainAnswers, identify: () => ({ keyHint: '', fingerprint: () => '' }) };
  const invocation = { remainingMs: () => 60_000, executionId: 'execution-1' };
  const answered = execute(toPolicy('test', { ...names, store, clock }), adapter, {}, invocation, () => 'paid');
  await clock.advance(12_000);
  expect(await answered).toBe('paid');
});

test.each([129_593, 595_942])(
  "another call's answer does not put off a refusal in an outage (seed %d)",
  async (seed) => {
    expect(await replay(generate(seed))).toBeUndefined();
  },
);

test('a withdrawal that puts back an expired release still blocks a delayed claim', async () => {
  expect(await replay(generate(239_992))).toBeUndefined();
});
