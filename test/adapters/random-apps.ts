// A range of seeds of the adapters' property test.
import { expect, test } from 'vitest';
import { FRAMEWORKS, MOMENTS } from '../../dev/adapters/scenario.js';
import { describe, search } from '../../dev/adapters/search.js';

export function checkRandomApps(seed, runs) {
  test(`${runs} random apps answer as they do without oncekey, and run their work once`, async () => {
    const seen = new Set();
    for await (const checked of search({ seed, runs })) {
      if (checked.violation) expect.fail(describe(checked));
      for (const situation of checked.situations) seen.add(situation);
    }
    const refusals = ['in-progress', 'outcome-unknown', 'result-unavailable'];
    expect([...seen]).toEqual(
      expect.arrayContaining([
        ...FRAMEWORKS.map((name) => `framework: ${name}`),
        ...MOMENTS.flatMap((moment) => [`cue: hang-up at ${moment}`, `cue: duplicate at ${moment}`]),
        ...['a replay', ...refusals].map((answer) => `answer: a duplicate gets ${answer}`),
        'cue: time-out at claim',
        'cue: time-out at work',
        'protocol: HTTP/2',
      ]),
    );
  }, 300_000);
}
