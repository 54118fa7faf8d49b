// Content encodings, for a retry that does not accept the one in which the first answer went.

import { unlessItThrows } from '../errors.js';
import type { Bytes } from './response.js';

const MAX_DECODED_BYTES = 32 * 1024 * 1024;

/** The names of zlib's functions for each coding. */
const CODINGS: Record<string, [encode: string, decode: string]> = {
  gzip: ['gzipSync', 'gunzipSync'],
  'x-gzip': ['gzipSync', 'gunzipSync'],
  deflate: ['deflateSync', 'inflateSync'],
  br: ['brotliCompressSync', 'brotliDecompressSync'],
  zstd: ['zstdCompressSync', 'zstdDecompressSync'],
};

const listOf = (header: string): string[] => header.toLowerCase().replace(/\s/g, '').split(',');
const codingsOf = (encoding: string): string[] => listOf(encoding).filter((name) => name !== 'identity');

/** `accepted` is the request's `Accept-Encoding`. */
export function acceptsEncoding(accepted: string, encoding: string): boolean {
  const offers = listOf(accepted).map((offer) => offer.split(';q='));
  return codingsOf(encoding).every((name) => {
    const offer = offers.find(([offered]) => offered === name) ?? offers.find(([offered]) => offered === '*');
    return offer !== undefined && Number(offer[1] ?? 1) > 0;
  });
}

function throughZlib(body: Bytes, functions: (string | undefined)[]): Bytes | undefined {
  const zlib = process.getBuiltinModule('node:zlib');
  const options = { maxOutputLength: MAX_DECODED_BYTES };
  return unlessItThrows(() =>
    functions.reduce((bytes: Bytes, name = '') => Reflect.get(zlib, name)(bytes, options), body),
  );
}

/** Gives `undefined` if the encoding is unknown, or the body is damaged or expands too far. */
export function decoded(body: Bytes, encoding = 'identity'): Bytes | undefined {
  const decoders = codingsOf(encoding).map((name) => CODINGS[name]?.[1]);
  return throughZlib(body, decoders.reverse());
}

/** Gives `undefined` if this version of Node lacks the encoding. */
export function encoded(body: Bytes, encoding: string): Bytes | undefined {
  const encoders = codingsOf(encoding).map((name) => CODINGS[name]?.[0]);
  return throughZlib(body, encoders);
}
