// All output goes through here, so that stored text can never act on the terminal.
import { createInterface } from 'node:readline';
import { escapeUnit } from '../encoding/bytes.js';
import { Failure } from './failure.js';

/** Controls (C0 and C1), invisible marks such as the bidi ones, and line separators. */
const UNSAFE = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu;

/** The escapes are JSON's, so a line of JSON keeps its meaning. */
const escaped = (line: string): string => line.replace(UNSAFE, (found) => found.split('').map(escapeUnit).join(''));

// A failed write is handled where it was made.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

const CLEAR_LINE = '\r\x1b[K';
const LOG_PROGRESS_MS = 10_000;
let progressAtMs = Date.now();
let progressShown = false;

/** Replaces the progress line on a terminal. A log gets a line now and then. */
export function progress(text: string): void {
  const { isTTY } = process.stderr;
  if (!isTTY && Date.now() - progressAtMs < LOG_PROGRESS_MS) return;
  process.stderr.write(isTTY ? `${CLEAR_LINE}${text}` : `${text}\n`);
  [progressAtMs, progressShown] = [Date.now(), isTTY];
}

function write(stream: NodeJS.WriteStream, lines: string[]): Promise<NodeJS.ErrnoException | null | undefined> {
  if (progressShown) process.stderr.write(CLEAR_LINE);
  progressShown = false;
  return new Promise((resolve) => stream.write(lines.map((line) => `${escaped(line)}\n`).join(''), resolve));
}

/** Waits for the reader, so that output never piles up. Gives false once it has gone, as after `| head`. */
export async function print(lines: string[]): Promise<boolean> {
  const error = await write(process.stdout, lines);
  if (error && error.code !== 'EPIPE') throw error;
  return !error;
}

/** For the person, on standard error. */
export async function tell(lines: string[]): Promise<void> {
  await write(process.stderr, lines);
}

/** Throws unless the person says yes, or has said so with --yes. The end of input is a no. */
export async function confirm(question: string, { yes }: { readonly yes?: boolean }): Promise<void> {
  if (yes) return;
  if (!process.stdin.isTTY || !process.stderr.isTTY || process.stdin.readableEnded) {
    throw new Failure('unconfirmed', 'Nothing was changed: there is no terminal to ask on. Add --yes.');
  }
  process.stderr.write(`${question} [y/N] `);
  for await (const answer of createInterface({ input: process.stdin })) {
    if (/^y(es)?$/i.test(answer.trim())) return;
    break;
  }
  throw new Failure('unconfirmed', 'Nothing was changed.');
}
