// Which records a call is about.
import ms, { type StringValue } from 'ms';
import { aString, type Rule } from '../core/check-options.js';
import { causeOf, STATES, type State, type StoredRecord } from '../core/record/record.js';
import { misconfigured } from '../errors.js';
import { hasNames, mayBeCut } from './names.js';
import { listedState } from './view.js';

/** A `Date`, milliseconds since the epoch, ISO text, or a time ago such as `'90m'`. */
export type Moment = Date | number | string;

/** A record must match every member that is given. */
export interface Filter {
  readonly state?: State;
  readonly operation?: string;
  /** An HTTP method and route, such as `'POST /charges'`. */
  readonly route?: string;
  readonly scope?: string;
  readonly tenant?: string;
  /** Only the steps of this name, and not their orders. */
  readonly step?: string;
  /** Why the record is unknown, in any letter case. */
  readonly cause?: string | number;
  /** The record last changed at or after this moment. */
  readonly since?: Moment;
  /** The record last changed at or before this moment. */
  readonly until?: Moment;
}

const ISO = /^\d{4}-\d\d-\d\d(?:[t ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:z|[+-]\d\d:?\d\d)?)?$/;

const folded = (value: unknown): string => String(value).trim().toLowerCase();

/** Gives NaN for anything else, since `Date.parse` would find a date in almost any text. */
function toMs(moment: unknown, nowMs: number): number {
  if (moment instanceof Date || typeof moment === 'number') return Number(moment);
  const text = folded(moment).replace(/ ago$/, '');
  if (/^\d{13}$/.test(text)) return Number(text);
  if (ISO.test(text)) return Date.parse(text.toUpperCase());
  // `ms` would take a bare number for milliseconds, and a negative one for the future.
  return /^\d.*[a-z]$/.test(text) ? nowMs - ms(text as StringValue) : Number.NaN;
}

const aMoment: Rule = [
  (value) => Number.isFinite(toMs(value, 0)),
  'a time such as 2027-01-31T09:30:00Z, milliseconds since the epoch, or a time ago such as 90m, 2h or 1d',
];

export const FILTER_RULES: Record<keyof Filter, Rule> = {
  state: [(value) => STATES.includes(folded(value) as State), `one of: ${STATES.join(', ')}`],
  operation: aString,
  route: aString,
  scope: aString,
  tenant: aString,
  step: [(value) => typeof value === 'string' && !mayBeCut(value), "a step's name of under 255 characters"],
  cause: [(value) => typeof value === 'string' || typeof value === 'number', "text such as 'crash', or a status"],
  since: aMoment,
  until: aMoment,
};

export interface Matcher {
  /** Only unknown records can match, so the store's index will do. */
  readonly unsettled: boolean;
  /** Nothing is known about an unreadable record, except that it holds its key. */
  readonly takesUnreadable: boolean;
  matches(record: StoredRecord, nowMs: number): boolean;
}

export function matcherFor(filter: Filter, startMs: number): Matcher {
  const { operation, scope, tenant, step, since, until } = filter;
  // Seconds, or a length of time, would be read as a day in 1970, and `since` would then let every record through.
  if ([since, until].some((moment) => typeof moment === 'number' && moment > 0 && moment < startMs / 100)) {
    throw misconfigured("A number in `since` or `until` is milliseconds since the epoch. Write a time ago as '90m'.");
  }
  const cause = filter.cause === undefined ? undefined : folded(filter.cause);
  const route = filter.route?.trim().replace(/^(\w+)\s+/, (_, method: string) => `${method.toUpperCase()} `);
  const state = filter.state === undefined ? undefined : folded(filter.state);
  const sinceMs = since === undefined ? Number.NEGATIVE_INFINITY : toMs(since, startMs);
  const untilMs = until === undefined ? Number.POSITIVE_INFINITY : toMs(until, startMs);
  return {
    unsettled: state === 'unknown' || cause !== undefined,
    takesUnreadable:
      (state ?? 'unknown') === 'unknown' &&
      (cause ?? 'unreadable') === 'unreadable' &&
      (operation ?? route ?? scope ?? tenant ?? step ?? since ?? until) === undefined,
    matches(record, nowMs) {
      const actual = listedState(record, nowMs);
      if (state !== undefined && actual !== state) return false;
      if (cause !== undefined && (actual !== 'unknown' || folded(causeOf(record)) !== cause)) return false;
      if ((route ?? record.route) !== record.route || (step ?? record.step) !== record.step) return false;
      if (record.updatedAtMs < sinceMs || record.updatedAtMs > untilMs) return false;
      return hasNames(record, { operation, scope, tenant }) === 'yes';
    },
  };
}
