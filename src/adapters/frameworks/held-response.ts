// Keeps a response of Node's from the caller until its ending has been stored.
import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';
import type { Clock } from '../../core/clock.js';
import { Disguise, hasHungUp, watchOutermostWrite } from './disguise.js';
import { afterHold, isPrematureClose, Recording, type StoreLate } from './recording.js';
import { bytesIn, type Callback, callbackIn, setHeaders } from './write-arguments.js';

type Method = 'writeHead' | 'flushHeaders' | 'write' | 'end' | 'destroy';

/**
 * The methods stay replaced for good, since later middleware may have wrapped them in turn. Meanwhile the response
 * looks sent to the route and its framework, which would otherwise answer a second time.
 */
export class HeldResponse {
  private settle: () => void = () => {};
  /** Settles when the response has ended or failed, or is too large or too slow to wait for. */
  readonly answered = new Promise<void>((resolve) => {
    this.settle = resolve;
  });
  /** The status and headers, as they were when Node would have sent them. */
  head?: { status: number; headers: OutgoingHttpHeaders };
  /** The route has handed over a body, of which nothing may have been written yet. */
  begun = false;
  ended = false;
  /** It failed part of the way, for a reason other than a hang-up. */
  broken = false;
  holding = true;
  /** False once the route has given its body in pieces, since a hang-up may then cut it short. */
  onePiece?: boolean;
  onHead?: (status: number) => void;
  readonly afterRelease: Callback[] = [];
  private readonly real = {} as Record<Method, (...args: unknown[]) => unknown>;
  private readonly disguise: Disguise;
  private body? = new Recording();
  private left = false;
  private looksOpen = false;
  private piped = false;
  private cancelTimer?: () => void;
  private onFinish?: Callback;
  /** Set while the rest of a released body is being recorded. */
  private storeLate?: StoreLate;
  /** The writes that wait while a whole body is stored, which must happen before the caller has its end. */
  private queued?: Callback[];
  private replaced = false;

  constructor(
    private readonly res: ServerResponse,
    private readonly clock: Clock,
    onHangUp?: () => void,
  ) {
    this.disguise = new Disguise(res);
    for (const method of ['writeHead', 'flushHeaders', 'write', 'end', 'destroy'] as const) {
      this.real[method] = res[method].bind(res) as () => unknown;
      const replacement = (...args: unknown[]): unknown =>
        this.holding ? this[method](args) : this.pass(method, args);
      Object.assign(res, { [method]: replacement });
    }
    watchOutermostWrite(res, () => (this.onePiece ??= false));
    res.once('pipe', () => {
      this.piped = true;
      this.onePiece ??= false;
      this.begun = true;
      if (this.callerLeft) this.flushHeaders();
    });
    const closed = (): void => {
      this.hungUp();
      onHangUp?.();
    };
    if (hasHungUp(res)) closed();
    else res.once('close', closed);
  }

  /** Whether the caller hung up before the end. The socket knows that before the response does. */
  get callerLeft(): boolean {
    this.left ||= !this.ended && hasHungUp(this.res);
    return this.left;
  }

  get wholeBody(): Buffer | undefined {
    const { head, body, ended, callerLeft, onePiece = true } = this;
    return head && body?.whole(head.status, (name) => head.headers[name], { ended, callerLeft, onePiece });
  }

  /** A body is on its way. A framework may drop it without a word once the caller has gone, so the wait is limited. */
  begin(): void {
    this.begun = true;
    if (this.callerLeft) this.limitHold();
  }

  /** Gives up on the rest of the body. Whatever an error handler goes on to write is not part of it. */
  fail(error: unknown): void {
    if (!this.holding) return void this.endRecording(undefined);
    if (this.ended) return;
    this.broken ||= !this.isHangUp(error);
    this.onePiece = false;
    this.stopWaiting();
  }

  /** Whether this error only reports that a body has lost its caller. */
  isHangUp(error: unknown): boolean {
    // A piped response of Node's, and `sendFile`, have their own words for a premature close.
    const cutPipe = this.piped && /^(Request )?aborted$/.test(Object(error).message);
    return this.begun && this.callerLeft && (!error || isPrematureClose(error) || cutPipe);
  }

  /** Sends what was held. If the body is not whole yet, `storeLate` learns what becomes of it. */
  release(storeLate?: StoreLate): void {
    const { res, head, body, ended } = this;
    if (!this.holding) return;
    this.storeLate = storeLate;
    const mayBecomeWhole = body && !ended && !this.broken && this.afterRelease.length === 0;
    if (mayBecomeWhole) this.checkRecording();
    else this.endRecording(this.broken ? undefined : this.wholeBody);
    this.stopHolding(() => {
      if (!head || !body) return;
      // An error handler may have changed the head since, which Node would have refused.
      res.statusCode = head.status;
      const headers = res.getHeaders();
      for (const name in headers) if (!(name in head.headers)) res.removeHeader(name);
      for (const [name, value] of Object.entries(head.headers)) {
        if (value !== undefined && value !== headers[name]) res.setHeader(name, value);
      }
      if (ended) this.real.end(body.bytes, this.onFinish);
      else if (body.length === 0) this.real.flushHeaders();
      else if (this.real.write(body.bytes) !== false && body.tooLarge) res.emit('drain');
    });
  }

  /** Drops what was held, so that something else can be sent. */
  discard(): void {
    this.body = undefined;
    this.release();
  }

  /** Calls `send` in place of whatever has been or will be written. */
  replace(send: () => void): void {
    this.stopHolding(send);
    this.replaced = true;
  }

  private stopHolding(send: () => void): void {
    this.holding = false;
    this.cancelTimer?.();
    this.disguise.remove();
    send();
    if (this.looksOpen) {
      // Whatever started meanwhile now hears of the hang-up, and may end its body early.
      this.onePiece = false;
      this.res.emit('close');
    }
    for (const callback of this.afterRelease) callback();
  }

  private hungUp(): void {
    if (this.ended) return;
    this.left = true;
    if (!this.holding) this.checkRecording();
    else if (this.head || this.piped) this.flushHeaders();
    else {
      // Streams refuse to start on a closed response, so it looks open until its release, which emits `close` again.
      // The present listeners must not hear that twice.
      this.res.removeAllListeners('close');
      this.disguise.lookOpen();
      this.looksOpen = true;
      if (this.begun) this.limitHold();
    }
  }

  private limitHold(): void {
    if (!this.holding) return;
    this.cancelTimer ??= afterHold(this.clock, this.res.getHeader('content-type'), () => this.stopWaiting());
  }

  private stopWaiting(): void {
    // With nothing written there is nothing to send, but the status still decides the ending.
    if (!this.head) this.body = undefined;
    this.head ??= { status: this.res.statusCode, headers: {} };
    this.settle();
  }

  private writeHead(args: unknown[]): unknown {
    const { res } = this;
    const status = Number(args[0]);
    // Node throws for a status that is not one.
    if (!(status >= 100 && status <= 999)) return this.real.writeHead(...args);
    if (this.head) return res;
    if (typeof args[1] === 'string') res.statusMessage = args[1];
    setHeaders(res, args.find((arg) => arg && typeof arg === 'object') ?? {});
    res.statusCode = status;
    this.head = { status, headers: res.getHeaders() };
    this.disguise.set('headersSent', true);
    this.onHead?.(status);
    this.begin();
    return res;
  }

  private flushHeaders(): void {
    // Through the response, as Node does it, so that later middleware can add its headers.
    if (!this.head) this.res.writeHead(this.res.statusCode);
    this.limitHold();
  }

  private write(args: unknown[]): boolean {
    if (this.ended || !this.body) return false;
    const bytes = bytesIn(args);
    this.flushHeaders();
    this.body.add(bytes);
    const { tooLarge } = this.body;
    if (tooLarge) this.settle();
    const callback = callbackIn(args);
    if (callback && tooLarge) this.afterRelease.push(callback);
    else if (callback) process.nextTick(callback);
    return !tooLarge;
  }

  private end(args: unknown[]): unknown {
    const { res } = this;
    if (this.ended) return res;
    const bytes = bytesIn(args);
    if (!this.head) res.writeHead(res.statusCode);
    this.body?.add(bytes);
    this.onFinish = callbackIn(args);
    this.noteEnd();
    this.disguise.set('writableEnded', true);
    this.settle();
    return res;
  }

  private destroy(args: unknown[]): unknown {
    // When `pipeline` sends a generator, this is the first sign that there was a body.
    this.begun ||= isPrematureClose(args[0]);
    this.fail(args[0]);
    this.afterRelease.push(() => this.real.destroy(...args));
    return this.res;
  }

  private noteEnd(): void {
    this.left = this.callerLeft;
    this.ended = true;
  }

  /** Passes a call on after the release, and goes on recording a body that may still become whole. */
  private pass(method: Method, args: unknown[]): unknown {
    const real = (): unknown => this.real[method](...args);
    if (method === 'destroy') this.endRecording(undefined);
    if (method !== 'write' && method !== 'end') return real();
    if (this.storeLate) {
      this.body?.add(bytesIn(args));
      if (method === 'end') this.noteEnd();
      if (this.wholeBody) this.queued = [];
      void this.checkRecording()?.then(() => this.sendQueued());
    }
    if (!this.replaced && !this.queued) return real();
    this.queued?.push(real);
    return method === 'write' || this.res;
  }

  private sendQueued(): void {
    const { queued = [] } = this;
    this.queued = undefined;
    for (const send of queued) send();
  }

  /** Stops recording once the body is whole, or can no longer become so. */
  private checkRecording(): Promise<void> | undefined {
    const onlyLengthTells = this.callerLeft && this.onePiece === false;
    const hopeless = this.ended || this.body?.tooLarge || (onlyLengthTells && !this.head?.headers['content-length']);
    const whole = this.wholeBody;
    return whole || hopeless ? this.endRecording(whole) : undefined;
  }

  private endRecording(bytes: Buffer | undefined): Promise<void> | undefined {
    const { storeLate } = this;
    this.storeLate = this.body = undefined;
    return storeLate?.(bytes);
  }
}
