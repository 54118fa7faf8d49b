// Changes how a response of Node's looks for a while.
import type { ServerResponse } from 'node:http';

/** Over HTTP/2 a response has a stream of its own. */
type Response = ServerResponse & { stream?: { closed: boolean } };

export const hasHungUp = ({ destroyed, socket, stream }: Response): boolean =>
  Boolean(destroyed || stream?.closed || socket?.destroyed || socket?.writable === false);

export class Disguise {
  private readonly originals = new Map<string, PropertyDescriptor | undefined>();

  constructor(private readonly res: Response) {}

  set(name: string, value: unknown): void {
    if (!this.originals.has(name)) this.originals.set(name, Object.getOwnPropertyDescriptor(this.res, name));
    Object.defineProperty(this.res, name, { value, configurable: true, writable: true });
  }

  /** Node's streams, `sendFile` and Fastify each look somewhere else, and do not start on a closed response. */
  lookOpen(): void {
    const { socket, stream } = this.res;
    this.set('closed', false);
    this.set('destroyed', false);
    if (stream) this.set('stream', Object.create(stream, { closed: { value: false } }));
    else if (socket) this.set('socket', Object.create(socket, { writable: { value: true } }));
  }

  remove(): void {
    for (const [name, descriptor] of this.originals) {
      if (descriptor) Object.defineProperty(this.res, name, descriptor);
      else Reflect.deleteProperty(this.res, name);
    }
    this.originals.clear();
  }
}

/** Calls `onWrite` when the route itself writes, but not when a wrapper such as compression passes pieces down. */
export function watchOutermostWrite(res: ServerResponse, onWrite: () => void): void {
  let outermost: unknown;
  function set(write: ServerResponse['write']): void {
    outermost = function layer(this: unknown, ...args: unknown[]): unknown {
      if (layer === outermost) onWrite();
      return Reflect.apply(write, this, args);
    };
  }
  set(res.write);
  Object.defineProperty(res, 'write', { configurable: true, enumerable: true, get: () => outermost, set });
}
