// The little that the store needs of a client, on @redis/client and on iovalkey or ioredis. None is imported.
import { hasMethods, type Rule } from '../../core/check-options.js';
import { StoreError } from '../../core/store/store.js';
import { codeOf, toStoreError } from './failures.js';
import type { Script } from './scripts.js';

/** A client, cluster or pool of `@redis/client`, or a client or cluster of `iovalkey` or `ioredis`. */
export type ValkeyClient = { evalSha(...args: never[]): unknown } | { evalsha(...args: never[]): unknown };

export type Argument = string | Buffer;

interface Primary {
  readonly address: string;
  scan(cursor: string, pattern: string): Promise<[cursor: string, keys: string[]]>;
}

export interface Driver {
  /** The client adds its own prefix to `keys`. Strings in the reply are buffers. */
  evaluate(script: Script, keys: string[], args: Argument[]): Promise<unknown>;
  /** The connection has been lost, so a command would wait in the client's queue. */
  isOffline(): boolean;
  isClosed(): boolean;
  /** Changes whenever the client may send its unanswered commands again. Undefined if that cannot be told. */
  connection(): unknown;
  /** Replaces a connection that is dead or on a replica, for a client that has no options to do so by itself. */
  reconnect?(): void;
  primaries(): Primary[];
}

interface NodeRedis extends Record<'evalSha' | 'eval', (script: string, options: object) => Promise<unknown>> {
  withTypeMapping(mapping: object): NodeRedis;
  scan(cursor: string, options: object): Promise<{ cursor: Argument; keys: Argument[] }>;
  nodeClient(node: object): NodeRedis | Promise<NodeRedis>;
  destroy(): void;
  connect(): Promise<unknown>;
  readonly masters?: { readonly address: string }[];
  readonly isOpen?: boolean;
  readonly isReady?: boolean;
}

interface IoValkey {
  [command: `oncekey${string}Buffer`]: ((...args: Argument[]) => Promise<unknown>) | undefined;
  defineCommand(name: string, definition: { lua: string; numberOfKeys: number }): void;
  scan(cursor: string, ...args: unknown[]): Promise<[string, string[]]>;
  nodes?(role: 'master'): IoValkey[];
  readonly status: string;
  readonly stream?: { readonly writable: boolean };
  readonly options: { readonly host?: string; readonly port?: number };
}

const SCAN_COUNT = 500;
/** A command that the core has given up on gets this much longer, before its connection counts as dead. */
const GRACE_MS = 1000;
/** The protocol's code for a string, which is how @redis/client names that type. */
const BLOB_STRING = 36;

function onNodeRedis(client: NodeRedis): Driver {
  const binary = client.withTypeMapping({ [BLOB_STRING]: Buffer });
  const primary = (address: string, connect: () => NodeRedis | Promise<NodeRedis>): Primary => ({
    address,
    async scan(from, pattern) {
      const { cursor, keys } = await (await connect()).scan(from, { MATCH: pattern, COUNT: SCAN_COUNT });
      return [String(cursor), keys.map(String)];
    },
  });
  return {
    evaluate: ({ sha, source }, keys, args) =>
      binary.evalSha(sha, { keys, arguments: args }).catch((error: unknown) => {
        if (codeOf(error) !== 'NOSCRIPT') throw error;
        return binary.eval(source, { keys, arguments: args });
      }),
    isOffline: () => client.isReady === false,
    isClosed: () => client.isOpen === false,
    connection: () => (client.masters ? undefined : client),
    reconnect() {
      // A cluster finds its new primaries by itself, and a pool has no `isReady`.
      if (client.masters || !client.isReady || !client.isOpen) return;
      client.destroy();
      // The client has already given the error to its listeners.
      client.connect().catch(() => {});
    },
    primaries: () =>
      client.masters?.map((node) => primary(node.address, () => client.nodeClient(node))) ?? [
        primary('', () => client),
      ],
  };
}

function onIoValkey(client: IoValkey): Driver {
  return {
    // With automatic pipelining, only a defined command reaches the right node. It sees to NOSCRIPT too.
    async evaluate({ sha, source, keyCount }, keys, args) {
      const name = `oncekey${sha}` as const;
      if (!client[`${name}Buffer`]) client.defineCommand(name, { lua: source, numberOfKeys: keyCount });
      return client[`${name}Buffer`]?.(...keys, ...args);
    },
    isOffline: () => client.status === 'reconnecting' || client.stream?.writable === false,
    isClosed: () => client.status === 'end',
    connection: () => client.stream,
    primaries: () =>
      (client.nodes?.('master') ?? [client]).map((node) => ({
        address: `${node.options.host}:${node.options.port}`,
        scan: (cursor, pattern) => node.scan(cursor, 'MATCH', pattern, 'COUNT', SCAN_COUNT),
      })),
  };
}

const isNodeRedis = (client: unknown): client is NodeRedis => hasMethods(client, 'evalSha', 'withTypeMapping');

export const aClient: Rule = [
  (value) => isNodeRedis(value) || hasMethods(value, 'evalsha', 'defineCommand'),
  'a client or cluster of @redis/client 5 or later, iovalkey or ioredis. If it comes from `connect()`, await that',
];

export function driverFor(client: unknown): Driver {
  return isNodeRedis(client) ? onNodeRedis(client) : onIoValkey(client as IoValkey);
}

export async function run(
  driver: Driver,
  script: Script,
  keys: string[],
  args: Argument[] = [],
  signal?: AbortSignal,
): Promise<unknown> {
  if (driver.isClosed()) {
    throw new StoreError('permanent', 'The Valkey client is closed. Await `client.connect()`, and keep it open.');
  }
  const connection = driver.connection();
  let grace: NodeJS.Timeout | undefined;
  const startGrace = (): void => {
    grace = setTimeout(() => driver.reconnect?.(), GRACE_MS).unref();
  };
  signal?.addEventListener('abort', startGrace);
  try {
    return await driver.evaluate(script, keys, args);
  } catch (error) {
    if (codeOf(error) === 'READONLY') driver.reconnect?.();
    throw toStoreError(error, connection !== undefined && connection === driver.connection());
  } finally {
    signal?.removeEventListener('abort', startGrace);
    clearTimeout(grace);
  }
}
