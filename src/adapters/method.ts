import { type Adapter, plainAnswers } from '../core/adapter.js';
import { leftOut } from '../core/check-options.js';
import { execute } from '../core/execute.js';
import type { CoreOptions, ReviveOptions, Scope } from '../core/options.js';
import { type Policy, toFunctionPolicy } from '../core/policy.js';
import { fingerprintOf } from '../encoding/fingerprint.js';
import type { Key } from '../encoding/identity.js';
import { misconfigured } from '../errors.js';
import { isContext, lambdaInvocation } from './lambda/invocation.js';
import { keyHint } from './lambda/sources.js';

// biome-ignore lint/suspicious/noExplicitAny: a decorator's options cannot take their types from the method
type Any = any;
type AsyncMethod = (...args: Any[]) => Promise<unknown>;

/** `key`, `scope` and `fingerprint` get the method's arguments and its `this`. `onUnknown` gets them as `input`. */
export interface MethodOptions<Args extends unknown[] = Any[], Result = Any>
  extends Omit<CoreOptions<Args, Result, never>, 'key' | 'scope' | 'fingerprint' | 'keepInput'>,
    ReviveOptions<Result> {
  /** Names the work, so that one key can serve different work. Required. */
  readonly operation: string;
  /** Reads the key from the arguments. Required. */
  readonly key: (this: Any, ...args: Args) => Key;
  /** Whose keys these are. Default: one shared scope. */
  readonly scope?: string | ((this: Any, ...args: Args) => Scope | Promise<Scope>);
  /** What must match for a call to be a retry, or `false` for nothing. Default: all arguments but a Lambda context. */
  readonly fingerprint?: ((this: Any, ...args: Args) => unknown) | false;
}

export interface IdempotentMethodDecorator {
  <Method extends AsyncMethod>(method: Method, context: ClassMethodDecoratorContext): Method;
  <Method extends AsyncMethod>(
    target: object,
    name: string | symbol,
    descriptor: TypedPropertyDescriptor<Method>,
  ): void;
}

/** A context differs on every call, and an optional argument means the same whether left out or `undefined`. */
function compared(args: unknown[]): unknown[] {
  const data = args.map((arg) => (isContext(arg) ? undefined : arg));
  return data.slice(0, data.findLastIndex((arg) => arg !== undefined) + 1);
}

function protect(shared: Policy, method: AsyncMethod): AsyncMethod {
  const adapter: Adapter<unknown[], unknown> = {
    ...plainAnswers,
    identify: (args) => ({ keyHint, fingerprint: () => fingerprintOf(compared(args)) }),
  };
  // The core calls these options with one input, which is the array of arguments. Each array knows its `this`.
  const receivers = new WeakMap<unknown[], unknown>();
  const spread = <Option>(option: Option): Option =>
    typeof option === 'function' ? (((args: unknown[]) => option.apply(receivers.get(args), args)) as Option) : option;
  const policy = {
    ...shared,
    key: spread(shared.key),
    scope: spread(shared.scope),
    fingerprint: spread(shared.fingerprint),
  };

  function protectedMethod(this: unknown, ...args: unknown[]): Promise<unknown> {
    receivers.set(args, this);
    return execute(policy, adapter, args, lambdaInvocation(args.find(isContext)), () => method.apply(this, args));
  }
  // reflect-metadata looks along prototypes, so what other decorators have noted on the method is still found.
  Object.setPrototypeOf(protectedMethod, method);
  return Object.defineProperty(protectedMethod, 'name', { value: method.name });
}

/** Makes an async method run at most once for each key. It works as a standard and as a legacy decorator. */
export function idempotentMethod<Args extends unknown[] = Any[], Result = Any>(
  options: MethodOptions<Args, Result>,
): IdempotentMethodDecorator {
  const policy = toFunctionPolicy('idempotentMethod', options, {
    keepInput: leftOut('a sweep has no instance to call. Wrap the bound method with idempotent()'),
  });
  return ((method: AsyncMethod, context?: { kind?: string }, descriptor?: PropertyDescriptor) => {
    if (context?.kind === 'method') return protect(policy, method);
    if (typeof descriptor?.value !== 'function') {
      throw misconfigured('@idempotentMethod goes on a method. For a function in a field, use idempotent().');
    }
    descriptor.value = protect(policy, descriptor.value);
    return descriptor;
  }) as IdempotentMethodDecorator;
}
