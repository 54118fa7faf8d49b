import type { IdempotencyStore } from '../../core/store/store.js';
import type { Finding } from '../findings.js';

/** A store that the command has opened. */
export interface Connected {
  readonly store: IdempotencyStore;
  /** What messages call it. It is never a URL, which may hold a password. */
  readonly storeName: string;
  /** What `check` finds in its settings. */
  findings(): AsyncGenerator<Finding>;
}
