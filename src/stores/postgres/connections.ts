// Borrows connections from the user's pool, and sees that each goes back exactly once.
import pg from 'pg';
import { StoreError } from '../../core/store/store.js';
import { isReadOnly, spoilsConnection, toStoreError } from './failures.js';

/** What the store uses of pg's `PoolClient`. */
interface PostgresClient {
  query(text: string, values?: unknown[]): Promise<{ rows: unknown[] }>;
  release(destroy?: boolean): void;
  on?(event: 'error', listener: () => void): unknown;
  off?(event: 'error', listener: () => void): unknown;
}

/** What the store uses of pg's `Pool`. */
export interface PostgresPool {
  connect(): Promise<PostgresClient>;
  on?(event: 'error', listener: () => void): unknown;
  readonly idleCount?: number;
  readonly ending?: boolean;
}

/** Every column is cast to text, so that the application's type parsers cannot change it. */
export type Row = Record<string, string | null>;

export type Query = (text: string, values?: unknown[]) => Promise<Row[]>;

/** How long a statement waits for a full pool before it asks for the spare connection too. */
const PATIENCE_MS = 200;

const ignore = (): void => {};

export class Borrowed {
  private returned = false;
  private spoilt = false;
  private inFlight = 0;

  constructor(private readonly client: PostgresClient) {
    client.on?.('error', this.spoil);
  }

  /** Also listens for errors, since one that nobody hears ends the process. */
  readonly spoil = (): void => {
    this.spoilt = true;
  };

  async send(statement: unknown, values?: unknown): Promise<{ rows: unknown[] }> {
    if (this.returned) throw new Error('The connection has gone back to the pool.');
    this.inFlight++;
    try {
      return await this.client.query(statement as string, values as unknown[]);
    } catch (error) {
      if (spoilsConnection(error)) this.spoil();
      throw error;
    } finally {
      this.inFlight--;
    }
  }

  readonly query: Query = async (text, values) => (await this.send(text, values)).rows as Row[];

  get busy(): boolean {
    return this.inFlight > 0;
  }

  /** Any other connection is closed when it is given back, which fails its statement and rolls back its transaction. */
  get reusable(): boolean {
    return !this.returned && !this.spoilt && !this.busy;
  }

  readonly giveBack = (): void => {
    if (this.returned) return;
    const close = !this.reusable;
    this.returned = true;
    this.client.release(close);
    this.client.off?.('error', this.spoil);
  };
}

export class Connections {
  private spare?: pg.Pool;

  constructor(private readonly pool: PostgresPool) {
    // When the server closes an idle connection, the pool drops it, and ends the process unless someone listens.
    pool.on?.('error', ignore);
  }

  /** For the user's statements, which wait their turn as they would without oncekey. */
  async borrow(pool = this.pool): Promise<Borrowed> {
    if (this.pool.ending) throw new StoreError('permanent', 'The Postgres pool has been ended. Keep it open.');
    try {
      return new Borrowed(await pool.connect());
    } catch (error) {
      throw toStoreError(error, false);
    }
  }

  /** For the store's own statements. Nothing is sent once `signal` has aborted. */
  async use<T>(signal: AbortSignal, task: (query: Query) => Promise<T>, urgent = false): Promise<T> {
    const borrowed = await this.borrowPromptly(signal, urgent);
    const abandon = (): void => this.abandon(borrowed);
    signal.addEventListener('abort', abandon);
    try {
      signal.throwIfAborted();
      return await task(borrowed.query);
    } catch (error) {
      if (isReadOnly(error)) abandon();
      throw toStoreError(error, true);
    } finally {
      signal.removeEventListener('abort', abandon);
      borrowed.giveBack();
    }
  }

  /** Closes a connection that is dead or on a reader, and the idle ones too, since each of those would use up a try. */
  abandon(borrowed: Borrowed): void {
    for (let idle = this.pool.idleCount ?? 0; idle > 0; idle--) {
      this.pool.connect().then((client) => client.release(true), ignore);
    }
    borrowed.spoil();
    borrowed.giveBack();
  }

  /** Races the pool against the spare, as the user's work may hold every connection while it waits for this statement. */
  private borrowPromptly(signal: AbortSignal, urgent: boolean): Promise<Borrowed> {
    return new Promise((resolve, reject) => {
      const giveUp = (): void => reject(toStoreError(signal.reason, false));
      let served = false;
      // A place in the pool's queue cannot be given up, so a connection that comes too late goes straight back.
      const serve = (borrowed: Borrowed): void => {
        if (served || signal.aborted) borrowed.giveBack();
        else resolve(borrowed);
        served = true;
      };
      const timer = setTimeout(() => this.borrowSpare()?.then(serve, ignore), urgent ? 0 : PATIENCE_MS);
      signal.addEventListener('abort', giveUp);
      if (signal.aborted) giveUp();
      this.borrow()
        .then(serve, (error) => {
          served = true;
          reject(error);
        })
        .finally(() => {
          clearTimeout(timer);
          signal.removeEventListener('abort', giveUp);
        });
    });
  }

  /** When the pool is full, one more connection with its settings. It closes after a second without use. */
  private borrowSpare(): Promise<Borrowed> | undefined {
    // A pool with a `connect` of its own may choose a schema or a role there, which the spare would lack.
    if (this.pool.connect !== pg.Pool.prototype.connect) return undefined;
    const pool = this.pool as pg.Pool;
    if (pool.totalCount < pool.options.max) return undefined;
    // pg hides the password from a spread.
    const settings = { ...pool.options, password: pool.options.password };
    this.spare ??= new pg.Pool({ ...settings, max: 1, min: 0, idleTimeoutMillis: 1000, allowExitOnIdle: true })
      .on('error', ignore)
      // Applications set their `search_path` or role in this event.
      .on('connect', (client) => pool.emit('connect', client));
    return this.borrow(this.spare);
  }
}

const ofPool = new WeakMap<PostgresPool, Connections>();

/** Stores on one pool share its spare connection. */
export function connectionsOf(pool: PostgresPool): Connections {
  if (!ofPool.has(pool)) ofPool.set(pool, new Connections(pool));
  return ofPool.get(pool) as Connections;
}
