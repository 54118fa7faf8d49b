// Shows that the simulation can fail: each mutant is the real source with one safeguard taken out.
import type { Patch } from '../patches.js';

const transitions = (text: string, replacement = ''): Patch => ['core/record/transitions.ts', text, replacement];
const acquire = (text: string, replacement: string): Patch => ['core/claim/acquire.ts', text, replacement];
const decide = (text: string, replacement = ''): Patch => ['core/claim/decide.ts', text, replacement];
const lease = (text: string, replacement: string): Patch => ['core/claim/lease.ts', text, replacement];
const budgets = (text: string, replacement: string): Patch => ['core/timing.ts', text, replacement];
const cache = (text: string, replacement: string): Patch => ['stores/dynamodb/replay-cache.ts', text, replacement];
const identity = (replacement: string): Patch => [
  'encoding/identity.ts',
  'digest(operation, tenant, scope, key)',
  replacement,
];

export const MUTANTS: Record<string, readonly Patch[]> = {
  'owner test': [transitions("['owner', '=', record.owner],")],
  'state test': [transitions("['state', '=', record.state],")],
  // To every condition, a record that expired long ago is a deleted one.
  tombstone: [
    transitions('  const floor = ', "  if (state === 'released' && !fields.stepsToken) return 0;\n  const floor = "),
  ],
  'tombstone ahead of a delayed claim': [transitions(', ...claimed.condition')],
  'expiry test in the decision': [
    decide('record && statusOf(record, nowMs)', 'record && statusOf({ ...record, expiresAtSeconds: Infinity }, nowMs)'),
  ],
  'expiry test in the condition': [transitions(': vacant(nowMs),', ": [[['id', 'absent']]],")],
  'fingerprint test': [decide('differingPart(call, record)', 'undefined')],
  'tenant in the identity': [identity('digest(operation, scope, key)')],
  'scope in the identity': [identity('digest(operation, tenant, key)')],
  'recognition of a lost reply': [['core/store/retries.ts', 'return landed ?', 'return false ?']],
  'time limit on reruns': [decide("'rerun' && recent", "'rerun'")],
  'doubt that outlasts a release': [transitions('if (mine.cause === undefined)', 'if (true)')],
  'withdrawal that puts the earlier record back': [
    transitions('previous ?? { ...release(mine,', '{ ...release({ ...mine, cause: undefined },'),
  ],

  'takeover: wait for silence': [decide("if (status === 'running') return { kind: 'wait' };")],
  'takeover: owner test': [
    transitions('const tests = ownerAndState(seen);', 'const tests = ownerAndState(seen).slice(1);'),
  ],
  'takeover: state test': [
    transitions('const tests = ownerAndState(seen);', 'const tests = ownerAndState(seen).slice(0, 1);'),
  ],
  'takeover: sign of life test': [transitions("tests.push(['updatedAtMs', '<=', seen.updatedAtMs]);", ';')],
  'in-flight lease carried into the next claim': [transitions('doubted?.leaseEndsAtMs ?? 0', '0')],
  'in-flight lease carried into a renewal': [
    transitions('Math.max(lease.leaseEndsAtMs, mine.leaseEndsAtMs)', 'lease.leaseEndsAtMs'),
  ],
  'in-flight lease carried into a failure': [
    ['core/run/ending.ts', 'inDoubt(record, turn.previous)?.leaseEndsAtMs ?? 0', '0'],
  ],
  'time for calls in flight after a throw': [['core/run/ending.ts', 'nowMs() + OVER_AFTER_THROW_MS', 'nowMs()']],
  'end of the lease 30 s after a throw': [['core/run/ending.ts', 'nowMs() + OVER_AFTER_THROW_MS', 'Infinity']],
  'rerun verdict only once over': [acquire('const wasOver = isOver(record, clock.now());', 'const wasOver = true;')],
  'rerun verdict only if asked once over': [
    acquire('return wasOver ? act(', 'return isOver(record, clock.now()) ? act('),
  ],
  'lease margin for clock skew': [lease('Math.ceil(leftMs) + SKEW_MS', 'Math.ceil(leftMs)')],

  'renewal: guard against an older one that lands late': [transitions(", ['updatedAtMs', '<=', updatedAtMs]")],
  'renewal: a refused one is not taken for a landed one': [lease('else this.lost = true;', '')],
  'renewal of a claim that was slow': [lease('ageMs <= this.silenceMs / 5 + this.extraMs', 'true')],
  'limit on stretching a short lease': [lease('Math.max(0, SILENCE_MS - this.silenceMs)', 'Infinity')],
  'signs of life': [lease('if (this.call.remainingMs() <= 0) return;', 'return;')],
  'signs of life within a custom lease': [lease('Math.min(SIGN_OF_LIFE_MS, this.silenceMs / 3)', 'SIGN_OF_LIFE_MS')],
  'crash noticed by its silence': [
    ['core/record/status.ts', 'record.silentAtMs ?? Number.POSITIVE_INFINITY', 'Infinity'],
  ],
  'signal before a takeover': [
    ['core/run/stop-signal.ts', 'Math.min(this.remainingMs(), safeMs)', 'this.remainingMs()'],
  ],
  'signal margin for clock skew': [lease(' - Math.min(SKEW_MS, this.silenceMs / 10)', '')],
  "no signal for a failed sign of life under 'hold'": [lease("onUnknown === 'hold' || silentAtMs", 'silentAtMs')],

  'patience with a claim': [budgets('storeMs: BRIEF_MS + bytes / 1000', 'storeMs: 400')],
  'patience with a step': [budgets('storeMs: PATIENT_MS, ', '')],
  'patience with an ending': [budgets('Math.max(BRIEF_MS, PATIENT_MS - spentMs)', 'BRIEF_MS')],
  'unclear try remembered after a refused one': [['core/store/retries.ts', 'unclearTries === 0 ||', 'true ||']],
  'withdrawal of an unclear claim': [lease('if (landed || !wasNotApplied(error))', 'if (landed)')],

  'read before a claim in an outage': [acquire('!pinnedTo && isInTrouble(policy.store)', 'false')],

  'late result: waited for': [decide("if ((record.resultDueAtMs ?? 0) > nowMs) return { kind: 'wait' };")],
  'late result: not waited for for ever': [decide('(record.resultDueAtMs ?? 0) > nowMs', 'record.resultDueAtMs')],
  'late result: added to its own record only': [
    transitions('{ record, condition: [ownerAndState(mine)] }', '{ record, condition: [[]] }'),
  ],
  'cache: no record without its result': [cache(' && (result?.length ?? 0) > 1', '')],
  'cache: completed records only': [cache('current && isFinal(current)', 'current')],
  'commit that was not returned': [['core/run/classify.ts', 'attempt.lostWrites(outcome)', 'false']],

  'remembered 400: stored': [['core/run/ending.ts', "remembered && write.record.state === 'released'", 'false']],
  'remembered 400: replayed': [decide(' || record.result)', ')')],
  'remembered 400: free for another request': [decide("status === 'free')", "status === 'free' && !record.result)")],
  'steps kept by a released key': [['core/record/status.ts', ' && record.stepsToken === undefined', '']],
  'steps kept by an ending': [lease('this.hasBegunSteps ? this.record :', 'false ? this.record :')],
  'classify decides': [['core/run/classify.ts', 'chosen ?? (', '(']],
  'classify that throws is unknown': [
    ['core/run/classify.ts', "catch {\n    return 'unknown';", 'catch {\n    return undefined;'],
  ],
  'notExecuted releases': [['core/run/classify.ts', 'attempt.saidNotExecuted && (threw || ending.failed)', 'false']],
  'success after notExecuted completes': [['core/run/classify.ts', ' && (threw || ending.failed)', '']],
  'notExecuted in a step speaks for the step': [
    ['core/run/attempt.ts', '(innermost?.run === run ? innermost : this)', 'this'],
  ],
  'NotExecutedError in a step speaks for the step': [
    ['core/run/not-executed.ts', ' || Reflect.get(error, BELIEVED_AT) > beganAtTick', ''],
  ],

  'atomic: condition': [
    ['core/run/atomic.ts', 'record.updatedAtMs), condition }', 'record.updatedAtMs), condition: [[]] }'],
  ],
  'atomic: answer of the one that landed': [
    [
      'core/run/atomic.ts',
      "if (stored.kind === 'blocked') return stored;",
      "if (stored.kind === 'blocked') return outcome;",
    ],
  ],
  'atomic: failure checked against the store': [
    ['core/run/atomic.ts', 'if (current && current.owner', 'if (false && current.owner'],
  ],

  'kept input dropped on completion': [transitions("state === 'unknown' || record.unfinished || !from.input", 'true')],
  'kept input carried into the next claim': [transitions('continued?.input ?? fields.input', 'fields.input')],
  'sweep: count of a resume is conditional': [
    transitions('resumeAtMs }, condition: unchanged(seen)', 'resumeAtMs }, condition: [[]]'),
  ],
  'sweep: backoff': [['core/timing.ts', 'FIRST_RESUME_MS = MINUTE_MS', 'FIRST_RESUME_MS = 0']],
  'sweep: at least once an hour': [
    ['core/timing.ts', 'LONGEST_RESUME_MS = 60 * MINUTE_MS', 'LONGEST_RESUME_MS = Infinity'],
  ],
  'sweep: stop after 23 hours': [['core/recovery/resume.ts', '!sweepsStopped(seen, nowMs)', 'true']],
  'bulk: release only once over': [['admin/reconcile.ts', 'wasOver: view.over', 'wasOver: true']],
  'bulk: parent with an unknown step': [['admin/reconcile.ts', 'if (candidate.hasUnknownStep)', 'if (false)']],
};
