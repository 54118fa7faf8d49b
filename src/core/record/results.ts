// Moves results and kept inputs in and out of records.

import { decodeResult, encodeResult, hasLostClass } from '../../encoding/codec.js';
import { decodeThrown, encodeThrown, isThrown } from '../../encoding/thrown.js';
import { describeError, IdempotencyError, type Refusal, resultUnavailable } from '../../errors.js';
import { type Ending, RESULT_FOLLOWS, Unstorable } from '../adapter.js';
import type { Reply } from '../call.js';
import { logOnce } from '../log.js';
import type { Policy } from '../policy.js';
import { closeWrites, commitFailed, UNSUPPORTED } from '../run/user-writes.js';
import { type Connection, readRecord, writeRecord } from '../store/retries.js';
import { type Blocked, type UserWrites, type Write, type WriteOutcome, wasNotApplied } from '../store/store.js';
import { budgetAfterWork, FIRST_TRY_MS, RESULT_DUE_MS } from '../timing.js';
import { type Condition, isMet } from './condition.js';
import { isRedacted, NO_RESULT, type StoredRecord } from './record.js';

/** What retries will get, and what must land with it. */
type Content = Pick<Ending, 'value' | 'thrown' | 'writes'>;

/** The part of a call that storing a result needs. */
interface Writer {
  readonly policy: Connection & Pick<Policy, 'operation' | 'returnsObjects' | 'revive' | 'onLog'>;
  remainingMs(): number;
}

/** `unstorable` says why the record went in without its result. */
export type ResultWritten =
  { readonly kind: 'written'; readonly record: StoredRecord; readonly unstorable?: string } | Blocked;

const STORABLE = 'Return data, without functions or streams, of at most 6 MB.';
const NEEDS_REVIVE =
  'holds an instance of a class, which a replay cannot restore. Set `revive`, give the class a `toJSON`, or return plain data';
/** A little more than a completed item spends on its attributes' names and its numbers. */
const NAMES_AND_NUMBERS_BYTES = 200;
const NEVER_MET: Condition = [
  [
    ['id', 'absent'],
    ['state', '=', 'running'],
  ],
];

export function commitInDoubt(cause: unknown): IdempotencyError {
  const message =
    'The commit may or may not have landed. Check your items, or retry with the same key if there is one.';
  return new IdempotencyError('outcome-unknown', message, { cause, explanation: `Cause: ${describeError(cause)}` });
}

/** About what is left of the kilobyte that DynamoDB bills for the record's own fields anyway. */
function roomIn(record: StoredRecord): number {
  let bytes = NAMES_AND_NUMBERS_BYTES;
  for (const field of Object.values(record)) if (typeof field === 'string') bytes += field.length;
  return 1024 - (bytes % 1024);
}

function encode({ policy }: Writer, record: StoredRecord, value: unknown): Uint8Array {
  const bytes = encodeResult(value, { flagsLostClass: policy.returnsObjects, roomBytes: roomIn(record) });
  if (hasLostClass(bytes) && !policy.revive) {
    logOnce(policy, 'ERROR', `Retries will get result-unavailable, as the result ${NEEDS_REVIVE}.`, {
      operation: policy.operation,
    });
  }
  return bytes;
}

function withResult(
  call: Writer,
  record: StoredRecord,
  { value, thrown, writes }: Content,
): Exclude<ResultWritten, Blocked> {
  const kind = 'written';
  const bare = record.state === 'released' ? { ...record, result: NO_RESULT } : record;
  if (value === RESULT_FOLLOWS) return { kind, record: { ...bare, resultDueAtMs: record.updatedAtMs + RESULT_DUE_MS } };
  let unstorable = value instanceof Unstorable ? value.reason : undefined;
  try {
    if (!unstorable)
      return { kind, record: { ...record, result: thrown ? encodeThrown(value) : encode(call, record, value) } };
  } catch (cause) {
    if (cause instanceof IdempotencyError) throw cause;
    if (writes) throw commitFailed(`its result cannot be stored. ${STORABLE}`, { cause });
    unstorable = `The result cannot be stored. ${STORABLE}`;
  }
  return { kind, record: bare, unstorable };
}

/** Throws `commit-failed` if the user's writes certainly did not land, and the store's error if nobody knows. */
export async function storeResult(call: Writer, write: Write, content: Content): Promise<ResultWritten> {
  const { writes } = content;
  try {
    const written = withResult(call, write.record, content);
    const whole = { ...write, record: written.record };
    const outcome = writes
      ? await writeCommit(call, whole, writes)
      : await writeRecord(call.policy, whole, budgetAfterWork(call.remainingMs(), whole.record.result?.length));
    if (outcome.kind !== 'rejected') return outcome.kind === 'written' ? written : outcome;
    const { index, reason } = outcome;
    const which = index === undefined ? 'it' : `your write at index ${index}`;
    throw commitFailed(`${which} was refused (${reason}). Check its condition and values.`, { index });
  } finally {
    await closeWrites(writes);
  }
}

async function writeCommit(call: Writer, write: Write, writes: UserWrites): Promise<WriteOutcome> {
  const { record, condition } = write;
  // Time is kept back for the read that settles a lost reply.
  const budget = budgetAfterWork(call.remainingMs() * 0.7, record.result?.length);
  let outcome: WriteOutcome;
  try {
    outcome = await writeRecord(
      call.policy,
      { ...write, condition: NEVER_MET, writes: { ...writes, condition } },
      budget,
    );
  } catch (cause) {
    if (wasNotApplied(cause)) throw commitFailed(describeError(cause), { cause });
    const current = await readRecord(call.policy, record.id, {
      ...budgetAfterWork(call.remainingMs() / 2),
      storeMs: FIRST_TRY_MS,
    });
    if (current?.owner === record.owner && current.state === 'completed') return { kind: 'written' };
    throw cause;
  }
  if (outcome.kind === 'blocked' && isMet(condition, outcome.current)) throw commitFailed(UNSUPPORTED);
  return outcome;
}

/** Throws `result-unavailable` for a result that cannot be given. */
export function loadResult(record: StoredRecord, policy: Pick<Policy, 'revive' | 'returnsObjects'> = {}): Reply {
  const { id: recordId, result = NO_RESULT } = record;
  const { revive, returnsObjects } = policy;
  const unavailable = (problem: string, cause?: unknown): Refusal =>
    resultUnavailable(`result ${problem}`, { cause, recordId });
  if (isRedacted(record)) throw unavailable('was redacted', 'redacted');
  if (!result[0]) throw unavailable('could not be stored, or was erased');
  if (returnsObjects && !revive && hasLostClass(result)) throw unavailable(NEEDS_REVIVE);
  let value: unknown;
  try {
    if (isThrown(result)) return { kind: 'threw', error: decodeThrown(result) };
    value = decodeResult(result);
  } catch (cause) {
    throw unavailable('is damaged, encrypted under another key, or from a later version', cause);
  }
  try {
    return { kind: 'replay', value: revive ? revive(value) : value };
  } catch (cause) {
    throw unavailable(`made \`revive\` throw ${describeError(cause)}`, cause);
  }
}

/** The key goes with the input, because the copy that a record shows to people may be cut short. */
export function encodeKeptInput(key: string, input: unknown): Uint8Array {
  try {
    return encodeResult([key, input]);
  } catch (cause) {
    const message =
      'The input cannot be kept for `keepInput`. Pass data, without functions or streams, of at most 6 MB.';
    throw new IdempotencyError('request-invalid', message, { cause });
  }
}

export function decodeKeptInput(bytes: Uint8Array): { key: string; input: unknown } {
  const [key, input] = decodeResult(bytes) as [string, unknown];
  return { key, input };
}
