// What the person says happened.
import { createReadStream } from 'node:fs';
import { hostname, userInfo } from 'node:os';
import { isSafeNumber, parse } from 'lossless-json';
import type { SettleOptions } from '../admin/resolve.js';
import { utf8 } from '../encoding/bytes.js';
import { unlessItThrows } from '../errors.js';
import type { Options } from './arguments.js';
import { Failure, usage } from './failure.js';
import { readAtMost } from './read.js';

function currentUser(): string {
  // A container may run under a number that has no account.
  return `${unlessItThrows(() => userInfo().username) ?? `uid ${process.getuid?.()}`}@${hostname()}`;
}

export function settleOptionsOf(options: Options): SettleOptions {
  return { settledBy: options.by ?? currentUser(), reason: options.reason, notHttp: options['not-http'] };
}

/** Gives `undefined` for --not-executed. */
export async function readCompletion(options: Options): Promise<{ kind: 'completed'; result: unknown } | undefined> {
  const file = options.completed;
  if ((file !== undefined) === Boolean(options['not-executed'])) {
    throw usage('Say what happened, with either --completed FILE or --not-executed.');
  }
  return file === undefined ? undefined : { kind: 'completed', result: await readResultFile(file) };
}

/** Lambda could not return a larger result to a retry. */
const MAX_RESULT_BYTES = 6 * 1024 * 1024;

/** Reads the JSON that `--completed` names. A value is either read exactly or refused. */
async function readResultFile(path: string): Promise<unknown> {
  const invalid = (problem: string): Failure =>
    new Failure('usage', `${path === '-' ? 'Standard input' : `The file ${path}`} ${problem}`);

  const source = path === '-' ? process.stdin : createReadStream(path);
  const bytes = await readAtMost(source, MAX_RESULT_BYTES).catch(({ code }) => {
    throw invalid(`cannot be read (${code}). Give a file's path, or - to pipe it in.`);
  });
  if (!bytes) throw invalid("is over Lambda's 6 MB. Store a smaller result, such as a reference.");

  const text = unlessItThrows(() => utf8(bytes));
  if (text === undefined) throw invalid('is not UTF-8. Save it as UTF-8, not as UTF-16 or ANSI.');
  if (text.trim() === '') throw invalid('is empty. Give the result as JSON, or null if the work returns nothing.');

  try {
    return parse(text, null, (digits) => {
      if (isSafeNumber(digits)) return Number(digits);
      throw invalid(`has the number ${digits.slice(0, 40)}, which could be rounded. Put it in a string.`);
    });
  } catch (error) {
    if (error instanceof Failure) throw error;
    if (error instanceof RangeError) throw invalid('is nested too deeply. Store a flatter result.');
    throw invalid(`is not valid JSON: ${(error as Error).message}.`);
  }
}
