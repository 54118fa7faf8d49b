// Every duration of the core, with its reason, and how an invocation's time is shared between the store and the work.

const MINUTE_MS = 60_000;
const DAY_SECONDS = 86_400;

// How long a record is kept.

/** The default outside HTTP, since queues and webhooks redeliver for days. */
export const RETENTION_SECONDS = 14 * DAY_SECONDS;
/** The default for a key in an HTTP header, whose caller retries within hours. */
export const HEADER_RETENTION_SECONDS = DAY_SECONDS;
export const LONGEST_RETENTION_SECONDS = 3650 * DAY_SECONDS;
/** How long a person has to settle a record that is running or unknown. */
export const SETTLING_SECONDS = 30 * DAY_SECONDS;
/** AWS refuses a signature older than this, so no delayed claim outlives the released record that blocks it. */
export const TOMBSTONE_SECONDS = 900;

// When others may act on an attempt.

/** The default `leaseMs`: an attempt that gives no sign of life for this long counts as unknown. */
export const SILENCE_MS = 30_000;
/** Two signs of life in a row may then be lost. */
export const SIGN_OF_LIFE_MS = SILENCE_MS / 3;
/** With no deadline, nothing kills an attempt. It is taken to be over this long after its last sign of life. */
export const OVER_WITHOUT_DEADLINE_MS = MINUTE_MS;
/** Once the work has thrown, only a call that it gave up on can still be in flight. */
export const OVER_AFTER_THROW_MS = 30_000;
/** Other machines judge a lease by their own clocks. */
export const SKEW_MS = 3000;
/** How long duplicates wait for a response that is still being sent, whose record is completed already. */
export const RESULT_DUE_MS = 30_000;

// How a duplicate waits.

/** The default `waitMs`. */
export const WAIT_MS = 5000;

/** Quick work is noticed quickly, and many waiters on slow work stay cheap. */
export const pollMs = (waitedMs: number): number => Math.min(400, 25 + waitedMs / 2);

// How a sweep resumes work.

export const FIRST_RESUME_MS = MINUTE_MS;
export const LONGEST_RESUME_MS = 60 * MINUTE_MS;
/** Providers forget their keys after a day, and a rerun would then charge again. */
export const RESUME_FOR_MS = 23 * 60 * MINUTE_MS;

// How the store is tried.

/** Short, because the first call after a thaw often meets a dead socket that will never answer. */
export const FIRST_TRY_MS = 1000;
export const LONGEST_TRY_MS = 4000;
/** A try's time is counted in slices, so that code which blocks the process for seconds costs it only one. */
export const SLICE_MS = 250;
/** A pause is at most half of the time left, so this also leaves the last try time for a round trip. */
export const SHORTEST_PAUSE_MS = 12;
/** How long a caller waits for a store that is down, when nothing depends on it yet. */
const BRIEF_MS = 5000;
/** The same for a store that is already known to be down. It allows two tries, in case one meets a dead socket. */
const IN_TROUBLE_MS = 2500;
/** Inside API Gateway's 29 s, which a function's own timeout may far exceed. */
const PATIENT_MS = 25_000;

export const pauseAfterTryMs = (tries: number): number => Math.min(1000, 25 * 2 ** (tries - 1));

// How the time until the deadline is shared.

/** With less than this left, no work is started. */
export const MIN_START_MS = 100;
/** Kept back to hand the answer to Lambda. */
const ANSWER_MS = 50;

/** What one store call may spend. */
export interface Budget {
  /** The time that the store is given, over all tries. Time that this process loses by itself is not counted. */
  readonly storeMs: number;
  /** The time after which the call ends, whoever was slow. */
  readonly elapsedMs: number;
  /** How much data is sent, since a large result needs a longer try. */
  readonly bytes?: number;
  /** Giving up would leave a key held, so even refused credentials get another try. */
  readonly persistent?: boolean;
  /** For a sign of life: its timers let the process exit, and it is given up once this aborts. */
  readonly backgroundUntil?: AbortSignal;
}

/** For calls before the work. Time is left over to withdraw a claim whose fate is unclear. */
export function budgetBeforeWork(remainingMs: number, bytes = 0): Budget {
  return { storeMs: BRIEF_MS + bytes / 1000, elapsedMs: (remainingMs - ANSWER_MS) * 0.7, bytes };
}

/** For the read before a claim. Giving up holds nothing, so it ends on time even if the read was only queued. */
export function budgetInTrouble(remainingMs: number): Budget {
  return { storeMs: IN_TROUBLE_MS, elapsedMs: Math.min(budgetBeforeWork(remainingMs).elapsedMs, IN_TROUBLE_MS) };
}

/** Giving up on a step fails the work around it, whose key may then be held. */
export function budgetBeforeStep(remainingMs: number): Budget {
  return { ...budgetBeforeWork(remainingMs), storeMs: PATIENT_MS, persistent: true };
}

/** For an ending or a withdrawal. Giving up here leaves a record for a person to settle. */
export function budgetAfterWork(remainingMs: number, bytes = 0, spentMs = 0): Budget {
  // Code that runs past its deadline has not been killed (Managed Instances), and its write may still count.
  const elapsedMs = remainingMs <= 0 ? 1000 : remainingMs - Math.min(ANSWER_MS, remainingMs / 2);
  return { storeMs: Math.max(BRIEF_MS, PATIENT_MS - spentMs), elapsedMs, bytes, persistent: true };
}

/** How long before the deadline the work is told to stop, so that its ending can be written. */
export function reserveMs(remainingMs: number): number {
  return Math.min(500, Math.max(ANSWER_MS, remainingMs / 5));
}

/** How long to stay so that Lambda's timeout surely strikes, or 0 if the deadline is not close. */
export function killWaitMs(remainingMs: number): number {
  return remainingMs < MIN_START_MS ? Math.max(0, remainingMs + 1000) : 0;
}

/** An `onUnknown` function gets this long, so that its caller is answered even if the provider is not. */
export function verdictMs(remainingMs: number): number {
  return Math.min(MINUTE_MS, remainingMs - reserveMs(remainingMs));
}
