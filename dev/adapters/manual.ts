// What the manual promises for a scenario. Nothing here is taken from the adapters' source.
import { familyOf, isNested, isOnePiece, isOuter, type Scenario } from './scenario.js';
import type { Stage } from './stage.js';

/** `remembered` gives the same request the same answer, and lets a corrected one run. */
export type Ending = 'completed' | 'remembered' | 'released' | 'unknown';

function endingOfStatus(status: number): Ending {
  if (status === 400) return 'remembered';
  if (status === 401 || status === 403 || status === 429) return 'released';
  return status === 408 || status >= 500 ? 'unknown' : 'completed';
}

/** Nest's interceptor is global, or another is listed after it. */
function mayHaveLaterInterceptor({ framework, layers, otherMount }: Scenario): boolean {
  return familyOf(framework) === 'nest' && (Boolean(otherMount) || layers.at(-1) !== 'once');
}

function endingOfRoute(scenario: Scenario): Ending {
  const { route, layers } = scenario;
  const family = familyOf(scenario.framework);
  const isRendered = layers.includes('errors');
  // A Web handler's `catch` inside the line makes a response like any other.
  const isCaught = family === 'web' && isRendered && !isOuter(scenario, 'errors');
  const neverFrees = endingOfStatus(route.status === 403 ? 400 : route.status);
  if (!route.throws || route.throws === 'http' || isCaught) {
    return mayHaveLaterInterceptor(scenario) ? neverFrees : endingOfStatus(route.status);
  }
  const isTranslated = route.throws === 'schema' && isRendered && family !== 'web' && family !== 'middy';
  return isTranslated && !route.asksForDownstreamKey ? neverFrees : 'unknown';
}

export interface Promises {
  /** More than one where the manual leaves it to timing. */
  readonly endings: readonly Ending[];
  /** A call that was cut off while it claimed need not begin, and another then runs in its place. */
  readonly mayBeWithdrawn: boolean;
  /** Why the body may be missing for good, so that a retry gets `result-unavailable`. */
  readonly bodyMayBeLost?: string;
  /** The route gives its body in pieces, or compression splits it. */
  readonly comesInPieces: boolean;
  /** Whether a refusal passes through CORS middleware. */
  readonly refusalsHaveCors: boolean;
  readonly replaysAreMarked: boolean;
}

function whyBodyMayBeLost(scenario: Scenario, hungUp: boolean, timedOut: boolean): string | undefined {
  const { route, style } = scenario;
  const family = familyOf(scenario.framework);
  if (route.breaks) return 'the body broke off';
  if (hungUp && !isOnePiece(route.body)) return 'the caller left before the body ended';
  // Compression inside the line hands the Web adapter a stream like any other.
  const compresses = scenario.layers.includes('compression') && !isOuter(scenario, 'compression');
  if (hungUp && compresses && family === 'web') return 'the caller left before the body ended';
  // Nest makes a stream of bytes, and compression takes its length away.
  const losesLength = family === 'nest' && route.body === 'bytes' && scenario.layers.includes('compression');
  if (hungUp && losesLength) return 'the caller left before the body ended';
  if (family === 'middy' && scenario.layers.includes('veto')) return 'a hook failed after the handler';
  const setsVariable = scenario.layers.includes('filter') && route.variable !== undefined;
  if (family === 'hono' && timedOut && (setsVariable || route.throws))
    return 'it is stored as it leaves the app, which it never did';
  const seesReplay = family === 'web' || (family === 'express' && style.filter % 2 === 1);
  const readsVariable = route.variable && route.body === 'json' && isOuter(scenario, 'filter');
  return seesReplay && readsVariable ? "earlier code reads the route's variable" : undefined;
}

/** A bare value has nowhere for the mark. Nor has an error that is thrown again, unless the middleware sees it rendered. */
function middyMarksReplay({ route, layers, otherMount }: Scenario): boolean {
  if (!route.throws) return !(otherMount && route.body === 'value');
  return !otherMount && (layers.includes('errors') || layers.includes('catch-all'));
}

export function promisesFor(scenario: Scenario, played: Stage['played']): Promises {
  const { route, layers, otherMount } = scenario;
  const family = familyOf(scenario.framework);
  const hungUp = played.some(({ action }) => action === 'hang-up');
  const timedOut = played.some(({ action, moment }) => action === 'time-out' && moment === 'work');
  const isAbandoned = timedOut && family !== 'hono' && family !== 'web';
  const ending = isAbandoned ? 'unknown' : endingOfRoute(scenario);
  const bodyMayBeLost = whyBodyMayBeLost(scenario, hungUp, timedOut);
  // Around a Web handler, this refusal is an error, which passes the middleware by.
  const refusesByThrow = family === 'web' && route.variable !== undefined && isOuter(scenario, 'filter');
  const catchesAll = layers.includes('catch-all') && !otherMount;
  return {
    endings: route.breaks ? [ending, 'unknown'] : [ending],
    mayBeWithdrawn: played.some(({ moment, action }) => moment === 'claim' && /hang-up|time-out/.test(action)),
    bodyMayBeLost,
    comesInPieces:
      !isOnePiece(route.body) || layers.includes('compression') || (family === 'nest' && route.body === 'bytes'),
    refusalsHaveCors:
      catchesAll || (isNested(scenario) ? isOuter(scenario, 'cors') && !refusesByThrow : layers.includes('cors')),
    replaysAreMarked: family !== 'middy' || middyMarksReplay(scenario),
  };
}
