// Shares a transaction's one connection among its guests: `tx`, and each client of `tx.pool`. A guest's own transaction
// becomes a savepoint. The other guests wait until that has ended, since its rollback would undo their statements too.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { running } from '../../core/run/run.js';
import { misconfigured } from '../../errors.js';
import type { Borrowed } from './connections.js';
import { type Control, controlIn, TO_SAVEPOINT } from './control.js';

/** SQL, a query's settings, or a cursor, which has `submit`. */
export type Statement = string | { readonly text?: string; readonly submit?: unknown };

export type Send = (statement: Statement, values?: unknown) => Promise<unknown>;

const AS_SAVEPOINT: Record<Exclude<Control, 'other'>, string> = {
  BEGIN: 'SAVEPOINT oncekey',
  'BEGIN READ ONLY': 'SAVEPOINT oncekey; SET TRANSACTION READ ONLY',
  COMMIT: 'RELEASE SAVEPOINT oncekey',
  ROLLBACK: 'ROLLBACK TO SAVEPOINT oncekey; RELEASE SAVEPOINT oncekey',
};

/** An inner transaction that sends nothing for this long, while a query waits for it, is probably awaiting that query. */
const STALL_MS = 3000;

const MISUSE = {
  control: 'a transaction callback must not commit or roll back what it has not begun. To roll back, throw.',
  form: 'inside `transaction`, send BEGIN, COMMIT and ROLLBACK each by itself, with no option but READ ONLY.',
  isolation:
    "an inner transaction cannot have an isolation level. Make SET TRANSACTION ISOLATION LEVEL the callback's first statement.",
  nested: 'two inner transactions were open on one client. Run them in turn, or give each a client of `tx.pool`.',
  stalled: `a query waited ${STALL_MS} ms for an idle inner transaction. Inside one, query through its own handle.`,
  unawaited: 'a transaction callback ended before its queries or inner transactions had. Await every one.',
  shared:
    "one call used another's `tx`. Keep it out of shared variables, and bind queued tasks with AsyncResource.bind.",
  ended: '`tx` was used after its callback had ended. Await every query inside it.',
};

/** At these levels a transaction cannot update a row that has changed since it began, as a sign of life changes ours. */
const SNAPSHOT_LEVEL = /\b(repeatable\s+read|serializable)\b/i;
const SETS_ISOLATION = /^\s*(begin|start|set\s+transaction)\b[\w\s,]*\bisolation\b/i;

/** A callback often returns its last reply, and pg's own class cannot be stored as a result. */
function asData(reply: object): { command?: unknown } {
  const { command, rowCount, rows, fields } = reply as Record<string, unknown> & { fields?: object[] };
  return { command, rowCount, rows, fields: fields?.map((field) => ({ ...field })) } as object;
}

export class Session {
  private readonly owner = running().getStore()?.run;
  private signsStopped?: Promise<void>;
  /** Settles when the last turn that was asked for has ended. */
  private lastTurn: Promise<void> = Promise.resolve();
  /** The guest whose savepoint is open. It keeps its turn until that ends. */
  private inner?: { readonly guest: Send; readonly endTurn: () => void; readonly stall: NodeJS.Timeout };
  private unanswered = 0;
  private ended = false;
  /** Fails the whole transaction, even if the callback catches it. */
  private misuse?: Error;

  constructor(
    private readonly borrowed: Borrowed,
    isolation: string,
    private readonly stopSignsOfLife: () => Promise<void>,
  ) {
    if (SNAPSHOT_LEVEL.test(isolation)) this.signsStopped = stopSignsOfLife();
  }

  async run(callback: () => unknown): Promise<unknown> {
    try {
      const result = await callback();
      this.ended = true;
      // Code that still awaits a statement would send its next one after the COMMIT, so only some writes would land.
      if (this.unanswered > 0 || this.inner) throw this.refuse('unawaited');
      // An ORM sends a query a moment after it is called, so one that nobody awaited shows only after this wait.
      await Promise.all([nextTurn(), this.signsStopped]);
      if (this.misuse) throw this.misuse;
      return result;
    } catch (error) {
      throw this.misuse ?? error;
    } finally {
      this.ended = true;
      this.endInner();
    }
  }

  /** As on a pg client, a guest's statements run in the order in which it gave them. */
  newGuest(): Send {
    let last: Promise<unknown> = Promise.resolve();
    const guest: Send = (statement, values) => {
      this.unanswered++;
      this.inner?.stall.refresh();
      const reply = last.then(() => this.sendInTurn(guest, statement, values));
      last = reply.catch(() => {});
      return reply.finally(() => {
        this.unanswered--;
        this.inner?.stall.refresh();
      });
    };
    return guest;
  }

  private async sendInTurn(guest: Send, statement: Statement, values: unknown): Promise<unknown> {
    const text = typeof statement === 'string' ? statement : (statement.text ?? '');
    const control = controlIn(text);
    const isInner = this.inner?.guest === guest;
    const endTurn = isInner ? undefined : await this.takeTurn();
    try {
      if ((control || isInner) && SETS_ISOLATION.test(text)) throw this.refuse('isolation');
      if (!control) return await this.sendPlain(statement, values, text);
      if (control === 'other' || Object(statement).submit) throw this.refuse('form');
      if (control.startsWith('BEGIN') === isInner) throw this.refuse(isInner ? 'nested' : 'control');
      await this.send(AS_SAVEPOINT[control]);
      if (endTurn) this.inner = { guest, endTurn, stall: setTimeout(() => this.failIfStalled(), STALL_MS) };
      else this.endInner();
      return { command: control.split(' ')[0], rowCount: null, rows: [], fields: [] };
    } finally {
      if (this.inner?.guest !== guest) endTurn?.();
    }
  }

  private async sendPlain(statement: Statement, values: unknown, text: string): Promise<unknown> {
    if (!this.ended && /\bisolation\b/i.test(text) && SNAPSHOT_LEVEL.test(text)) {
      this.signsStopped ??= this.stopSignsOfLife();
    }
    await this.signsStopped;
    const reply = await this.send(statement, values);
    const replies = [reply].flat().map(asData);
    // A COMMIT or ROLLBACK between other statements of one text is not recognised before it has run.
    const ends = replies.some(
      ({ command }) => command === 'COMMIT' || (command === 'ROLLBACK' && !TO_SAVEPOINT.test(text)),
    );
    if (ends) throw this.refuse('control');
    return Array.isArray(reply) ? replies : replies[0];
  }

  private send(statement: Statement, values?: unknown): Promise<object> {
    // By now the connection may be in someone else's transaction.
    if (this.ended) throw this.refuse('ended');
    // That other call would complete, and then lose its writes if this one rolled back.
    if ((running().getStore()?.run ?? this.owner) !== this.owner) throw this.refuse('shared');
    if (this.misuse) throw this.misuse;
    return this.borrowed.send(statement, values);
  }

  /** Waits for the turns that were asked for earlier, and gives the function that ends this one. */
  private takeTurn(): Promise<() => void> {
    const before = this.lastTurn;
    return new Promise((granted) => {
      this.lastTurn = before.then(() => new Promise((endTurn) => granted(endTurn)));
    });
  }

  private failIfStalled(): void {
    if (this.unanswered > 0 && !this.borrowed.busy) this.refuse('stalled');
  }

  private endInner(): void {
    clearTimeout(this.inner?.stall);
    this.inner?.endTurn();
    this.inner = undefined;
  }

  private refuse(reason: keyof typeof MISUSE): Error {
    // A new error each time: a kept `tx` may serve other callers, and Knex writes their SQL into its message.
    const error = misconfigured(MISUSE[reason]);
    this.misuse ??= error;
    this.endInner();
    return error;
  }
}
