// Hono tells a middleware nothing of what earlier ones do, so its context is made to report that.
import type { Context } from 'hono';
import { type Run, running } from '../../core/run/run.js';
import { carriesWrites } from '../../core/run/user-writes.js';
import type { Exchange } from '../frameworks/exchange.js';
import { isOnePiece } from '../frameworks/web-response.js';

/** The methods of the context that read or change its response. */
const RESPONSE_METHODS = ['header', 'newResponse', 'body', 'text', 'json', 'html', 'redirect'] as const;

function trap<Value>(c: Context, name: string, get: () => Value, set?: (value: Value) => void): void {
  Object.defineProperty(c, name, { configurable: true, get, set });
}

export class ContextWatch {
  /** What `c.error` holds unless the route has thrown: nothing, or the error of earlier middleware. */
  outerError: unknown;
  /** Gets the response as it leaves the whole app, and gives the one to send. */
  onLeaving?: (response: Response) => Promise<Response>;
  /** Of the route's own body, before later middleware such as compression has split it. */
  onePiece?: boolean;
  private run?: Run;
  /** The route's own response, kept apart once earlier middleware, such as `timeout`, has answered. */
  aside?: { response: Response; finalized: boolean };
  private finalized: boolean;
  /** Set for one microtask after `finalized` is read, which is how `getResponse` recognises Hono's last read. */
  private checked?: Response;

  constructor(
    private readonly c: Context,
    private readonly exchange: Exchange,
  ) {
    this.outerError = c.error;
    this.finalized = c.finalized;
    trap(c, 'res', this.getResponse.bind(this), this.setResponse.bind(this));
    trap(c, 'finalized', this.getFinalized.bind(this), (value) => (this.finalized = value));
  }

  async during<Result>(run: Run, route: () => Promise<Result>): Promise<Result> {
    this.run = run;
    try {
      return await route();
    } finally {
      this.run = undefined;
    }
  }

  private get inRoute(): boolean {
    return this.run !== undefined && running().getStore()?.run === this.run;
  }

  private get real(): Response {
    return Reflect.get(Object.getPrototypeOf(this.c), 'res', this.c);
  }

  private set real(response: Response | undefined) {
    Reflect.set(Object.getPrototypeOf(this.c), 'res', response, this.c);
  }

  private setResponse(response: Response): void {
    // Hono would take a returned `commit` for an empty 200.
    if (carriesWrites(response)) throw this.exchange.returnedCommit();
    // The first response is the handler's, or the error handler's. Middleware may go on to replace it.
    if (this.inRoute && response && this.onePiece === undefined) {
      this.onePiece = isOnePiece(response);
      if (this.c.error === this.outerError) this.exchange.ownStatus = response.status;
    }
    if (this.run && !this.inRoute) {
      if (!this.aside) this.setRouteAside();
      this.outerError = this.c.error;
    }
    this.onOwnResponse(() => (this.real = response));
  }

  private setRouteAside(): void {
    const { c, finalized } = this;
    this.aside = { response: finalized ? this.real : c.newResponse(null), finalized };
    for (const name of RESPONSE_METHODS) {
      const method = c[name];
      const own = (...args: unknown[]): unknown => this.onOwnResponse(() => Reflect.apply(method, c, args));
      trap(c, name, () => own);
    }
  }

  /** A context has room for one response, so after a time-out the route's is put back whenever the route needs it. */
  private onOwnResponse<Result>(task: () => Result): Result {
    const { aside } = this;
    if (!aside || !this.inRoute) return task();
    const swapIn = (next: typeof aside): typeof aside => {
      const previous = { response: this.real, finalized: this.finalized };
      this.real = undefined;
      this.real = next.response;
      this.finalized = next.finalized;
      return previous;
    };
    const outer = swapIn(aside);
    this.aside = undefined;
    try {
      return task();
    } finally {
      this.aside = swapIn(outer);
    }
  }

  private getFinalized(): boolean {
    if (this.aside && this.inRoute) return this.aside.finalized;
    if (this.onLeaving && this.finalized) {
      this.checked = this.real;
      queueMicrotask(() => {
        this.checked = undefined;
      });
    }
    return this.finalized;
  }

  /**
   * Hono ends with `if (!c.finalized) throw ...; return c.res` in an async function, which adopts a thenable. If it
   * ever stops doing so, no response is stored, and a retry gets `result-unavailable`.
   */
  private getResponse(): Response {
    if (this.aside && this.inRoute) return this.aside.response;
    const { real: response, onLeaving } = this;
    if (!onLeaving || response !== this.checked) return response;
    const then: Promise<Response>['then'] = (resolve, reject) => onLeaving(response).then(resolve, reject);
    queueMicrotask(() => Reflect.deleteProperty(response, 'then'));
    return Object.assign(response, { then });
  }
}
