// What kind of object a value is, and whether its enumerable members are all that it holds. If they are not, two objects
// that differ would look alike.
/** The name of a built-in type, such as `Date`. Unlike `instanceof`, it also holds for values from another realm. */
export function tagOf(value: unknown): string {
  return typeof value === 'object' ? Object.prototype.toString.call(value).slice(8, -1) : '';
}

/** Looking for an array's named members lists every index as a string, which a long array cannot afford. */
const MAX_ARRAY_LENGTH_CHECKED = 1000;

/** A WeakMap entry for the instance, written by hand, or by tsc, esbuild or Babel in place of a private field. */
const WEAK_FIELD = /\.set\(this\s*,|__privateGet|PrivateFieldInit/;

const isData = (value: unknown): boolean => value !== undefined && typeof value !== 'function';
const sourceOf = (code: unknown): string => Function.prototype.toString.call(code);

/** No reflection shows private fields, but a class's source does. Private methods and statics are not an instance's state. */
function hasPrivateFields(source: string): boolean {
  const namesAt = (pattern: RegExp): string[] => source.match(pattern) ?? [];
  const stateless = namesAt(/(?<=\bstatic\s*)#[\p{IDC}$]+|(?<!\.)#[\p{IDC}$]+(?=\s*\()/gu);
  return namesAt(/(?<=\.)#[\p{IDC}$]+/gu).some((name) => !stateless.includes(name)) || WEAK_FIELD.test(source);
}

function addsState(prototype: object): boolean {
  const maker: unknown = Object.getOwnPropertyDescriptor(prototype, 'constructor')?.value;
  const source = typeof maker === 'function' ? sourceOf(maker) : '';
  // Callers tell built-in types by their tags.
  if (/\{\s*\[native code\]\s*\}$/.test(source)) return false;
  if (hasPrivateFields(source)) return true;
  // Data on a class's prototype is the same for every instance, unlike that of `Object.create(defaults)`.
  const holdsData = (name: PropertyKey): boolean => isData(Object.getOwnPropertyDescriptor(prototype, name)?.value);
  return source === '' && Reflect.ownKeys(prototype).some(holdsData);
}

const verdicts = new WeakMap<object, boolean>();

/** True where the object's class, or anything else that it inherits from, keeps state for it. */
export function inheritsState(value: object): boolean {
  const prototype: object | null = Object.getPrototypeOf(value);
  if (prototype === null || prototype === Object.prototype || prototype === Array.prototype) return false;
  if (!verdicts.has(prototype)) verdicts.set(prototype, addsState(prototype) || inheritsState(prototype));
  return verdicts.get(prototype) === true;
}

/** False for an object literal, from this realm or another. */
export function isInstance(value: object): boolean {
  const prototype: object | null = Object.getPrototypeOf(value);
  return prototype !== null && Object.getPrototypeOf(prototype) !== null;
}

const hasDataAt = (value: object, names: readonly PropertyKey[]): boolean =>
  names.some((name) => isData(Reflect.get(value, name)));

/** For an object that is read through `names`, its enumerable members. */
export function hidesItsState(value: object, names: readonly string[] = Object.keys(value)): boolean {
  // An instance that shows nothing must keep everything out of sight.
  if (inheritsState(value) || (names.length === 0 && isInstance(value))) return true;
  // Names and symbols are listed apart, as `Reflect.ownKeys` takes several times as long.
  const allNames = Object.getOwnPropertyNames(value);
  const isUnlisted = (name: string): boolean => !Object.prototype.propertyIsEnumerable.call(value, name);
  if (allNames.length > names.length && hasDataAt(value, allNames.filter(isUnlisted))) return true;
  return hasDataAt(value, Object.getOwnPropertySymbols(value));
}

/** For an array, Map or Set, which is read through its elements. */
export function holdsMoreThanElements(value: object): boolean {
  if (inheritsState(value) || hasDataAt(value, Object.getOwnPropertySymbols(value))) return true;
  if (Array.isArray(value) && value.length > MAX_ARRAY_LENGTH_CHECKED) return false;
  // An array lists its indexes, then `length`, then anything else.
  const names = Object.getOwnPropertyNames(value);
  return hasDataAt(value, Array.isArray(value) ? names.slice(names.lastIndexOf('length') + 1) : names);
}
