// Reads a request of Node's, whose body a parser has taken.
import { createHash } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { IdempotencyError } from '../../errors.js';
import type { HttpPolicy } from '../../http/options.js';
import { headerValues } from '../../http/request.js';
import { type Body, type RouteRequest, unreadableBody, withBody } from './route-request.js';
import { type Bridged, serviceCalled } from './service.js';

/** A file as multer leaves it. */
interface Upload {
  readonly fieldname?: string;
  readonly originalname?: string;
  readonly mimetype?: string;
  readonly buffer?: Uint8Array;
  readonly path?: string;
}

/** What Express's and Fastify's requests have in common, with what their parsers add. */
interface ParsedRequest {
  readonly method: string;
  readonly originalUrl: string;
  /** It follows `X-Forwarded-Host` if the app trusts its proxy. */
  readonly hostname?: string;
  readonly headers: IncomingHttpHeaders;
  readonly body?: unknown;
  readonly rawBody?: unknown;
  readonly file?: unknown;
  readonly files?: unknown;
}

async function uploadContent({ fieldname, originalname, mimetype, buffer, path }: Upload): Promise<unknown> {
  if (!buffer && !path) {
    throw unreadableBody(
      'has a file that is neither in memory nor on disk',
      "Use multer's memory or disk storage, or have `onFile` call `toBuffer()`",
    );
  }
  const hash = createHash('sha256');
  const pieces = buffer ? [buffer] : process.getBuiltinModule('node:fs').createReadStream(path as string);
  for await (const piece of pieces) hash.update(piece);
  return [fieldname, originalname, mimetype, hash.digest('hex')];
}

/** A part as @fastify/multipart attaches it to the body, which it points back to. */
interface Part {
  readonly fields: Record<string, Part | Part[]>;
  readonly fieldname: string;
  readonly value?: unknown;
  readonly filename?: string;
  readonly mimetype?: string;
  readonly file?: { readonly bytesRead: number };
  toBuffer(): Promise<Buffer>;
}

async function uploadOf(part: Part): Promise<Upload> {
  const bytes = await part.toBuffer();
  // An `onFile` handler may have taken the bytes elsewhere, and all such files would look alike.
  const buffer = bytes.length === part.file?.bytesRead ? bytes : undefined;
  return { fieldname: part.fieldname, originalname: part.filename, mimetype: part.mimetype, buffer };
}

/** Gives Fastify's parts in the form that multer gives them. */
async function fromParts(parts: Part[]): Promise<[fields: object, uploads: Upload[]]> {
  const texts = new Map<string, unknown[]>();
  for (const { fieldname, file, value } of parts) {
    if (!file) texts.set(fieldname, [...(texts.get(fieldname) ?? []), value]);
  }
  const fields = Object.fromEntries([...texts].map(([name, all]) => [name, all.length > 1 ? all : all[0]]));
  return [fields, await Promise.all(parts.filter(({ file }) => file).map(uploadOf))];
}

async function parsedBody({ body, file, files, headers }: ParsedRequest): Promise<unknown> {
  const isMultipart = /^multipart/i.test(headers['content-type'] ?? '');
  const parts = (isMultipart ? Object.values(Object(body)).flat() : []) as Part[];
  // In Fastify, `file` and `files` are methods.
  const multers = [file, ...Object.values(files ?? {}).flat()].filter((each) => each && typeof each === 'object');
  const [fields, uploads] = parts[0]?.fields === body && body ? await fromParts(parts) : [body, multers as Upload[]];
  uploads.sort((a, b) => String(a.fieldname).localeCompare(String(b.fieldname), 'en'));
  return uploads.length > 0 ? [fields, await Promise.all(uploads.map(uploadContent))] : fields;
}

interface Parsing {
  /** False if no parser took the body, whatever `request.body` holds. */
  readonly parsed: boolean;
  /** The route has a parser, which left this body alone because of its content type. */
  readonly skipped?: boolean;
  readonly remedy: string;
}

async function readBody(request: ParsedRequest, { parsed, skipped, remedy }: Parsing): Promise<Body> {
  const { headers, body } = request;
  // A bridge leaves the bytes in `body` until a parser replaces them.
  for (const content of [request.rawBody, body]) {
    if (content instanceof Uint8Array) return { bytes: content };
    if (typeof content === 'string') return { bytes: Buffer.from(content) };
  }
  const length = headers['content-length'];
  if (Number(length) === 0) return { bytes: Buffer.alloc(0) };
  if (parsed && body !== undefined && typeof Object(body).pipe !== 'function')
    return { parsed: await parsedBody(request) };
  // Over HTTP/2 a body needs neither header.
  const mayHaveBody = length ?? headers['transfer-encoding'] ?? (headers[':method'] && headers['content-type']);
  if (!mayHaveBody) return { bytes: Buffer.alloc(0) };
  if (!skipped) throw unreadableBody('was not parsed', remedy);
  throw new IdempotencyError(
    'request-invalid',
    'This endpoint does not read a body with this Content-Type. Send the type that it takes, such as application/json.',
    { explanation: `If it should: ${remedy}.` },
  );
}

export function nodeRequest(
  policy: HttpPolicy,
  request: ParsedRequest,
  bridged: Bridged,
  { route, ...parsing }: Parsing & { route?: string },
): Promise<RouteRequest> {
  const [, path = '', query = ''] = /^(?:https?:\/\/[^/?]*)?([^?]*)\??(.*)$/is.exec(request.originalUrl) ?? [];
  const head = {
    ...serviceCalled(request.hostname ?? '', String(request.headers.host ?? request.headers[':authority']), bridged),
    context: bridged.context,
    method: request.method.toUpperCase(),
    path,
    route: route?.includes('*') ? undefined : route,
    query: () => query,
    header: (name: string) => headerValues(name, request.headers),
  };
  return withBody(policy, head, () => readBody(request, parsing));
}
