// Hands JSON to `JSON.parse` a piece at a time. Parsed whole, 5 MB of `[{},{},…]` takes over 100 MB.

import { compareText } from './bytes.js';
import { exactParser } from './exact-json.js';

/** Takes a JSON text's content in order: the brackets of large containers, and parsed names and values. */
export interface JsonSink {
  write(bracket: string): void;
  visit(value: unknown): void;
}

const PIECE_LENGTH = 262_144;
const DISCARD: JsonSink = { write() {}, visit() {} };

function check(isValid: boolean): void {
  if (!isValid) throw new SyntaxError('The text is not JSON, or is nested too deep.');
}

function closingQuote(json: string, openingQuote: number): number {
  for (let quote = openingQuote; ; ) {
    quote = json.indexOf('"', quote + 1);
    check(quote > 0);
    let backslashes = 0;
    while (json[quote - backslashes - 1] === '\\') backslashes++;
    if (backslashes % 2 === 0) return quote;
  }
}

/** Members arrive sorted by name, and the last of a name wins. Throws, perhaps midway, unless the text is JSON. */
export function readJson(json: string, maxDepth: number, sink: JsonSink): void {
  const parse = exactParser();
  /** Where each large container closes. Without this, its text would be scanned again at every level above it. */
  const closings = new Map<number, number>();

  /** The comma, colon or closing bracket after the value at `start`, or else the end of the text. */
  function endOf(start: number): number {
    const openings: number[] = [];
    for (let at = start; at < json.length; at++) {
      const character = json[at];
      if (character === '"') at = closingQuote(json, at);
      else if (character === '[' || character === '{') {
        const closing = openings.length === 0 && closings.get(at);
        if (closing) at = closing;
        else check(openings.push(at) <= maxDepth);
      } else if (character === ']' || character === '}') {
        const opening = openings.pop();
        if (opening === undefined) return at;
        if (at - opening > PIECE_LENGTH) closings.set(opening, at);
      } else if (openings.length === 0 && (character === ',' || character === ':')) return at;
    }
    check(openings.length === 0);
    return json.length;
  }

  function skipSpace(start: number): number {
    let at = start;
    while (json[at] === ' ' || json[at] === '\n' || json[at] === '\r' || json[at] === '\t') at++;
    return at;
  }

  function readValue(start: number, end: number, to: JsonSink): void {
    const opening = skipSpace(start);
    const closing = closings.get(opening);
    if (closing === undefined) {
      to.visit(parse(json.slice(opening, end)));
      return;
    }
    const isArray = json[opening] === '[';
    check(json[closing] === (isArray ? ']' : '}') && skipSpace(closing + 1) === end);
    to.write(isArray ? '[' : '{');
    if (skipSpace(opening + 1) < closing) (isArray ? readElements : readMembers)(opening + 1, closing, to);
    to.write(isArray ? ']' : '}');
  }

  function readElements(first: number, closing: number, to: JsonSink): void {
    let unread = first;
    const readUpTo = (end: number): void => {
      const elements = parse(`[${json.slice(unread, end)}]`) as unknown[];
      // A gap between two commas would pass for an empty array.
      check(elements.length > 0);
      for (const element of elements) to.visit(element);
      unread = end + 1;
    };
    for (let start = first, end = 0; end < closing; start = end + 1) {
      end = endOf(start);
      check(json[end] === ',' || end === closing);
      if (end - start > PIECE_LENGTH) {
        if (unread < start) readUpTo(start - 1);
        readValue(start, end, to);
        unread = end + 1;
      } else if (end - unread > PIECE_LENGTH || end === closing) readUpTo(end);
    }
  }

  function readMembers(first: number, closing: number, to: JsonSink): void {
    // Two lists take a third of the memory of an object for each member.
    const names: string[] = [];
    const valueStarts: number[] = [];
    for (let start = first, end = 0; end < closing; start = end + 1) {
      const colon = endOf(start);
      end = endOf(colon + 1);
      check(json[skipSpace(start)] === '"' && json[colon] === ':' && (json[end] === ',' || end === closing));
      names.push(JSON.parse(json.slice(start, colon)));
      valueStarts.push(colon + 1);
    }
    const nameOf = (member: number): string => names[member] as string;
    const members = names.map((_, member) => member);
    members.sort((a, b) => compareText(nameOf(a), nameOf(b)));
    members.forEach((member, place) => {
      // A value that a later one replaces counts for nothing, but must still be valid.
      const target = nameOf(member) === nameOf(members[place + 1] ?? names.length) ? DISCARD : to;
      const start = valueStarts[member] as number;
      target.visit(nameOf(member));
      readValue(start, endOf(start), target);
    });
  }

  // A shorter text can be neither too deep nor large.
  if (json.length > 2 * maxDepth) check(endOf(0) === json.length);
  readValue(0, json.length, sink);
}
