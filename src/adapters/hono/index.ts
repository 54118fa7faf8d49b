// oncekey/hono, for Hono 4 and 5.
import type { Context as LambdaContext } from 'aws-lambda';
import type { Context, Env, MiddlewareHandler, Next } from 'hono';
import { matchedRoutes } from 'hono/route';
import type { Run } from '../../core/run/run.js';
import { compareText } from '../../encoding/bytes.js';
import { misconfigured, unlessItThrows } from '../../errors.js';
import { REPLAYED } from '../../http/replays.js';
import { Exchange } from '../frameworks/exchange.js';
import { NO_COMMIT, type RouteOptions, toRoutePolicy } from '../frameworks/options.js';
import type { Body } from '../frameworks/route-request.js';
import { headerRecord } from '../frameworks/route-response.js';
import { StandIn } from '../frameworks/stand-in.js';
import { watchVariables } from '../frameworks/variables.js';
import { readCopy, webRequest } from '../frameworks/web-request.js';
import { bodyOf, capture } from '../frameworks/web-response.js';
import { pinReplay, storeLeaving } from './leaving.js';
import { ContextWatch } from './watch.js';

export type { RouteResponse } from '../frameworks/route-response.js';

declare module 'hono' {
  interface ContextVariableMap {
    idempotency: Run;
  }
}

// biome-ignore lint/suspicious/noExplicitAny: as in Hono's own middleware, so that the app's variables can be read
type AnyEnv = any;

export type HonoOptions<E extends Env = AnyEnv, Lambda = LambdaContext> = RouteOptions<Context<E>, Lambda>;

function routeOf(c: Context): string | undefined {
  // The helper cannot read a context that another copy of Hono made. The path is then logged for the pattern.
  const routes = unlessItThrows(() => matchedRoutes(c));
  const path = routes?.find(({ method }, at) => at >= c.req.routeIndex && method !== 'ALL')?.path;
  return path?.endsWith('*') ? undefined : path;
}

/** A validator may have read the body already, and Hono then keeps it in the form in which it was read. */
async function readBody({ req }: Context, isWebhook: boolean): Promise<Body> {
  const cache = req.raw.bodyUsed ? req.bodyCache : {};
  if (cache.arrayBuffer || cache.text || 'json' in cache || cache.blob) {
    return { bytes: new Uint8Array(await req.arrayBuffer()) };
  }
  if (!cache.formData) return readCopy(req.raw);
  if (isWebhook) return { parsed: await req.parseBody({ all: true }) };
  // Hono 4 would write the form out again with a random boundary.
  const fields = [...(await req.formData())].sort(([a], [b]) => compareText(a, b));
  const content = async (value: string | File): Promise<unknown> =>
    typeof value === 'string' ? value : [value.name, value.type, await value.arrayBuffer()];
  return { parsed: await Promise.all(fields.map(async ([name, value]) => [name, await content(value)])) };
}

async function runRoute(c: Context, next: Next, exchange: Exchange, watch: ContextWatch): Promise<unknown> {
  const { signal } = c.req.raw;
  const changedVariables = watchVariables(() => c.var);
  // Reading `c.res` here would change how Hono merges headers into the route's response.
  const before = headerRecord(c.newResponse(null).headers);
  await exchange.awaitRoute(signal, next());
  if (!c.finalized) throw misconfigured('The route returned no response. Return one, or await next().');
  const { error } = c;
  const threw = error !== watch.outerError;
  exchange.storesLeaving = threw || changedVariables().length > 0;
  const storeLate = async (bytes?: Buffer): Promise<void> =>
    exchange.storesLeaving ? undefined : exchange.storeLate(bytes);
  const reading = { clock: exchange.policy.clock, signal, onePiece: watch.onePiece };
  const { response, outgoing, failure } = await capture(c.res, { ...reading, storeLate, before });
  // Otherwise Hono would copy the old response's headers over the new one's.
  c.res = undefined;
  c.res = outgoing;
  exchange.errorIsAnswered = true;
  if (failure) throw failure.error;
  exchange.response = response;
  // After a time-out or another error, what leaves the app is not this route's response.
  if (exchange.storesLeaving && watch.aside) void exchange.storeLate(undefined);
  else if (exchange.storesLeaving) {
    watch.onLeaving = (leaving) =>
      c.error === error ? storeLeaving(exchange, leaving, reading) : exchange.storeLate(undefined).then(() => leaving);
  }
  if (threw) throw error;
  return response;
}

/** An error that a Lambda handler stored has only its members, and Hono renders a status only through this method. */
function renderable(error: unknown): unknown {
  const { status, headers, expose, message } = Object(error);
  if (!headers?.[REPLAYED]) return error;
  return Object.assign(error as Error, {
    getResponse: () => new Response(expose ? message : null, { status, headers }),
  });
}

function sendStandIn(c: Context, exchange: Exchange, standIn: StandIn): void {
  const given = standIn.leftApp ? standIn.plain : standIn;
  for (const [name, value] of Object.entries(given.headers)) c.header(name, value);
  c.res = c.newResponse(bodyOf(given), given.status as 200);
  if (standIn.leftApp) new ContextWatch(c, exchange).onLeaving = (leaving) => pinReplay(standIn, leaving);
}

/** Middleware that makes the rest of a route run at most once for each key. Put it after authentication. */
export function idempotency<E extends Env = AnyEnv, Lambda = LambdaContext>(
  options: HonoOptions<E, Lambda>,
): MiddlewareHandler {
  const policy = toRoutePolicy('idempotency', options, NO_COMMIT);

  return async (c, next) => {
    const wasFinalized = c.finalized;
    const answeredMeanwhile = (): boolean => c.finalized && !wasFinalized;
    // The bridge's streaming form calls it `context`.
    const bridged = { event: c.env?.event, context: c.env?.lambdaContext ?? c.env?.context };
    const request = await webRequest(policy, c.req.raw, bridged, {
      route: routeOf(c),
      read: () => readBody(c, Boolean(policy.webhook)),
    });
    const exchange = new Exchange(policy, request);
    try {
      const answer = await exchange.protect(c, async (run) => {
        if (answeredMeanwhile()) return exchange.withdraw();
        c.set('idempotency', run);
        const watch = new ContextWatch(c, exchange);
        return run.key ? watch.during(run, () => runRoute(c, next, exchange, watch)) : next();
      });
      if (answer instanceof StandIn && !answeredMeanwhile()) sendStandIn(c, exchange, answer);
    } catch (error) {
      throw renderable(error);
    }
  };
}
