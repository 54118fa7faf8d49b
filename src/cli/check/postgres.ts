import type { Pool } from 'pg';
import { quoted } from '../../stores/postgres/schema.js';
import { type Finding, fault, ifReadable, ok, warning } from '../findings.js';

const SERVER = `SELECT current_setting('synchronous_commit') AS commits, current_setting('fsync') AS fsync,
  current_setting('synchronous_standby_names') AS awaited, EXISTS (SELECT FROM pg_stat_replication) AS replicated`;

/** Indexes are known by what they hold, since a migration tool may have given them other names. */
const INDEXES = 'SELECT FROM pg_index WHERE indrelid = t.oid AND indisvalid';
const TABLE = `SELECT relpersistence = 'p' AS logged, has_table_privilege(t.oid, 'DELETE') AS deletes,
  EXISTS (${INDEXES} AND pg_get_expr(indpred, indrelid) = 'is_open')
  AND EXISTS (${INDEXES} AND pg_get_indexdef(indexrelid, 1, true) = 'expires_at_seconds') AS indexed
  FROM pg_class t WHERE t.oid = $1::text::regclass`;

const LOSES = 'the latest records, whose work could then run again.';

function commits({ commits, fsync }: Record<string, string>): Finding {
  if (commits === 'off') {
    const remedy = 'Set it to on, for the server, the database and the role.';
    return fault('Commits', `synchronous_commit is off, so a crash loses ${LOSES}`, remedy);
  }
  if (fsync === 'on') return ok('Commits', 'Each is on disk before it is acknowledged.');
  const remedy = 'Set it to on, unless your host keeps the log safe in another way.';
  return warning('Commits', `fsync is off, so a power cut can lose ${LOSES}`, remedy);
}

function replicas({ commits, awaited, replicated }: Record<string, unknown>): Finding {
  if (!replicated) return ok('Replicas', 'None is streaming from this server.');
  if (awaited && commits !== 'local' && commits !== 'off') return ok('Replicas', 'Commits wait for a standby.');
  const remedy = 'Fail over only to a standby in synchronous_standby_names, with synchronous_commit on.';
  return warning('Replicas', `Commits wait for no replica, so a failover to one can lose ${LOSES}`, remedy);
}

export async function* postgresFindings(client: Pool, table: string): AsyncGenerator<Finding> {
  yield* await ifReadable('Server', 'this role to read pg_stat_replication', async () => {
    const [server] = (await client.query(SERVER)).rows;
    return [commits(server), replicas(server)];
  });
  yield* await ifReadable('Table', "this role to read pg_index and to use the table's schema", async () => {
    const [{ logged, deletes, indexed }] = (await client.query(TABLE, [quoted(table)])).rows;
    return [
      logged
        ? ok('Table', 'It is logged, so it survives a crash.')
        : fault('Table', 'It is unlogged, so a crash empties it.', `Run: ALTER TABLE ${quoted(table)} SET LOGGED`),
      indexed
        ? ok('Indexes', 'Both that sweeps use are there.')
        : fault('Indexes', 'One that sweeps use is missing.', `Run the SQL of: oncekey schema --table ${table}`),
      deletes
        ? ok('Delete', 'This role may delete expired records.')
        : fault('Delete', 'This role may not delete expired records.', 'Grant it DELETE on the table.'),
    ];
  });
}
