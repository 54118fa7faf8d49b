import { systemClock, within } from '../../core/clock.js';
import { describeError } from '../../errors.js';
import { type ValkeyClient, valkeyStore } from '../../stores/valkey/index.js';
import type { Options } from '../arguments.js';
import { valkeyFindings } from '../check/valkey.js';
import { cannotConnect } from '../failure.js';
import type { Connected } from './connected.js';

type Client = ValkeyClient & {
  connect(): Promise<unknown>;
  on(event: 'error', listener: (error: Error) => void): unknown;
};

const CONNECT_MS = 10_000;

/** A cluster's other nodes are found without the URL, so they need its secrets spelt out. */
function secretsOf({ username, password }: URL): { username?: string; password?: string } {
  return { username: decodeURIComponent(username) || undefined, password: decodeURIComponent(password) || undefined };
}

/** Uses whichever of the two clients is installed. */
async function loadDriver(): Promise<(url: URL, cluster?: boolean) => Client> {
  const redis = await import('@redis/client').catch(() => undefined);
  if (redis) {
    return (url, cluster) => {
      if (!cluster) return redis.createClient({ url: url.href });
      const defaults = { ...secretsOf(url), socket: url.protocol === 'rediss:' ? { tls: true as const } : undefined };
      return redis.createCluster({ rootNodes: [{ url: url.href }], defaults });
    };
  }
  const { Cluster, Valkey } = await import('iovalkey');
  return (url, cluster) => {
    if (!cluster) return new Valkey(url.href, { lazyConnect: true });
    const redisOptions = { ...secretsOf(url), tls: url.protocol === 'rediss:' ? {} : undefined };
    return new Cluster([url.href], { lazyConnect: true, redisOptions });
  };
}

export async function open(url: string, { prefix = 'oncekey:', cluster }: Options): Promise<Connected> {
  const createClient = await loadDriver();
  let client: Client;
  try {
    client = createClient(new URL(url.replace(/^valkey/i, 'redis')), cluster);
    // The clients reconnect for ever, so the first error has to end the wait. The listener stays, to hear later ones.
    const refused = new Promise((_, reject) => client.on('error', reject));
    const late = (): Error => Object.assign(new Error(), { code: 'ETIMEDOUT' });
    await within(systemClock, CONNECT_MS, late, () => Promise.race([refused, client.connect()]));
  } catch (error) {
    const denied = /^(WRONGPASS|NOAUTH)/.test((error as Error).message);
    throw cannotConnect('Valkey', denied ? 'the user or password was not accepted' : describeError(error));
  }
  return {
    store: valkeyStore({ client, prefix }),
    storeName: 'Valkey',
    findings: () => valkeyFindings(client, prefix),
  };
}
