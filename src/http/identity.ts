// What makes two HTTP requests the same one.
import type { Identity } from '../core/adapter.js';
import { HEADER_RETENTION_SECONDS } from '../core/timing.js';
import { misconfigured } from '../errors.js';
import { requestFingerprint, routeFingerprint } from './fingerprint.js';
import { keyFromHeader } from './key.js';
import type { HttpPolicy } from './options.js';
import type { HttpRequest } from './request.js';
import { deliveryOf } from './webhook.js';

/** The operation of the header form. It is part of stored ids, so it never changes. */
export const HTTP_OPERATION = 'http';

/** These have no effects, so they run without a key. */
export const isSafeMethod = (method: string): boolean => method === 'GET' || method === 'HEAD' || method === 'OPTIONS';

export function unverifiedCaller(problem: string): Error {
  return misconfigured(
    `${problem}, so one caller's key could replay another's response. ` +
      'Set `scope` to a function that returns the id of the user or tenant who is calling.',
  );
}

/** The header only ever shortens a wait, so a value that cannot be read is ignored. */
function callerTimeoutMs(request: HttpRequest): number | undefined {
  const value = request.header('request-timeout-ms')[0]?.trim();
  return value && /^\d{1,10}$/.test(value) ? Number(value) : undefined;
}

/** Release 0.1.0 compared only the route when `key` came with a constant `scope`, and otherwise the request. */
export function formerFingerprint({ key, webhook, scope }: HttpPolicy, request: HttpRequest): string {
  return (key || webhook) && typeof scope === 'string' ? routeFingerprint(request) : requestFingerprint(request);
}

export type Service = Pick<HttpRequest, 'host' | 'stage'>;

const nameOf = ({ host, stage }: Service): string[] => [
  host.toLowerCase().replace(/\.?(:(80|443))?$/, ''),
  stage ?? '',
];

/**
 * `inUrl` is for a Web handler, which stores its service as `hostname`. Release 0.2.0 stored the one in its URL as
 * `host`, which is the name that every other entry point uses. Each of them tests both names.
 */
export function httpIdentity(policy: HttpPolicy, request: HttpRequest, inUrl?: Service): Identity {
  // Without a name of their own, two services on one table share their ids.
  const comparesHost = policy.fingerprint === undefined && policy.operation === undefined;
  const { webhook, header = 'Idempotency-Key' } = policy;
  const { method } = request;
  const inHeader = !policy.key && !webhook;
  const keyRequired = policy.requireKey ?? (webhook !== undefined || method === 'POST' || method === 'PATCH');
  return {
    http: true,
    operation: HTTP_OPERATION,
    route: `${method} ${request.route ?? request.path}`,
    retentionSeconds: inHeader ? HEADER_RETENTION_SECONDS : undefined,
    callerTimeoutMs: callerTimeoutMs(request),
    keyUse: isSafeMethod(method) ? 'ignored' : keyRequired ? undefined : 'optional',
    keyHint: inHeader
      ? `Send ${/^[aeiox]/i.test(header) ? 'an' : 'a'} ${header} header with a unique value, such as a UUID, and the same one on every retry.`
      : 'Send the id that this endpoint identifies requests by.',
    key: () => (webhook ? webhook(deliveryOf(request)) : keyFromHeader(request, header)),
    scope() {
      if (webhook) return '';
      if (!request.caller) throw unverifiedCaller('Nothing says who is calling');
      return request.caller.scope();
    },
    // A sender may change a delivery's counter or timestamp, so its id alone names the event.
    fingerprint: () => (webhook ? routeFingerprint(request) : requestFingerprint(request)),
    formerFingerprint: inHeader ? undefined : () => formerFingerprint(policy, request),
    comparisons: () => ({
      ...(comparesHost && { [inUrl ? 'hostname' : 'host']: nameOf(request) }),
      ...(policy.scope === undefined && !webhook && { caller: request.caller?.names() }),
    }),
    otherComparisons: () => (comparesHost ? { host: nameOf(inUrl ?? request), hostname: nameOf(request) } : {}),
  };
}
