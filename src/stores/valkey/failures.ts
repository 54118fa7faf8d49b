// What a client's errors mean.
import { StoreError } from '../../core/store/store.js';
import { describeError } from '../../errors.js';

const KNOWN: Record<string, readonly [StoreError['kind'], string]> = {
  NOAUTH: ['permanent', 'Give the client a password.'],
  WRONGPASS: ['permanent', "Check the client's user and password."],
  NOPERM: ['permanent', "Allow the client's user the commands and keys in oncekey/docs/valkey.md."],
  MOVED: ['permanent', 'The server is in cluster mode, so use a cluster client.'],
  CROSSSLOT: ['permanent', 'Take the empty braces out of the key prefix.'],
  WRONGTYPE: ['unreadable', "Something else is stored under the record's key. Give the store a `prefix` of its own."],
  OOM: ['permanent', 'The server is full. Give it more memory, or shorten `retentionSeconds`.'],
  READONLY: [
    'transient',
    "The server is a replica. Use the primary's endpoint, and the client options in oncekey/docs/valkey.md.",
  ],
};

/** The rest of a server's message may quote the command. */
export function codeOf(error: unknown): string | undefined {
  const message = error instanceof Error ? error.message : '';
  return /^ERR ACL failure/.test(message) ? 'NOPERM' : /^[A-Z]{3,}(?= )/.exec(message)?.[0];
}

/** A replica's refusal shows that a write did not land, unless the client had sent an earlier copy to the primary. */
export function toStoreError(cause: unknown, sentOnce = false): StoreError {
  const code = codeOf(cause);
  const [kind, remedy] = KNOWN[code ?? ''] ?? ['transient', 'Check the server and the network.'];
  // iovalkey attaches the command to its error, and error trackers would print the password or the record in it.
  const bare = Object.assign(new Error(code ?? describeError(cause)), { code: code ?? Object(cause).code });
  const message = `Valkey failed (${bare.message}). ${remedy}`;
  return new StoreError(kind, message, { cause: bare, notApplied: sentOnce && code === 'READONLY' });
}
