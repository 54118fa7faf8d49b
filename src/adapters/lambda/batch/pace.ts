// Whether another record can finish before the deadline. One that is cut off ends as unknown, and may be held.
import type { Invocation } from '../../../core/adapter.js';
import { MIN_START_MS, reserveMs } from '../../../core/timing.js';

/** Few enough that one slow record is forgotten in a long batch. */
const RECORDS_REMEMBERED = 20;
/** The next record may be a little slower than any so far. */
const MARGIN = 1.1;

export class Pace {
  /** A record was put off because it might not have finished in time. */
  ranOutOfTime = false;
  /** Once the batch has been answered, nothing more may start. */
  closed = false;
  /** Work begun with less than this would be told to stop almost at once. */
  private readonly leastMs: number;
  private readonly recentMs: number[] = [];

  constructor(private readonly invocation: Invocation) {
    this.leastMs = reserveMs(invocation.remainingMs()) + MIN_START_MS;
  }

  /** How much longer a record could be put off and still have time. */
  slackMs(): number {
    const leftMs = this.closed ? 0 : this.invocation.remainingMs();
    return Math.max(0, leftMs - Math.max(this.leastMs, Math.max(0, ...this.recentMs) * MARGIN + reserveMs(leftMs)));
  }

  hasTime(): boolean {
    const inTime = this.slackMs() > 0;
    this.ranOutOfTime ||= !inTime;
    return inTime;
  }

  noteRecord(tookMs: number): void {
    if (this.recentMs.push(tookMs) > RECORDS_REMEMBERED) this.recentMs.shift();
  }
}
