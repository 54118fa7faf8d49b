// A claim that a caller gave up on may still be on its way. The caller leaves a released record to block it, but that
// lasts only 15 minutes, and a claim that arrived later would hold a key under which nothing ran. So a write that can
// create a record carries a time after which the server refuses it.
import { StoreError } from '../core/store/store.js';

/** However short its retention, a record must stay this long after a write, to block late copies of its claim. */
export const MIN_KEEP_SECONDS = 900;
/** The other five minutes allow for clocks that differ. */
const ACCEPTED_FOR_SECONDS = 600;

/** By the real clock, even in a test with a fake one, since the server compares it with its own. */
export function notAfterSeconds(): number {
  return Math.floor(Date.now() / 1000) + ACCEPTED_FOR_SECONDS;
}

export function lateWrite(server: string): StoreError {
  const message = `${server} refused a write that was over 10 minutes old by its clock. Check both machines' clocks.`;
  return new StoreError('credentials', message);
}
