let decoder: InstanceType<typeof TextDecoder> | undefined;

/** Throws unless the bytes are UTF-8. */
export function utf8(bytes: Uint8Array): string {
  decoder ??= new TextDecoder('utf-8', { fatal: true });
  return decoder.decode(bytes);
}

/** A view, and no copy. */
export const asBuffer = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);

export const base64 = (bytes: Uint8Array): string => asBuffer(bytes).toString('base64');

/** By UTF-16 unit, as stored hashes must not depend on a locale. */
export const compareText = (a: string, b: string): number => (a < b ? -1 : Number(a > b));

/** As JSON may spell it. */
export const escapeUnit = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
