// oncekey/nest, on Express and on Fastify.
import { type CallHandler, type ExecutionContext, HttpException, type NestInterceptor } from '@nestjs/common';
import type { Context } from 'aws-lambda';
import { Observable, type Subscriber, tap } from 'rxjs';
import { carriesWrites } from '../../core/run/user-writes.js';
import { misconfigured, unlessItThrows } from '../../errors.js';
import type { HttpPolicy } from '../../http/options.js';
import { expressRoute } from '../express/route.js';
import { sendStandIn } from '../express/send-stand-in.js';
import { fastifyRoute, watchSend } from '../fastify/route.js';
import { HeldResponse } from '../frameworks/held-response.js';
import type { NodeRoute } from '../frameworks/node-route.js';
import { NO_COMMIT, type RouteOptions, toRoutePolicy } from '../frameworks/options.js';
import type { StandIn } from '../frameworks/stand-in.js';

export type { RouteResponse } from '../frameworks/route-response.js';

// biome-ignore lint/suspicious/noExplicitAny: as Nest's own `getRequest()`, so that what a guard has set can be read
type AnyRequest = any;

export type NestOptions<Request = AnyRequest, LambdaContext = Context> = RouteOptions<Request, LambdaContext>;

const UNPARSED = 'Add a parser for it, or list FileInterceptor before IdempotencyInterceptor';

/** How long a replay waits for outer interceptors. */
const OUTER_MS = 5000;

/** Each request's error. An outer `retry()` gets it again, as a second try would wait for this request's own claim. */
const failures = new WeakMap<object, unknown>();

/** Whether the handler takes `@Res()` or `@Next()`, so that Nest sends nothing for it. */
function answersByItself(context: ExecutionContext): boolean {
  const read = (key: string): unknown => Reflect.getMetadata(key, context.getClass(), context.getHandler().name);
  const takesResponse = Object.keys(read('__routeArguments__') ?? {}).some((key) => /^[12]:/.test(key));
  return takesResponse && !read('__responsePassthrough__');
}

/** Nest shows nothing of what lies between an interceptor and the handler, unless the route's own lists show it. */
function isNextToHandler(interceptor: object, context: ExecutionContext): boolean {
  const listed = [context.getClass(), context.getHandler()].flatMap(
    (holder) => Reflect.getMetadata('__interceptors__', holder) ?? [],
  );
  return [interceptor, interceptor.constructor].includes(listed.at(-1));
}

/** What outer interceptors get in place of the handler's result. */
const resultOf = ({ plain }: StandIn): object => unlessItThrows(() => JSON.parse(String(plain.body))) ?? {};

/** It never unsubscribes, since work that stopped half way would count as completed. */
function runHandler(next: CallHandler, route: NodeRoute, outer: Subscriber<unknown>): void {
  const { exchange, held } = route;
  if (outer.closed) return void exchange.withdraw();
  if (!held) return void next.handle().subscribe(outer);
  // An outer time-out unsubscribes, and then answers for a handler that is still running.
  outer.add(() => {
    if (!route.hasResult && !route.thrown) exchange.cutShort = 'abandoned';
  });
  // Nest unsubscribes too, from an Observable whose caller has left. That handler's own ending still counts.
  function handlerEnded(): void {
    if (!outer.closed || !held?.callerLeft || held.head) return;
    exchange.cutShort = undefined;
    held.begin();
  }
  function fail(error: unknown): void {
    handlerEnded();
    route.threw(error, () => outer.error(error));
  }
  next.handle().subscribe({
    next(result) {
      if (carriesWrites(result)) return fail(exchange.returnedCommit());
      route.noteResult(result);
      if (result !== undefined && !outer.closed) held.begin();
      outer.next(result);
    },
    error: fail,
    complete() {
      if (route.thrown) return;
      route.noteResult(undefined);
      handlerEnded();
      outer.complete();
    },
  });
}

/** Makes a route run at most once for each key. It claims after the guards, and stores what the caller is sent. */
export class IdempotencyInterceptor<Request = AnyRequest, LambdaContext = Context> implements NestInterceptor {
  private readonly policy: HttpPolicy;

  constructor(options: NestOptions<Request, LambdaContext>) {
    this.policy = toRoutePolicy('IdempotencyInterceptor', options, NO_COMMIT);
  }

  intercept(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    if (context.getType() !== 'http') {
      throw misconfigured('IdempotencyInterceptor is for HTTP routes. Protect other handlers with idempotent().');
    }
    const request = context.getArgByIndex(0);
    return new Observable((outer) => {
      if (failures.has(request)) outer.error(failures.get(request));
      else this.protect(context, next, outer).catch((error) => outer.error(error));
    }).pipe(tap({ error: (error) => failures.set(request, error) }));
  }

  private async protect(context: ExecutionContext, next: CallHandler, outer: Subscriber<unknown>): Promise<void> {
    const { policy } = this;
    const isLast = isNextToHandler(this, context);
    // The handler's own 429 could not be told from a later interceptor's, so it would hold the event.
    if (policy.webhook && !isLast) {
      throw misconfigured("For a webhook, IdempotencyInterceptor must be last in the route's own @UseInterceptors.");
    }
    const [request, response, onward] = context.getArgs();
    // Only Fastify's reply has `raw`.
    const { raw } = response;
    const route = await (raw
      ? fastifyRoute(policy, request, response)
      : expressRoute(policy, request, response, UNPARSED));
    // A later interceptor may answer 403 once the handler has had its effect.
    route.exchange.mayHideThrow = !isLast;
    const standIn = await route
      .protect(request, (run) => {
        request.idempotency = run;
        if (raw) watchSend(response, route);
        runHandler(next, route, outer);
      })
      .catch((error) => {
        if (!outer.closed) throw error;
        // Nest has finished with this request, but its platform still takes an error to the exception filters.
        return void (raw ? response.send(error) : onward(error));
      });
    if (!standIn || outer.closed) return;

    // Outer interceptors and filters finish as usual. What they send is dropped, as it has been shaped once already.
    const held = new HeldResponse(raw ?? response, policy.clock);
    const timer = setTimeout(() => response.send(), standIn.status < 400 && answersByItself(context) ? 0 : OUTER_MS);
    response.status(standIn.status);
    if (standIn.status >= 400) outer.error(new HttpException(resultOf(standIn), standIn.status));
    outer.next(resultOf(standIn));
    outer.complete();
    await held.answered;
    clearTimeout(timer);
    held.replace(() => {
      if (!raw) return sendStandIn(request, response, standIn);
      standIn.setHead(raw);
      raw.end(standIn.body);
    });
  }
}
