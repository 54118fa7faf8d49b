// Runs a route that answers by writing to a response of Node's, as those of Express, Fastify and Nest do.
import type { ServerResponse } from 'node:http';
import { setImmediate } from 'node:timers/promises';
import { type Run, running } from '../../core/run/run.js';
import { type Exchange, noResponse } from './exchange.js';
import { HeldResponse } from './held-response.js';
import { headerRecord, ownHeaders, RouteResponse, removeBodyHeaders } from './route-response.js';
import { StandIn } from './stand-in.js';
import { isWebResponse } from './web-response.js';

export class NodeRoute {
  /** Set once the route has started, if the request has a key. */
  held?: HeldResponse;
  /** The handler has given its result to the framework. */
  hasResult = false;
  thrown?: { error: unknown };
  /** Looking through every variable is slow, so this is called only once the route runs with a key. */
  watchVariables?: () => Exchange['changedVariables'];
  private handlersRunning = 0;
  private discarded = false;

  constructor(
    readonly exchange: Exchange,
    private readonly res: ServerResponse,
    /** `res`, or Fastify's reply, which keeps its headers to itself until it sends. */
    private readonly reply: { getHeaders(): object } = res,
  ) {}

  /** Counts a handler as running until it settles, since a time-out may answer meanwhile. */
  async whileRunning(handler: () => unknown): Promise<unknown> {
    this.handlersRunning++;
    try {
      return await handler();
    } finally {
      this.handlersRunning--;
    }
  }

  noteResult(result: unknown): void {
    const status = isWebResponse(result) ? result.status : this.res.statusCode;
    if (!this.hasResult && !this.thrown) this.exchange.ownStatus = status;
    this.hasResult = true;
  }

  /** Notes an error of the route's, and calls `passOn` when the framework may have it. */
  threw(error: unknown, passOn: () => void): void {
    const { held } = this;
    if (held && !held.holding) held.fail(error);
    if (!held?.holding) return void passOn();
    const isHangUp = held.isHangUp(error);
    if (!held.ended && !isHangUp && !this.thrown) {
      this.thrown = { error };
      this.exchange.noteThrow(error);
    }
    if (!held.head && !isHangUp) return void passOn();
    // An error that follows a response makes the framework cut the connection, so the held response must leave first.
    held.fail(error);
    held.afterRelease.push(() => this.discarded || passOn());
  }

  /** Gives what to send if the route has not answered, and throws what is for the framework's error handler. */
  async protect(input: object, start: (run: Run) => void): Promise<StandIn | undefined> {
    const { exchange, res } = this;
    try {
      const answer = await exchange.protect(input, async (run) => {
        if (res.headersSent) return exchange.withdraw();
        if (run.key) return this.hold(run, start);
        const finished = new Promise((resolve) => res.once('finish', resolve).once('close', resolve));
        start(run);
        return finished;
      });
      if (answer instanceof StandIn) return res.headersSent ? undefined : answer;
    } catch (error) {
      throw this.held ? this.discard(this.held, error) : error;
    }
    this.held?.release((bytes) => exchange.storeLate(bytes));
    return undefined;
  }

  /** The route has answered without returning its `commit`, so its response reports writes that never happened. */
  private discard(held: HeldResponse, error: unknown): unknown {
    this.discarded = true;
    held.discard();
    removeBodyHeaders(this.res);
    if (!held.ended) this.res.destroy();
    return this.exchange.commitError ?? error;
  }

  private async hold(run: Run, start: (run: Run) => void): Promise<RouteResponse> {
    const { exchange } = this;
    const before = headerRecord(Object.entries(this.reply.getHeaders()));
    exchange.changedVariables = this.watchVariables?.();
    const hangUp = new AbortController();
    const held = new HeldResponse(this.res, exchange.policy.clock, () => hangUp.abort());
    held.onHead = (status) => {
      // A time-out in earlier middleware has answered for a route that may still have its effect.
      const fromOutside = this.handlersRunning > 0 && running().getStore()?.run !== run;
      if (fromOutside && (status === 408 || status === 429 || status >= 500)) exchange.cutShort = 'abandoned';
    };
    this.held = held;
    exchange.errorIsAnswered = true;
    start(run);
    await exchange.awaitRoute(hangUp.signal, held.answered);
    // A route that has just answered may be about to throw, or to return a `commit`.
    await setImmediate();

    const { head } = held;
    if (head && !held.broken) {
      const headers = ownHeaders(headerRecord(Object.entries(head.headers)), before);
      exchange.response = new RouteResponse(head.status, headers, held.wholeBody);
    }
    if (this.thrown) throw this.thrown.error;
    if (exchange.response) return exchange.response;
    throw noResponse();
  }
}
