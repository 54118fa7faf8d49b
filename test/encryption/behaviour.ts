// What `encryptedStore` must do on every engine.
import { randomBytes, randomUUID } from 'node:crypto';
import { idempotentHandler } from 'oncekey';
import { createAdmin } from 'oncekey/admin';
import { encryptedStore } from 'oncekey/encryption';
import { fakeClock, fakeContext } from 'oncekey/testing';
import { expect, test, vi } from 'vitest';
import { storeContract } from '../contract/store-contract.js';
import { crash, outcome, protect } from '../support/calls.js';
import { httpApiEvent, summary } from '../support/events.js';

export const newKey = () => randomBytes(32).toString('base64');
export const [OLD, NEW] = [newKey(), newKey()];
const { signal } = new AbortController();

export function sealedBehaviour(name, engine) {
  /** One process's store. With no keys, it is the plain one. */
  const storeWith = (...keys) => (keys.length > 0 ? encryptedStore(engine.connect(), { keys }) : engine.connect());

  storeContract(`${name}, encrypted`, () => storeWith(NEW));

  function setUp() {
    const [clock, operation] = [fakeClock(), randomUUID()];
    const processWith = (keys, work, more) => protect(work, { store: storeWith(...keys), clock, operation, ...more });
    return {
      ...{ clock, operation, processWith },
      adminWith: (...keys) => createAdmin({ store: storeWith(...keys), clock }),
      /** Gives the call's answer, and its record as the engine holds it. */
      async call(keys, work, input = { id: 'order' }, more = {}) {
        const { call, events } = processWith(keys, work, more);
        const answer = await outcome(call(input));
        return { answer, record: await storeWith().read(events.at(-1).recordId, signal) };
      },
    };
  }

  /** As someone who can write to the table would. */
  const overwrite = (record, changes) =>
    storeWith().write({ record: { ...record, ...changes }, condition: [[['owner', '=', record.owner]]] }, signal);

  test("a raw dump shows no result, kept input, step's result or kept error, as it does without keys", async () => {
    for (const keys of [[], [NEW]]) {
      const { call } = setUp();
      const secrets = Array.from({ length: 4 }, () => randomUUID());
      const [result, input, step, error] = secrets;
      await call(keys, () => result, { id: 'result' });
      await call(
        keys,
        (_, run) => run.step('charge', () => step).then(crash),
        { id: 'kept', input },
        { keepInput: true },
      );
      await call(keys, () => Promise.reject(new Error(error)), { id: 'error' }, { classify: () => 'completed' });
      const dump = await engine.dump();
      expect(secrets.map((secret) => dump.includes(secret))).toEqual(Array(4).fill(keys.length === 0));
    }
  });

  test('neither a person nor a lookup without the keys can store a result', async () => {
    const { call, adminWith, operation } = setUp();
    const { id } = (await call([NEW], crash)).record;
    const verdict = { kind: 'completed', result: 'card' };
    await expect(adminWith().resolve(id, verdict)).rejects.toMatchObject({ code: 'result-invalid' });
    const counts = await adminWith().reconcile({ operation, onOutcome() {} }, () => verdict);
    expect(counts).toMatchObject({ completed: 0, failed: 1 });
    await adminWith(NEW).resolve(id, verdict);
    expect((await call([NEW], crash)).answer).toBe('card');
  });

  test('keys rotate without a refusal, and records from before encryption still open', async () => {
    const { call } = setUp();
    const deploys = [[], [OLD], [OLD, NEW], [NEW, OLD], [NEW]];
    for (const [at, keys] of deploys.entries()) await call(keys, () => `result ${at}`, { id: at });
    const opened = [];
    for (const keys of deploys) {
      const answers = [];
      for (const id of deploys.keys()) answers.push((await call(keys, crash, { id }, { onUnknown: 'rerun' })).answer);
      opened.push(answers.map((answer, id) => ({ [`result ${id}`]: 'y', 'result-unavailable': '-' })[answer]).join(''));
    }
    expect(opened).toEqual(['y----', 'yyy--', 'yyyyy', 'yyyyy', 'y--yy']);
  });

  test('bytes that were altered, cut or copied give result-unavailable', async () => {
    const { call } = setUp();
    const rerun = { onUnknown: 'rerun', keepInput: true };
    const { record: kept } = await call([NEW], crash, undefined, rerun);
    const { record } = await call([NEW], () => 'paid', undefined, rerun);
    const { record: other } = await call([NEW], () => 'other', { id: 'other' });
    const sealed = Buffer.from(record.result);
    const flipped = (at, mask) => sealed.map((byte, index) => (index === at ? byte ^ mask : byte));
    const forgeries = [
      ...[0, 1, 13, sealed.length - 1].flatMap((at) => [1, 2, 3].map((mask) => flipped(at, mask))),
      ...[0, 1, 28, sealed.length - 1].map((length) => sealed.subarray(0, length)),
      ...[Buffer.concat([sealed, Buffer.of(0)]), other.result, kept.input],
    ];
    for (const result of forgeries) {
      await overwrite(record, { result });
      expect((await call([NEW], crash, undefined, rerun)).answer).toBe('result-unavailable');
    }
    await overwrite(record, {});
    expect((await call([NEW], crash)).answer).toBe('paid');
  });

  test('a result does not open for another request that its record was edited to match', async () => {
    const { call } = setUp();
    const larger = { id: 'order', cents: 900 };
    const { fingerprint } = (await setUp().call([], () => 1, larger)).record;
    await overwrite((await call([NEW], () => 'paid 5', { id: 'order', cents: 5 })).record, { fingerprint });
    expect((await call([NEW], crash, larger)).answer).toBe('result-unavailable');
  });

  test('a remembered 400 that no key opens does not run again', async () => {
    const work = vi.fn(() => ({ statusCode: 400, body: 'no such card' }));
    const event = httpApiEvent({ key: randomUUID() });
    const answers = [];
    for (const keys of [[OLD], [NEW], [], [OLD]]) {
      const handler = idempotentHandler(work, { store: storeWith(...keys), scope: 'shop' });
      answers.push(summary(await handler(event, fakeContext())).replace(/^5\d\d /, ''));
    }
    expect(answers).toEqual(['400', 'result-unavailable', 'result-unavailable', '400 replayed']);
    expect(work).toHaveBeenCalledTimes(1);
  });

  const resumable = { keepInput: true, onUnknown: 'rerun' };

  test.each([10, 500_000])('a sweep resumes a kept input of %i bytes, and leaves none of it behind', async (size) => {
    const { call, clock, processWith, adminWith } = setUp();
    const input = { id: 'order', file: randomBytes(size) };
    const { record } = await call([OLD], crash, input, resumable);
    const traces = [record.input.subarray(13, 45), record.input.subarray(-32)];
    const found = async () => engine.dump().then((dump) => traces.map((trace) => dump.includes(trace)));
    expect(await found()).toEqual([true, true]);
    await clock.advance(120_000);
    const worker = processWith([NEW, OLD], (given) => given.file.equals(input.file), resumable);
    expect(await adminWith(NEW, OLD).sweep({ resume: [worker.call] })).toMatchObject({ completed: 1, failed: 0 });
    expect([(await call([NEW], crash, input)).answer, await found()]).toEqual([true, [false, false]]);
  });

  test('a kept input that no key opens is never resumed, and outlives a retry that cannot read it', async () => {
    const { call, clock, processWith, adminWith } = setUp();
    const { record } = await call([OLD], crash, undefined, resumable);
    await clock.advance(120_000);
    const stranger = processWith([NEW], crash, resumable);
    expect(await adminWith(NEW).sweep({ resume: [stranger.call] })).toMatchObject({ resumed: 0, failed: 1 });
    expect(stranger.work).not.toHaveBeenCalled();
    const retried = await call([NEW], crash, undefined, resumable);
    expect([retried.record.attempt, Buffer.compare(retried.record.input, record.input)]).toEqual([2, 0]);
    await clock.advance(3_600_000);
    const worker = processWith([OLD], ({ id }) => id, resumable);
    expect(await adminWith(OLD).sweep({ resume: [worker.call] })).toMatchObject({ completed: 1 });
  });

  test("a sweep does not run another record's input, or a result that was put in an input's place", async () => {
    const { call, clock, processWith, adminWith } = setUp();
    const { record } = await call([NEW], crash, undefined, resumable);
    const { record: other } = await call([NEW], crash, { id: 'other' }, resumable);
    await call([NEW], () => 1, { id: 'other' }, resumable);
    const { result } = (await call([NEW], () => ['order', { id: 'forged' }], undefined, resumable)).record;
    const worker = processWith([NEW], () => 'ran', resumable);
    for (const input of [other.input, result]) {
      await overwrite(await storeWith().read(record.id, signal), { ...record, result: undefined, input });
      await clock.advance(3_600_000);
      expect(await adminWith(NEW).sweep({ resume: [worker.call] })).toMatchObject({ failed: 1 });
    }
    expect(worker.work).not.toHaveBeenCalled();
  });

  test("`reconcile` shows its lookup the kept input, and seals the lookup's result", async () => {
    const { call, clock, operation, adminWith } = setUp();
    const input = { id: 'order', card: randomUUID() };
    await call([NEW], crash, input, { keepInput: true });
    await clock.advance(120_000);
    const lookup = ({ input }) => ({ kind: 'completed', result: `charged ${input.card}` });
    expect(await adminWith(NEW).reconcile({ operation }, lookup)).toMatchObject({ completed: 1 });
    expect((await call([NEW], crash, input)).answer).toBe(`charged ${input.card}`);
    expect((await engine.dump()).includes(input.card)).toBe(false);
  });
}
