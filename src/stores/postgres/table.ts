// The store's statements. Values travel as parameters, and none of them leaves any state in the session.
import { type Condition, isMet } from '../../core/record/condition.js';
import type { StoredRecord } from '../../core/record/record.js';
import { isOpen } from '../../core/record/status.js';
import { type Blocked, type ScanPage, type ScanRequest, StoreError } from '../../core/store/store.js';
import { BYTE_FIELDS, type FlatRecord, flatten, TEXT_FIELDS, toPage, unflatten } from '../flat-record.js';
import { lateWrite, MIN_KEEP_SECONDS, notAfterSeconds } from '../late-write.js';
import type { Query } from './connections.js';
import { quoted } from './schema.js';

const PAGE_ROWS = 500;
/** A small batch holds its locks only briefly. */
const PRUNE_ROWS = 500;
const MAX_ROUNDS = 6;

const columnOf = (field: string): string => field.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

const FIELDS = ['id', ...TEXT_FIELDS, ...BYTE_FIELDS] as const;
const COLUMNS = [...FIELDS.map(columnOf), 'is_open'];
const PARAMETERS = COLUMNS.map((_, index) => `$${index + 1}`);
const ASSIGNMENTS = COLUMNS.map((column, index) => `${column} = ${PARAMETERS[index]}`)
  .slice(1)
  .join(', ');
/**
 * A transaction keeps the record locked until its COMMIT. If that is lost with the socket, the server could wait for hours,
 * and so would every retry. The setting ends with the transaction.
 */
const EXPECT_COMMIT = "set_config('idle_in_transaction_session_timeout', '10s', true)";
const inTime = (notAfter: string): string => `clock_timestamp() <= ${notAfter}`;
const HEAD = ['id', ...TEXT_FIELDS].map(columnOf).join(', ');

/** The row `r` travels as one text, which is quick to plan, and which the application's type parsers leave alone. */
const AS_JSON = 'row_to_json(r)::text AS json';

/** Postgres writes bytes in hex, or with octal escapes if `bytea_output` says so. */
function toBytes(text: string): Buffer {
  if (text.startsWith('\\x')) return Buffer.from(text.slice(2), 'hex');
  const toByte = (_: string, octal?: string): string => (octal ? String.fromCharCode(Number.parseInt(octal, 8)) : '\\');
  return Buffer.from(text.replace(/\\(?:\\|(\d{3}))/g, toByte), 'latin1');
}

function toFlat(json: string): FlatRecord {
  const row: Record<string, string | number | null> = JSON.parse(json);
  const flat: Record<string, unknown> = { id: row.id };
  for (const field of TEXT_FIELDS) flat[field] = row[columnOf(field)]?.toString();
  for (const field of BYTE_FIELDS) if (typeof row[field] === 'string') flat[field] = toBytes(row[field]);
  return flat as FlatRecord;
}

/** `bind` takes a value and gives its placeholder. */
function toSql(condition: Condition, bind: (value: unknown) => string): string {
  const alternatives = condition.map((tests) =>
    tests.map(([field, operator, value]) => {
      const comparison = operator === 'absent' ? 'IS NULL' : `${operator} ${bind(value)}`;
      return `${columnOf(field)} ${comparison}`;
    }),
  );
  // AND binds tighter than OR.
  return `(${alternatives.map((tests) => tests.join(' AND ') || 'true').join(' OR ') || 'false'})`;
}

export interface Written {
  readonly kind: 'written';
  /** Postgres's id of the transaction if the `Table` has `inTransaction`, and otherwise a placeholder. */
  readonly transactionId: string;
}

export class Table {
  private readonly name: string;
  private readonly select: string;
  private readonly insert: string;
  private readonly returning: string;

  constructor(name: string, { inTransaction = false } = {}) {
    this.name = quoted(name);
    this.returning = `RETURNING ${inTransaction ? `${EXPECT_COMMIT}, txid_current()::text` : "'yes'"} AS written`;
    this.select = `SELECT ${AS_JSON} FROM ${this.name} r WHERE id = $1`;
    // `DO NOTHING` takes no lock, so a replay writes nothing to disk.
    const insert = `INSERT INTO ${this.name} (${COLUMNS.join(', ')}) SELECT ${PARAMETERS.join(', ')}
      WHERE ${inTime(`$${COLUMNS.length + 1}`)} ON CONFLICT (id) DO NOTHING ${this.returning}`;
    this.insert = `WITH change AS (${insert}) SELECT (SELECT written FROM change) AS written, (${this.select}) AS json`;
  }

  /**
   * The server plans each statement afresh, and that is most of its cost. So a new key, a replay and an ending each take
   * one small statement. Rarer cases, such as an expired row or a rival's write, take another.
   */
  async write(query: Query, record: StoredRecord, condition: Condition): Promise<Written | Blocked> {
    const flat = flatten(record);
    const values = [...FIELDS.map((field) => flat[field] ?? null), isOpen(record)];
    const notAfter = isMet(condition, undefined) ? new Date(notAfterSeconds() * 1000).toISOString() : undefined;
    let seen: FlatRecord | undefined;
    for (let round = 0; round < MAX_ROUNDS; round++) {
      const inserts = notAfter && !seen;
      const [row] = await (inserts
        ? query(this.insert, [...values, notAfter])
        : this.update(query, [...values], condition, notAfter));
      if (row?.written) return { kind: 'written', transactionId: row.written };
      // An insert does not show a row that a rival added after it began. The next round does.
      const [found] = inserts ? [row] : await query(this.select, [record.id]);
      seen = found?.json ? toFlat(found.json) : undefined;
      // Tested before it is opened, so that even a damaged row gives way once it has expired.
      if (!isMet(condition, seen as never)) return { kind: 'blocked', current: seen && unflatten(seen) };
    }
    if (notAfter && (await query(`SELECT WHERE ${inTime('$1')}`, [notAfter])).length === 0) throw lateWrite('Postgres');
    const message = 'Postgres keeps skipping a write. Check the table for triggers and row security.';
    throw new StoreError('transient', message, { notApplied: true });
  }

  async read(query: Query, id: string): Promise<StoredRecord | undefined> {
    const [row] = await query(this.select, [id]);
    return row?.json ? unflatten(toFlat(row.json)) : undefined;
  }

  async scan(query: Query, { unsettled, cursor = '' }: ScanRequest): Promise<ScanPage> {
    const filter = unsettled ? 'is_open AND id > $1' : 'id > $1';
    const page = `SELECT ${HEAD} FROM ${this.name} WHERE ${filter} ORDER BY id LIMIT ${PAGE_ROWS}`;
    const rows = await query(`SELECT ${AS_JSON} FROM (${page}) r ORDER BY id`, [cursor]);
    const flats = rows.map(({ json }) => toFlat(json as string));
    return toPage(flats, flats[PAGE_ROWS - 1]?.id);
  }

  /** A row that is locked is being claimed again, or deleted by another sweep. */
  async prune(query: Query, nowMs: number): Promise<boolean> {
    const batch = `SELECT id FROM ${this.name} WHERE expires_at_seconds <= $1 AND updated_at_ms <= $2
      ORDER BY expires_at_seconds LIMIT ${PRUNE_ROWS} FOR UPDATE SKIP LOCKED`;
    const text = `DELETE FROM ${this.name} WHERE id = ANY (ARRAY(${batch})) RETURNING 1`;
    return (await query(text, [Math.floor(nowMs / 1000), nowMs - MIN_KEEP_SECONDS * 1000])).length === PRUNE_ROWS;
  }

  private update(query: Query, values: unknown[], condition: Condition, notAfter?: string): ReturnType<Query> {
    const bind = (value: unknown): string => `$${values.push(value)}`;
    const tests = ['id = $1', toSql(condition, bind), ...(notAfter ? [inTime(bind(notAfter))] : [])];
    return query(`UPDATE ${this.name} SET ${ASSIGNMENTS} WHERE ${tests.join(' AND ')} ${this.returning}`, values);
  }
}
