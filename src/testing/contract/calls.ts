// Checks of a store under protected calls.
import assert from 'node:assert/strict';
import { randomBytes, randomUUID } from 'node:crypto';
import { type FunctionOptions, idempotent } from '../../adapters/function.js';
import { type Clock, systemClock } from '../../core/clock.js';
import type { Run } from '../../core/run/run.js';
import { wrapWrites } from '../../core/run/user-writes.js';
import type { IdempotencyStore, UserWrites } from '../../core/store/store.js';
import { NotExecutedError } from '../../errors.js';
import type { Check } from './records.js';

type Work = (run: Run) => unknown;
type Options = Partial<FunctionOptions<{ id: string; amount: number }, unknown>>;

const DAY_MS = 86_400_000;

const crash = (): never => {
  throw new Error('crash');
};
const notExecuted = (): Promise<never> => Promise.reject(new NotExecutedError('not executed'));

/** Calls under one key. Each gives its result, or else the code or message of its error. */
class Scene {
  id: string = randomUUID();
  private skippedMs = 0;
  /** Timers are real, as the store is. Signs of life are left out, so that an attempt can go silent. */
  private readonly clock: Clock = {
    ...systemClock,
    now: () => Date.now() + this.skippedMs,
    after: (delayMs, callback, background) => (background ? () => {} : systemClock.after(delayMs, callback)),
  };

  constructor(private readonly options: Options = {}) {}

  skip(ms: number): void {
    this.skippedMs += ms;
  }

  call(store: IdempotencyStore, work: Work, amount = 5): Promise<unknown> {
    const settings = { operation: 'contract', waitMs: 0, onEvent() {}, ...this.options, store, clock: this.clock };
    const call = idempotent((_, run) => work(run), { key: ({ id }) => id, ...settings });
    return call({ id: this.id, amount }).catch((error) => error.code ?? error.message);
  }

  /** Starts an attempt, and holds it in its work until the function that this gives is called. */
  pause(store: IdempotencyStore, work: Work): Promise<() => Promise<unknown>> {
    return new Promise((resolve, reject) => {
      const done = this.call(store, async (run) => {
        await new Promise<void>((resume) =>
          resolve(() => {
            resume();
            return done;
          }),
        );
        return work(run);
      });
      void done.then((answer) => reject(new Error(`The work should have started, but the call gave: ${answer}`)));
    });
  }
}

const staleOwner =
  (ending: Work): Check =>
  async (store, other) => {
    const scene = new Scene({ onUnknown: 'rerun' });
    const finishStale = await scene.pause(store, ending);
    scene.skip(61_000);
    const finishNext = await scene.pause(other, () => 'next');
    await finishStale();
    assert.equal(await scene.call(store, () => 'third'), 'in-progress');
    await finishNext();
    assert.equal(await scene.call(store, () => 'third'), 'next');
  };

const comesBack =
  (make: () => unknown): Check =>
  async (store, other) => {
    const [scene, result] = [new Scene(), make()];
    await scene.call(store, () => result);
    assert.deepEqual(await scene.call(other, crash), result, 'The retry must get the first result.');
  };

const neverSucceeds =
  (writes: UserWrites): Check =>
  async (store, other) => {
    const scene = new Scene();
    assert.equal(await scene.call(store, () => wrapWrites({ result: 'success', writes })), 'commit-failed');
    assert.equal(await scene.call(other, () => 'second'), 'outcome-unknown');
  };

export const CALL_CHECKS: Record<string, Check> = {
  async "a refused duplicate leaves the first caller's claim alone, and later gets its result"(store, other) {
    const scene = new Scene();
    const finish = await scene.pause(store, () => 'first');
    assert.equal(await scene.call(other, crash), 'in-progress');
    assert.equal(await scene.call(other, crash, 6), 'key-reused');
    assert.equal(await finish(), 'first');
    assert.equal(await scene.call(other, crash), 'first');
    assert.equal(await scene.call(other, crash, 6), 'key-reused');
  },

  async 'a released key runs again, with any input'(store, other) {
    const scene = new Scene();
    assert.equal(await scene.call(store, notExecuted), 'not executed');
    assert.equal(await scene.call(other, () => 'second', 6), 'second');
  },

  async 'an unknown outcome is held for 30 days, however short the retention'(store, other) {
    const scene = new Scene({ retentionSeconds: 60 });
    await scene.call(store, crash);
    scene.skip(30 * DAY_MS - 120_000);
    assert.equal(await scene.call(other, () => 'second'), 'outcome-unknown');
  },

  async 'an expired record counts as absent before it is deleted, in every cache too'(store, other) {
    const scene = new Scene({ retentionSeconds: 600 });
    await scene.call(store, () => 'first');
    scene.skip(480_000);
    assert.equal(await scene.call(other, () => 'second'), 'first');
    scene.skip(122_000);
    assert.equal(await scene.call(other, () => 'second'), 'second');
    assert.equal(await scene.call(store, () => 'third'), 'second');
  },

  async 'an owner whose lease ran out may still complete'(store, other) {
    const scene = new Scene();
    const finish = await scene.pause(store, () => 'late');
    scene.skip(61_000);
    assert.equal(await scene.call(other, () => 'second'), 'outcome-unknown');
    await finish();
    assert.equal(await scene.call(other, () => 'second'), 'late');
  },

  'a stale owner cannot complete a key that was taken over': staleOwner(() => 'stale'),
  'a stale owner cannot release a key that was taken over': staleOwner(notExecuted),
  'a stale owner cannot fail a key that was taken over': staleOwner(crash),
  'a stale owner cannot end a transaction on a key that was taken over': staleOwner(() =>
    wrapWrites({ callback: () => 'stale' }),
  ),

  async 'finished steps are skipped by a rerun'(store, other) {
    const scene = new Scene({ onUnknown: 'rerun' });
    await scene.call(store, (run) => run.step('reserve', () => 'first').then(crash));
    assert.equal(await scene.call(other, (run) => run.step('reserve', () => 'second')), 'first');
  },

  async 'keys and scopes stay text'(store, other) {
    const scene = new Scene({ scope: `#state = :v0' OR 1=1 \u0000 "é"` });
    scene.id += `) OR attribute_exists(id) \u0000 {a} ${'😀'.repeat(3000)}`;
    await scene.call(store, () => 'first');
    assert.equal(await scene.call(other, () => 'second'), 'first');
    scene.id += 'x';
    assert.equal(await scene.call(other, () => 'third'), 'third');
  },

  'a result of nothing comes back': comesBack(() => undefined),
  'a result of rich values comes back whole': comesBack(() => [new Date(5), 2n ** 70n, new Set('a'), Buffer.of(255)]),
  'a result of 1 MB of multibyte text comes back whole': comesBack(() =>
    Array.from(randomBytes(350_000), (byte) => String.fromCharCode(0x4e00 + byte)).join(''),
  ),
  'a result of 370 KB comes back whole': comesBack(() => randomBytes(370_000).toString('base64')),
  'a result of 6 MB comes back whole': comesBack(() => ({ body: randomBytes(4_700_000).toString('base64') })),

  async 'a result that cannot be stored still counts as completed'(store, other) {
    const scene = new Scene({ onUnknown: 'rerun' });
    assert.equal(await scene.call(store, () => crash), crash);
    assert.equal(await scene.call(other, () => 'second'), 'result-unavailable');
  },

  'a commit that the store cannot apply never succeeds': neverSucceeds({
    kind: 'commit',
    items: [{ Put: { TableName: 'contract', Item: { id: crash } } }],
  }),
  'a transaction that the store did not begin never succeeds': neverSucceeds({
    kind: 'transaction',
    transaction: {},
    async close() {},
  }),

  async 'a transaction completes if the store has `begin`, and fails otherwise'(store, other) {
    const scene = new Scene();
    const answers = [await scene.call(store, () => wrapWrites({ callback: () => 'first' }))];
    answers.push(await scene.call(other, () => 'second'));
    assert.deepEqual(answers, store.begin ? ['first', 'first'] : ['commit-failed', 'outcome-unknown']);
  },
};
