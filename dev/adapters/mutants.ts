// Shows that the property test can fail: each mutant is the real source with one fix taken out.
import type { Patch } from '../patches.js';
import { type Framework, isOuter, type Scenario } from './scenario.js';

export interface Mutant {
  readonly patches: readonly Patch[];
  readonly framework: Framework;
  /** The apps in which the fault once showed. A failure in another app would prove less. */
  readonly where: (scenario: Scenario) => unknown;
  /** The problem that must be found. Any other, such as a crash of the patch, does not count. */
  readonly shows: RegExp;
}

const hangsUp = ({ cues }: Scenario): boolean => Object.values(cues).flat().includes('hang-up');
const HOST_FROM_URL: Patch = ['adapters/web.ts', 'return (headers.get(', 'return new URL(url).host || (headers.get('];

export const MUTANTS: Record<string, Mutant> = {
  'two apps answer for each other': {
    patches: [HOST_FROM_URL],
    framework: 'web',
    where: ({ changed }) => changed === 'host',
    shows: /^another request is not refused/,
  },
  "replicas refuse each other's retry": {
    patches: [HOST_FROM_URL],
    framework: 'web',
    where: () => true,
    shows: /^it is refused as key-reused/,
  },
  'a chunked response becomes invalid HTTP': {
    patches: [['adapters/frameworks/web-response.ts', " && !headers.has('transfer-encoding')", '']],
    framework: 'hono5',
    where: ({ route }) => route.body === 'proxied',
    shows: /Content-Length can't be present with Transfer-Encoding/,
  },
  'Hono replays a stream that was cut short': {
    patches: [['adapters/frameworks/web-response.ts', 'callerLeft: signal.aborted', 'callerLeft: false']],
    framework: 'hono5',
    where: (scenario) => scenario.route.body === 'written' && hangsUp(scenario),
    shows: /^its body is /,
  },
  "Express's replay shows a hidden field": {
    patches: [
      ['adapters/express/send-stand-in.ts', 'const changed =', 'const known = Object.keys(holder); const changed ='],
      [
        'adapters/express/send-stand-in.ts',
        'changed().flatMap(',
        'changed().filter((name) => !known.includes(name)).flatMap(',
      ],
    ],
    framework: 'express5',
    where: (scenario) => isOuter(scenario, 'filter') && scenario.route.variable === 'replaced',
    shows: /^its body is .*secret/,
  },
  'a change deep in a variable goes unnoticed': {
    patches: [['adapters/frameworks/variables.ts', '|| opened.has(value)', '|| value !== root || opened.has(value)']],
    framework: 'hono5',
    where: (scenario) => isOuter(scenario, 'filter') && scenario.route.variable === 'nested',
    shows: /^its body is .*secret/,
  },
  'Fastify replays a hang-up as an empty success': {
    patches: [
      ['adapters/frameworks/held-response.ts', '{ ended, callerLeft, onePiece }', '{ ended, callerLeft: false }'],
    ],
    framework: 'fastify',
    where: (scenario) => scenario.route.body === 'stream' && !scenario.route.heedsHangUp && hangsUp(scenario),
    shows: /^its body is "" /,
  },
  'Fastify refuses an upload': {
    patches: [['adapters/frameworks/node-request.ts', 'parts[0]?.fields === body && body', 'false']],
    framework: 'fastify',
    where: ({ upload }) => upload,
    shows: /^its status is 400 /,
  },
  'a throw that the app translates holds the key': {
    patches: [['adapters/frameworks/exchange.ts', 'const translated = ', 'const translated = false && ']],
    framework: 'express5',
    where: ({ route }) => route.throws === 'schema',
    shows: /^the key is held/,
  },
  "an outer interceptor's 403 frees the key in Nest": {
    patches: [['adapters/frameworks/exchange.ts', 'const refusedAfterWork = ', 'const refusedAfterWork = false && ']],
    framework: 'nest-express',
    where: ({ layers }) => layers.includes('veto'),
    shows: /^(it ran \d+ times|another request is not refused)/,
  },
  'a refusal during a slow body is cached': {
    patches: [
      [
        'stores/dynamodb/replay-cache.ts',
        '({ state, result }: StoredRecord)',
        '({ state, resultDueAtMs }: StoredRecord)',
      ],
      ['stores/dynamodb/replay-cache.ts', '(result?.length ?? 0) > 1', '!resultDueAtMs'],
    ],
    framework: 'web',
    where: ({ route, cues }) => route.body === 'stream' && cues.middle,
    shows: /^it is refused as result-unavailable/,
  },
  "the replay of Middy's commit keeps the first origin": {
    patches: [['adapters/middy/passage.ts', 'peekResult(own)?.result ?? own', 'carriesWrites(own) ? response : own']],
    framework: 'middy7',
    where: ({ route, layers }) => route.commits && layers.includes('cors'),
    shows: /^it allows the origin /,
  },
  "Middy's refusal loses its CORS header": {
    patches: [['adapters/middy/substitute.ts', '|| !isResponse(next))', '|| Object(next).statusCode !== statusCode)']],
    framework: 'middy7',
    where: ({ layers }) => layers.includes('catch-all'),
    shows: /lacks its CORS header/,
  },
  "Middy's replay is an error beside Powertools": {
    patches: [['adapters/middy/internal.ts', '(name.startsWith(POWERTOOLS) ? [] : [value])', '[value]']],
    framework: 'middy7',
    where: ({ layers }) => layers.includes('logger'),
    shows: /^it is an error to the hooks/,
  },
  "Middy's replay unmasks an error": {
    patches: [
      ['adapters/middy/passage.ts', 'this.toStored(attempt, left, thrown.ending.value)', 'thrown.ending.value'],
      ['adapters/middy/middleware.ts', 'if (raw && error) {', 'if (raw && error) { passages.set(request, passage);'],
    ],
    framework: 'middy7',
    where: ({ route, layers }) => route.throws === 'http' && layers.includes('mask'),
    shows: /^its status is 402 in place of 422/,
  },
  'the wrapper replays a bare value as a response': {
    patches: [['adapters/lambda/gateway.ts', 'isResponse(stored) ? markReplayed', 'true ? markReplayed']],
    framework: 'middy7',
    where: ({ route, otherMount }) => otherMount && route.body === 'value',
    shows: /^its body is .*secret/,
  },
  "a hang-up leaves the key of Express's sendFile running": {
    patches: [
      ['adapters/frameworks/held-response.ts', 'this.disguise.lookOpen();', ''],
      ['adapters/frameworks/held-response.ts', 'if (this.callerLeft) this.flushHeaders();', ''],
    ],
    framework: 'express5',
    where: (scenario) => scenario.route.body === 'file' && hangsUp(scenario),
    shows: /^never: the key stops running/,
  },
  'a hang-up on HTTP/2 goes unseen in Fastify': {
    patches: [
      [
        'adapters/frameworks/disguise.ts',
        'destroyed || stream?.closed || socket?.destroyed || socket?.writable === false',
        'destroyed',
      ],
    ],
    framework: 'fastify',
    where: (scenario) => scenario.http2 && hangsUp(scenario),
    shows: /^(never: the key stops running|the key is held)/,
  },
};
