import pg from 'pg';
import { reasonFor } from '../../stores/postgres/failures.js';
import { postgresStore } from '../../stores/postgres/index.js';
import { DEFAULT_TABLE } from '../../stores/postgres/schema.js';
import type { Options } from '../arguments.js';
import { postgresFindings } from '../check/postgres.js';
import { cannotConnect } from '../failure.js';
import type { Connected } from './connected.js';

export async function open(connectionString: string, { table = DEFAULT_TABLE }: Options): Promise<Connected> {
  const pool = new pg.Pool({ connectionString, connectionTimeoutMillis: 10_000 });
  const store = postgresStore({ pool, table });
  try {
    (await pool.connect()).release();
  } catch (error) {
    throw cannotConnect('Postgres', reasonFor(error));
  }
  return { store, storeName: `Postgres table ${table}`, findings: () => postgresFindings(pool, table) };
}
