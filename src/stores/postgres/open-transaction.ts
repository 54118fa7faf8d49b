// One transaction, from BEGIN until it is known whether its COMMIT landed.
import { setTimeout as sleep } from 'node:timers/promises';
import { systemClock, within } from '../../core/clock.js';
import type { Condition } from '../../core/record/condition.js';
import type { StoredRecord } from '../../core/record/record.js';
import { running } from '../../core/run/run.js';
import { commitFailed } from '../../core/run/user-writes.js';
import { StoreError, type WriteOutcome } from '../../core/store/store.js';
import type { Borrowed, Connections, Row } from './connections.js';
import { readOnly, reasonFor, toStoreError } from './failures.js';
import type { Table } from './table.js';

/** BEGIN and ROLLBACK wait for no lock, so a connection that takes longer over them is probably dead. */
const ANSWER_MS = 2000;
/** The work has run by now, so giving up on a server that is restarting would leave its key held. */
const BEGIN_FOR_MS = 15_000;
const POLL_MS = 100;

/** A reader accepts a plain BEGIN, and would fail only in the callback, which cannot be run again. */
const BEGIN = 'BEGIN; SHOW transaction_read_only; SHOW transaction_isolation';

function sendWithin(timeoutMs: number, borrowed: Borrowed, statement: string): Promise<unknown> {
  const late = (): Error => new StoreError('transient', `Postgres did not answer within ${Math.round(timeoutMs)} ms.`);
  return within(systemClock, timeoutMs, late, () => borrowed.send(statement));
}

export class OpenTransaction {
  private sending?: Promise<void>;
  /** Set just before COMMIT is sent. */
  private transactionId?: string;
  private commitFailure?: string;
  private outcome?: WriteOutcome;

  private constructor(
    private readonly connections: Connections,
    private readonly table: Table,
    readonly borrowed: Borrowed,
    readonly isolation: string,
  ) {}

  static async begin(connections: Connections, table: Table): Promise<OpenTransaction> {
    const leftMs = running().getStore()?.run?.remainingMs() ?? Number.POSITIVE_INFINITY;
    const givesUpAtMs = performance.now() + Math.min(BEGIN_FOR_MS, leftMs * 0.7);
    for (let suspectsDead = true; ; ) {
      let sentAtMs = Number.POSITIVE_INFINITY;
      let borrowed: Borrowed | undefined;
      try {
        borrowed = await connections.borrow();
        sentAtMs = performance.now();
        const waitMs = Math.max(ANSWER_MS, suspectsDead ? 0 : givesUpAtMs - sentAtMs);
        const replies = await sendWithin(waitMs, borrowed, BEGIN);
        const shown: Row = Object.assign({}, ...(replies as { rows: Row[] }[]).flatMap(({ rows }) => rows));
        if (shown.transaction_read_only === 'on') throw readOnly();
        return new OpenTransaction(connections, table, borrowed, shown.transaction_isolation ?? '');
      } catch (error) {
        if (borrowed) connections.abandon(borrowed);
        const cause = toStoreError(error, false);
        if (cause.kind !== 'transient' || performance.now() > givesUpAtMs) throw commitFailed(cause.message, { cause });
        // One slow BEGIN has closed the idle connections, so the next can only be slow in a proxy's queue. Let it wait.
        if (performance.now() - sentAtMs > ANSWER_MS / 2) suspectsDead = false;
        await sleep(POLL_MS * (1 + Math.random()));
      }
    }
  }

  /**
   * Adds the record and commits. The user's statements cannot be sent again, so a try that times out leaves the
   * transaction going, and the next try finds out what became of it.
   */
  async complete(record: StoredRecord, condition: Condition, signal: AbortSignal): Promise<WriteOutcome> {
    this.sending ??= this.send(record, condition);
    if (this.transactionId === undefined) await this.sending;
    while (!this.outcome) {
      const answer = await this.askServer(record, signal).catch((cause: unknown) => {
        // The COMMIT may have landed, even if this query certainly did not.
        const { kind, message } = toStoreError(cause, true);
        throw new StoreError(kind, message, { cause, notApplied: false });
      });
      this.outcome ??= answer;
      if (!this.outcome) await sleep(POLL_MS, undefined, { signal });
    }
    return this.outcome;
  }

  async close(): Promise<void> {
    const { borrowed, connections } = this;
    if (borrowed.reusable) await sendWithin(ANSWER_MS, borrowed, 'ROLLBACK').catch(() => connections.abandon(borrowed));
    borrowed.giveBack();
  }

  private async send(record: StoredRecord, condition: Condition): Promise<void> {
    try {
      const outcome = await this.table.write(this.borrowed.query, record, condition);
      if (outcome.kind === 'blocked') {
        this.outcome = outcome;
        return;
      }
      this.transactionId = outcome.transactionId;
    } catch (error) {
      // No COMMIT has been sent, so even a lost connection is a definite failure.
      this.outcome = { kind: 'rejected', reason: reasonFor(error) };
      return;
    }
    try {
      await this.borrowed.query('COMMIT');
      this.outcome = { kind: 'written' };
    } catch (error) {
      this.commitFailure = reasonFor(error);
    }
    this.borrowed.giveBack();
  }

  /** A missing record proves nothing while the COMMIT may still be in flight, so the status is read first. */
  private askServer(record: StoredRecord, signal: AbortSignal): Promise<WriteOutcome | undefined> {
    return this.connections.use(signal, async (query): Promise<WriteOutcome | undefined> => {
      // A reader may not have heard of the COMMIT yet.
      const [server] = await query('SHOW transaction_read_only');
      if (server?.transaction_read_only === 'on') throw readOnly();
      const [row] = await query('SELECT txid_status($1) AS status', [this.transactionId]).catch((cause: unknown) => {
        // After a crash or a failover, the server may never have heard of the transaction.
        if ((cause as { code?: string }).code === '22023') return [{ status: 'aborted' }];
        throw cause;
      });
      const current = await this.table.read(query, record.id);
      if (current?.owner === record.owner && current.state === record.state) return { kind: 'written' };
      if (row?.status === 'in progress') return undefined;
      if (row?.status === 'aborted') return { kind: 'rejected', reason: this.commitFailure ?? 'it was rolled back' };
      throw new StoreError('permanent', 'Postgres has lost track of the transaction.', { notApplied: false });
    });
  }
}
