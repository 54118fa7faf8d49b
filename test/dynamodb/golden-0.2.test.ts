// golden-0.2.json is what release 0.2.0 stored in each layout. Never regenerate it: every later version must read it.
import { readFileSync } from 'node:fs';
import { PutItemCommand } from '@aws-sdk/client-dynamodb';
import { dynamoStore } from 'oncekey/dynamodb';
import { describe, expect, test } from 'vitest';
import { startDynalite } from '../../dev/embedded-dynamodb.js';
import { decodeKeptInput } from '../../src/core/record/results.js';
import { crash } from '../support/calls.js';
import { summary } from '../support/events.js';
import { createIndexedTable, itemsOf, scanAll, useEngine } from '../support/stores.js';
import { FILE, LAYOUTS, play, scenes } from './golden-scenes.js';

const engine = useEngine(startDynalite);
const { signal } = new AbortController();
const golden = JSON.parse(readFileSync('test/dynamodb/golden-0.2.json', 'utf8'), (name, value) =>
  name === 'B' ? Buffer.from(value, 'base64') : value,
);

/** Leaves out what is random: tokens, and the ids that derive from them. Compressed bytes may vary with Node. */
function pinned(items) {
  const lines = items.map((item) => {
    const random =
      item.step || item.ok_step || item.part || item.ok_part ? /^(id|pk|sk|unsettled)$|owner|life/i : /owner|life/i;
    const shown = ([name, value]) =>
      `${name}=${random.test(name) || value.B ? Object.keys(value) : JSON.stringify(value)}`;
    return Object.entries(item).map(shown).sort().join(' ');
  });
  return lines.sort();
}

describe.each(Object.entries(LAYOUTS))('in the %s layout', (name, layout) => {
  async function setUp(items = golden[name]) {
    const tableName = await createIndexedTable(engine.client, layout);
    for (const Item of items) await engine.client.send(new PutItemCommand({ TableName: tableName, Item }));
    const store = dynamoStore({ client: engine.client, tableName, layout, unsettledIndex: 'unsettled' });
    return { tableName, store, ...scenes(store) };
  }

  test('the same calls still write the same items', async () => {
    const { tableName, store } = await setUp([]);
    await play(store);
    expect(pinned(await itemsOf(engine.client, tableName))).toEqual(pinned(golden[name]));
  });

  test('responses are replayed only to the same caller at the same host', async () => {
    const { post } = await setUp();
    const retries = [
      ['paid'],
      ['refused'],
      ['down'],
      ['paid', { org: 'other' }],
      ['paid', { domainName: 'other.example' }],
    ];
    expect(await Promise.all(retries.map(([key, changes]) => post(key, crash, changes).then(summary)))).toEqual([
      '201 replayed',
      '400 replayed',
      '500 outcome-unknown',
      '422 key-reused',
      '422 key-reused',
    ]);
  });

  test('a kept error, an unfinished order and a sign of life keep their meaning', async () => {
    const { call, clock } = await setUp();
    expect(await call({ id: 'thrown' }, crash)).toBe('declined');
    expect(await call({ id: 'unfinished' }, (_, run) => run.step('charge', crash))).toBe('ch_1');
    expect(await call({ id: 'running' }, crash)).toBe('in-progress');
    await clock.advance(30_000);
    expect(await call({ id: 'running' }, crash)).toBe('outcome-unknown');
  });

  test('unsettled records are in the index, with their causes and kept inputs', async () => {
    const { store } = await setUp();
    const { records } = await scanAll(store, { unsettled: true });
    const byKey = Object.fromEntries(records.map((record) => [record.key, record]));
    expect(Object.keys(byKey).sort()).toEqual(['down', 'file', 'kept', 'running', 'unfinished']);
    expect(byKey.down).toMatchObject({ cause: '503', http: true, route: 'POST /charges' });
    const inputOf = async (key) => decodeKeptInput((await store.read(byKey[key].id, signal)).input).input;
    expect([await inputOf('kept'), await inputOf('file')]).toEqual([{ id: 'kept' }, { id: 'file', FILE }]);
  });

  test('the attributes of sweeps, durable executions, envelopes and results that are due keep their names', async () => {
    const { tableName, store } = await setUp([golden[name].find((item) => (item.key ?? item.ok_key)?.S === 'kept')]);
    const [record] = (await scanAll(store)).records;
    const more = { resumes: 1, resumeAtMs: 2, resultDueAtMs: 3, execution: 'hash', envelope: true };
    await store.write({ record: { ...record, ...more }, condition: [[['owner', '=', record.owner]]] }, signal);
    const [item] = await itemsOf(engine.client, tableName);
    const names = ['resumes', 'resumeAt', 'resultDue', 'execution', 'envelope'];
    const values = names.map((attribute) => item[name === 'default' ? attribute : `ok_${attribute}`]);
    expect(values).toEqual([{ N: '1' }, { N: '2' }, { N: '3' }, { S: 'hash' }, { BOOL: true }]);
    expect(item.unsettled).toBeUndefined();
  });
});
