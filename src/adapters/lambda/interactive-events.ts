// The events of AppSync, WebSockets and authorizers. They are not answered as HTTP, but they come from a user, with
// headers and ids that change on a retry.
import type { Ending, Identity, Outcome } from '../../core/adapter.js';
import { fingerprintOf } from '../../encoding/fingerprint.js';
import { authorizerNames, type CallerContext, callerNames, findCaller, sharedByAll } from './caller.js';
import { isAuthorizerEvent, isWebSocket } from './gateway-event.js';
import { except, isTracing, messageFingerprint } from './sources.js';

interface InteractiveEvent {
  /** Amplify has these two in place of `info`. */
  readonly typeName?: unknown;
  readonly fieldName?: unknown;
  readonly arguments?: unknown;
  readonly source?: unknown;
  readonly info?: { readonly parentTypeName?: unknown; readonly fieldName?: unknown };
  readonly identity?: {
    readonly sub?: unknown;
    readonly issuer?: unknown;
    readonly resolverContext?: unknown;
  } & CallerContext['identity'];
  readonly headers?: object;
  readonly multiValueHeaders?: object;
  readonly body?: unknown;
  readonly isBase64Encoded?: boolean;
  readonly requestContext?: CallerContext & { readonly connectionId?: unknown; readonly routeKey?: unknown };
}

const isAppSync = (event: InteractiveEvent): boolean =>
  typeof (event.info?.fieldName ?? (event.typeName && event.fieldName)) === 'string' && 'arguments' in event;

/** Any other member may be a credential, and a policy must not go to a caller who has shown other ones. */
function authorizerFingerprint(event: InteractiveEvent): string {
  const { headers, multiValueHeaders, requestContext } = event;
  const isPerRequest = (name: string): boolean => isTracing(name) || /^(via|x-amz-cf-id|x-forwarded-for)$/i.test(name);
  return fingerprintOf({
    ...event,
    headers: headers && except(isPerRequest, headers),
    multiValueHeaders: multiValueHeaders && except(isPerRequest, multiValueHeaders),
    requestContext:
      requestContext && except((name) => /requestId$|^(request)?time(epoch)?$/i.test(name), requestContext),
  });
}

/** What was asked for, without how it was delivered. */
export function interactiveIdentity(value: unknown): Pick<Identity, 'route' | 'fingerprint'> | undefined {
  const event: InteractiveEvent = Object(value);
  if (isAppSync(event)) {
    const route = `${event.info?.parentTypeName ?? event.typeName}.${event.info?.fieldName ?? event.fieldName}`;
    return { route, fingerprint: () => fingerprintOf([route, event.arguments, event.source ?? null]) };
  }
  if (isWebSocket(event)) {
    const route = String(event.requestContext?.routeKey);
    const encoding = event.isBase64Encoded ? 'base64' : 'utf8';
    return { route, fingerprint: () => fingerprintOf([route, messageFingerprint(event.body, encoding)]) };
  }
  return isAuthorizerEvent(event)
    ? { route: 'authorizer', fingerprint: () => authorizerFingerprint(event) }
    : undefined;
}

/** All callers of these events share a scope, which is part of stored ids. So the caller is compared instead. */
export function callerOfEvent(value: unknown): { caller?: unknown } {
  const event: InteractiveEvent = Object(value);
  if (isAppSync(event)) {
    const { identity } = event;
    const claims = { sub: identity?.sub, iss: identity?.issuer };
    const names = callerNames(identity);
    // If a Lambda authorizer names its caller in words that we do not know, any part of its context may be the name.
    const unnamed = Object.keys(names).length === 0 && identity?.resolverContext;
    return { caller: [findCaller({ identity, authorizer: { claims } }), unnamed || names] };
  }
  const context = event.requestContext;
  if (!context?.authorizer && !isWebSocket(event)) return {};
  const caller = findCaller(context ?? {});
  const names = authorizerNames(context ?? {});
  const isKnown = (caller !== undefined && !sharedByAll(caller)) || Object.keys(names).length > 0;
  // With nobody verified, only the connection tells one user from another.
  return { caller: isKnown ? [caller, names] : context?.connectionId };
}

/** A WebSocket route reports a failure with its status. */
export function webSocketFailure(outcome: Outcome, event: unknown): Partial<Ending> | undefined {
  if (outcome.kind === 'threw' || !isWebSocket(Object(event))) return undefined;
  const status = Number(Object(outcome.result).statusCode);
  return status >= 500 ? { kind: 'unknown', failed: true, cause: String(status) } : { failed: status >= 400 };
}
