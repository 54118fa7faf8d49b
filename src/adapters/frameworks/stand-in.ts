// Replays and refusals, in the form in which a framework can send them.
import type { ServerResponse } from 'node:http';
import { Unstorable } from '../../core/adapter.js';
import { type Refusal, resultUnavailable } from '../../errors.js';
import { acceptsEncoding, decoded } from '../../http/encodings.js';
import { problemResponse } from '../../http/problems.js';
import { markReplayed, REPLAYED, unlessThrown } from '../../http/replays.js';
import type { HttpRequest } from '../../http/request.js';
import { bodyBytes, type HttpResponse, withTextBody } from '../../http/response.js';
import { describesBody, type HeaderRecord, headerRecord, NOTES, removeBodyHeaders } from './route-response.js';

/** What the caller gets in place of the route's own response. */
export class StandIn {
  readonly status: number;
  readonly headers: HeaderRecord;
  body: Buffer<ArrayBuffer>;
  /** It has been through all of the app's middleware already. */
  readonly leftApp: boolean;
  /** The names of the variables that the route set. */
  readonly variables: string[];

  /** Besides our own records, this takes what a Lambda handler, an operator or a verdict may have supplied. */
  constructor(given: HttpResponse) {
    const response = withTextBody(given);
    this.status = Number(response.statusCode);
    this.headers = headerRecord(Object.entries({ ...response.headers, ...response.multiValueHeaders }));
    this.body = bodyBytes(response);
    this.leftApp = NOTES.leftApp in this.headers;
    this.variables = this.headers[NOTES.variables]?.split(',').map(decodeURIComponent) ?? [];
    for (const note of Object.values(NOTES)) delete this.headers[note];
  }

  get isReplay(): boolean {
    return REPLAYED.toLowerCase() in this.headers;
  }

  /** Whether middleware that made this status of a replay has turned the caller away. */
  isOverruledBy(status: number): boolean {
    return status !== this.status && status >= 400 && status < 500;
  }

  /** Replaces the status and headers of a response of Node's. `keeps` picks headers that are to stay as they are. */
  setHead(res: ServerResponse, keeps = (_name: string, _value: string) => false): void {
    res.statusCode = this.status;
    removeBodyHeaders(res);
    for (const [name, value] of Object.entries(this.headers)) {
      if (describesBody(name) || !keeps(name, value)) res.setHeader(name, value);
    }
    if (this.status !== 204 && !res.hasHeader('transfer-encoding')) res.setHeader('content-length', this.body.length);
  }

  /** As the route would have given it to middleware that may go on to compress it. */
  get plain(): Pick<StandIn, 'status' | 'headers' | 'body'> {
    const { 'content-encoding': encoding, ...headers } = this.headers;
    return { status: this.status, headers, body: decoded(this.body, encoding) ?? this.body };
  }
}

export const refusalOf = (refusal: Refusal): StandIn => new StandIn(problemResponse(refusal));

const unavailable = (problem: string): StandIn => refusalOf(resultUnavailable(`response ${problem}`));

/** Earlier middleware may have removed fields according to this variable, and would now leave them in. */
export const lacksVariable = (name: string): Refusal =>
  resultUnavailable(`response depends on the variable ${JSON.stringify(name)}, which only the route sets`, {
    explanation: 'Move the code that reads it inside the protected route.',
  });

/** Throws if the first call ended with a throw that no framework rendered. */
export function replayOf(stored: unknown, request: HttpRequest): StandIn {
  if (stored instanceof Unstorable) return unavailable('could not be stored');
  const replay = new StandIn(markReplayed(unlessThrown(stored)));
  const { status, headers } = replay;
  if (!(Number.isInteger(status) && status >= 200 && status <= 599)) return unavailable('has no valid status');

  // The route's own CORS headers were an answer to the first request's origin.
  const allowed = headers['access-control-allow-origin'];
  if (allowed !== '*' && allowed !== undefined && allowed !== request.header('origin')[0]) {
    for (const name in headers) if (name.startsWith('access-control-')) delete headers[name];
  }

  const encoding = headers['content-encoding'];
  const accepted = request.header('accept-encoding');
  const negotiated = accepted.length > 0 || /accept-encoding/i.test(headers.vary ?? '');
  if (encoding && negotiated && !acceptsEncoding(accepted.join(), encoding)) {
    const body = decoded(replay.body, encoding);
    if (!body) return unavailable('is in an encoding that this request does not accept');
    replay.body = body;
    delete headers['content-encoding'];
  }
  return replay;
}
