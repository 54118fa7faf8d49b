// Chooses the store. Each one's driver is an optional peer, and is loaded only when it is chosen.
import { type Admin, createAdmin } from '../../admin/index.js';
import type { IdempotencyStore } from '../../core/store/store.js';
import { encryptedStore } from '../../encryption/index.js';
import type { Options } from '../arguments.js';
import { Failure, toFailure, usage } from '../failure.js';
import { progress } from '../terminal.js';
import type { Connected } from './connected.js';

export type Desk = Connected & { readonly admin: Admin };

const OWN_OPTIONS = {
  DynamoDB: ['table', 'endpoint', 'region', 'layout', 'index'],
  Postgres: ['table'],
  Valkey: ['prefix', 'cluster'],
};

const NO_STORE = 'No store is named. Pass --table, or set IDEMPOTENCY_TABLE; for Postgres or Valkey, IDEMPOTENCY_URL.';

function kindOf(url: string | undefined): keyof typeof OWN_OPTIONS {
  if (!url) return 'DynamoDB';
  if (/^postgres(ql)?:\/\//i.test(url)) return 'Postgres';
  if (/^(redis|valkey)s?:\/\//i.test(url)) return 'Valkey';
  throw usage('IDEMPOTENCY_URL must start with postgres://, valkey:// or redis://. Unset it to use DynamoDB.');
}

/** For the `catch` of an import. */
function needs(what: string, name: string): (error: NodeJS.ErrnoException) => never {
  return (error) => {
    if (error.code !== 'ERR_MODULE_NOT_FOUND') throw error;
    throw new Failure('failed', `This command needs ${what}. Run: npm install ${name}`);
  };
}

async function connect(options: Options): Promise<Connected> {
  const url = process.env.IDEMPOTENCY_URL?.trim() ?? '';
  const kind = kindOf(url);
  for (const name of Object.values(OWN_OPTIONS).flat()) {
    if (!(name in options) || OWN_OPTIONS[kind].includes(name)) continue;
    throw usage(
      `--${name} is not for ${kind}, which is used because IDEMPOTENCY_URL ${url ? 'names it' : 'is not set'}.`,
    );
  }
  switch (kind) {
    case 'DynamoDB': {
      // Before the import, or a user of another store who has not named it would be sent to install the SDK.
      const table = (options.table ?? process.env.IDEMPOTENCY_TABLE)?.trim();
      if (!table) throw usage(NO_STORE);
      return (await import('./dynamodb.js').catch(needs('the AWS SDK', '@aws-sdk/client-dynamodb'))).open(
        table,
        options,
      );
    }
    case 'Postgres':
      return (await import('./postgres.js').catch(needs('a Postgres driver', 'pg'))).open(url, options);
    case 'Valkey':
      return (await import('./valkey.js')).open(url, options).catch(needs('a Valkey client', '@redis/client'));
  }
}

function withKeys(store: IdempotencyStore): IdempotencyStore {
  const keys = process.env.IDEMPOTENCY_ENCRYPTION_KEYS?.trim();
  try {
    return keys ? encryptedStore(store, { keys: keys.split(',') }) : store;
  } catch (error) {
    throw usage(`IDEMPOTENCY_ENCRYPTION_KEYS must be keys with commas between. ${toFailure(error).message}`);
  }
}

export async function openDesk(options: Options): Promise<Desk> {
  const connected = await connect(options);
  const store = withKeys(connected.store) as Required<IdempotencyStore>;
  let scanned = 0;
  const scan: typeof store.scan = async (request, signal) => {
    if (request.cursor === undefined) scanned = 0;
    const page = await store.scan(request, signal);
    scanned += page.records.length;
    if (page.cursor !== undefined) progress(`Scanning: ${scanned.toLocaleString('en')} items so far`);
    return page;
  };
  return { ...connected, admin: createAdmin({ store: { ...store, scan } }) };
}
