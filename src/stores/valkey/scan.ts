// Pages of records: the unsettled ones from the indexes, or all of them from each primary's keys.
import { type ScanPage, type ScanRequest, StoreError } from '../../core/store/store.js';
import { type FlatRecord, TEXT_FIELDS, toPage } from '../flat-record.js';
import { type Driver, run } from './driver.js';
import { toStoreError } from './failures.js';
import { GROUPS, idIn, indexKey, keysOf, recordPattern } from './keys.js';
import { FULL_NAME, OPEN_IDS, READ_HEAD } from './scripts.js';

const GROUPS_A_PAGE = 32;
const IDS_A_GROUP = 16;

/** What is left to read: each group with its place in the index, or each primary with its SCAN cursor. */
type Places = readonly (readonly [source: string, from: string])[];

type Found = [ids: string[], left: Places];

const EVERY_GROUP: Places = Array.from({ length: GROUPS }, (_, group) => [String(group), '-']);

async function openIds(driver: Driver, prefix: string, places = EVERY_GROUP): Promise<Found> {
  const left = places.slice(GROUPS_A_PAGE);
  const pages = places.slice(0, GROUPS_A_PAGE).map(async ([group, from]) => {
    const reply = await run(driver, OPEN_IDS, [indexKey(prefix, Number(group))], [from, String(IDS_A_GROUP)]);
    const ids = (reply as Buffer[]).map(String);
    if (ids.length === IDS_A_GROUP) left.push([group, `(${ids.at(-1)}`]);
    return ids;
  });
  return [(await Promise.all(pages)).flat(), left];
}

async function allIds(driver: Driver, prefix: string, places?: Places): Promise<Found> {
  // Clients do not add their own prefix to a pattern.
  const fullPrefix = String(await run(driver, FULL_NAME, [`${prefix}{00}`])).slice(0, -'{00}'.length);
  const primaries = driver.primaries();
  const [place, ...left] = places ?? primaries.map(({ address }) => [address, '0'] as const);
  const primary = primaries.find(({ address }) => address === place?.[0]);
  if (!place || !primary) throw new StoreError('permanent', 'The Valkey cluster changed during a scan. Start again.');
  const [cursor, keys] = await primary.scan(place[1], recordPattern(fullPrefix)).catch((error: unknown) => {
    throw toStoreError(error);
  });
  return [keys.map((key) => idIn(fullPrefix, key)), cursor === '0' ? left : [[place[0], cursor], ...left]];
}

async function readHead(driver: Driver, prefix: string, id: string): Promise<FlatRecord[]> {
  const values = (await run(driver, READ_HEAD, keysOf(prefix, id), [id, ...TEXT_FIELDS])) as (Buffer | null)[] | null;
  if (!values) return [];
  return [{ id, ...Object.fromEntries(TEXT_FIELDS.map((field, index) => [field, values[index]?.toString()])) }];
}

export async function scan(driver: Driver, prefix: string, { unsettled, cursor }: ScanRequest): Promise<ScanPage> {
  const [ids, left] = await (unsettled ? openIds : allIds)(driver, prefix, cursor as Places | undefined);
  const heads = await Promise.all(ids.map((id) => readHead(driver, prefix, id)));
  return toPage(heads.flat(), left.length > 0 ? left : undefined);
}
