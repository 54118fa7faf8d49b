// Reads a request's key, scope and fingerprint, from the user's options or else from the adapter.

import { fingerprintOf } from '../../encoding/fingerprint.js';
import { checkKey, checkName, readable, recordId, uniqueToken } from '../../encoding/identity.js';
import { IdempotencyError, isRefusal, misconfigured, type Refusal } from '../../errors.js';
import type { Adapter, Identity, Invocation } from '../adapter.js';
import type { Call } from '../call.js';
import type { Policy } from '../policy.js';
import type { RequestFields } from '../record/record.js';
import { encodeKeptInput } from '../record/results.js';
import { reportUnidentified } from '../report.js';
import { MIN_START_MS, RETENTION_SECONDS } from '../timing.js';
import { encodeComparisons } from './comparison.js';

/** All that is read from the input at once. The scope may take longer. */
interface Request extends Pick<RequestFields, 'operation' | 'fingerprint' | 'compared' | 'input'> {
  readonly identity: Identity;
  /** Absent if the call runs unprotected. */
  readonly key?: string;
}

/** Throws only for a mistake in set-up, or when the user's `key`, `scope` or `fingerprint` throws. */
export async function identify<In>(
  policy: Policy,
  adapter: Adapter<In, unknown>,
  input: In,
  invocation: Invocation,
): Promise<Call | Refusal> {
  let identity: Identity | undefined;
  try {
    identity = adapter.identify(input);
    // Read before the first await, after which whoever passed the input may have edited it.
    const own = readRequest(policy, identity, input, invocation.context);
    const earlier = identity.earlier && readRequest(policy, identity.earlier, input, invocation.context);
    const chosen = own.key === undefined ? undefined : await chosenScope(policy, input, invocation.context);
    const times = timesOf(policy, invocation, identity.callerTimeoutMs);
    const callFor = (request: Request, earlier?: Call): Call => ({
      policy,
      input,
      key: request.key ?? '',
      fields: fieldsOf(policy, request, chosen, invocation),
      ...times,
      earlier,
      formerFingerprint: policy.fingerprint === undefined ? request.identity.formerFingerprint : undefined,
      otherComparisons: request.identity.otherComparisons,
      checkReplay: request.identity.checkReplay,
      classify: (outcome) => adapter.classify(outcome, input),
    });
    return callFor(own, earlier?.key === undefined ? undefined : callFor(earlier));
  } catch (error) {
    if (!isRefusal(error)) throw error;
    const operation = policy.operation ?? identity?.operation ?? '';
    reportUnidentified(policy, {
      type: error.code,
      operation,
      route: identity?.route,
      requestId: invocation.requestId,
    });
    return error;
  }
}

export function timesOf(
  { clock }: Pick<Policy, 'clock'>,
  invocation: Invocation,
  callerTimeoutMs = Number.POSITIVE_INFINITY,
): Pick<Call, 'startedAtMs' | 'callerDeadlineAtMs' | 'remainingMs' | 'slackMs'> {
  const startedAtMs = clock.now();
  const deadlineAtMs = startedAtMs + invocation.remainingMs();
  const remainingMs = (): number => Math.min(invocation.remainingMs(), deadlineAtMs - clock.now());
  return {
    startedAtMs,
    callerDeadlineAtMs: startedAtMs + callerTimeoutMs,
    remainingMs,
    slackMs: () => remainingMs() - MIN_START_MS,
  };
}

function operationOf(policy: Policy, identity: Identity): string {
  const operation = policy.operation ?? identity.operation;
  if (operation !== undefined) return operation;
  throw misconfigured("This event is not an HTTP request, so set `operation`: a fixed name such as 'send-receipt'.");
}

function notPromised(option: string, value: unknown): unknown {
  if (!(value instanceof Promise)) return value;
  value.catch(() => {});
  throw misconfigured(`\`${option}\` returned a promise. Make it synchronous, and do slow look-ups before the call.`);
}

/** Gives `undefined` if the call runs unprotected. */
export function readKey(policy: Policy, identity: Identity, input: unknown, context: unknown): string | undefined {
  if (identity.keyUse === 'ignored') return undefined;
  const key = checkKey(policy.key ? notPromised('key', policy.key(input, context)) : identity.key?.());
  if (key !== undefined || identity.keyUse === 'optional') return key;
  throw new IdempotencyError('key-missing', `There is no idempotency key. ${identity.keyHint}`);
}

function readRequest(policy: Policy, identity: Identity, input: unknown, context: unknown): Request {
  const { fingerprint: pick, keepInput } = policy;
  const operation = operationOf(policy, identity);
  if (keepInput && identity.http) {
    throw misconfigured('`keepInput` is not for HTTP, as a request has credentials. Use it on an inner function.');
  }
  const key = readKey(policy, identity, input, context);
  if (key === undefined) return { identity, operation, fingerprint: '' };
  return {
    identity,
    operation,
    key,
    fingerprint:
      pick === false ? '' : pick ? fingerprintOf(notPromised('fingerprint', pick(input))) : identity.fingerprint(),
    compared: encodeComparisons(identity.comparisons?.()),
    input: keepInput ? encodeKeptInput(key, input) : undefined,
  };
}

async function chosenScope({ scope }: Policy, input: unknown, context: unknown): Promise<string | undefined> {
  return typeof scope === 'function' ? checkName(await scope(input, context), 'The value that `scope` returns') : scope;
}

function scopeOf(policy: Policy, { identity, key }: Request, chosen: string | undefined): string {
  if (key === undefined) return 'unkeyed';
  const scope = chosen ?? identity.scope?.() ?? '';
  return policy.key || !identity.keyOrigin ? scope : `${identity.keyOrigin}${scope && ` ${scope}`}`;
}

function fieldsOf(policy: Policy, request: Request, chosen: string | undefined, invocation: Invocation): RequestFields {
  const { identity, operation, fingerprint, compared, input } = request;
  const { tenant, requestId, executionId } = invocation;
  const scope = scopeOf(policy, request, chosen);
  // Without a key there is still an id, which gives the work its downstream keys and a `commit` its record.
  const key = request.key ?? uniqueToken(requestId);
  return {
    id: recordId({ operation, tenant, scope, key }),
    operation: readable(operation),
    tenant: tenant && readable(tenant),
    scope: readable(scope),
    key: readable(key),
    fingerprint,
    compared,
    input,
    route: identity.route && readable(identity.route),
    http: identity.http ?? false,
    execution: executionId && fingerprintOf(executionId),
    requestId,
    retentionSeconds: policy.retentionSeconds ?? identity.retentionSeconds ?? RETENTION_SECONDS,
  };
}
