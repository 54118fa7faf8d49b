// The adapter for a handler of any event that is not an HTTP request.
import { type Adapter, type Identity, plainAnswers } from '../../core/adapter.js';
import { logOnce } from '../../core/log.js';
import { misconfigured, resultUnavailable } from '../../errors.js';
import type { HttpPolicy } from '../../http/options.js';
import { unlessThrown } from '../../http/replays.js';
import { gatewayRequest } from './gateway-event.js';
import { callerOfEvent, interactiveIdentity, webSocketFailure } from './interactive-events.js';
import { formerIdentity } from './legacy.js';
import { isS3Batch, s3BatchAdapter } from './s3-batch.js';
import { eventSource } from './sources.js';

const UNWRAPPED =
  'If a parser has unwrapped it from a request, protect the handler before the parser runs. ' +
  "Otherwise, if it comes from users, set `scope` to the caller's id, or all of them will share their keys.";

const SET_SCOPE =
  'Inside Middy, a parser may have removed the caller from this event, so its result is not replayed. ' +
  "Set `scope` to the caller's id, or to `false` if every caller may get the same result.";

const anyOtherEvent: Adapter<unknown, unknown> = {
  identify: (event) => ({ ...eventSource(event), ...interactiveIdentity(event) }),
  classify: (outcome, event) => ({ ...plainAnswers.classify(outcome, event), ...webSocketFailure(outcome, event) }),
  // An earlier release, which took some of these events for requests, may have stored an HTTP error.
  replay: unlessThrown,
  refuse: plainAnswers.refuse,
};

/** Knows an event by its shape alone, whatever the user's options are. */
export const adapterByShape = (event: unknown): Adapter<unknown, unknown> =>
  isS3Batch(event) ? s3BatchAdapter : anyOtherEvent;

/** Only an event of a known kind has a default key or a route. */
const isRecognised = ({ key, route }: Identity): boolean => key !== undefined || route !== undefined;

/** A request that a parser has unwrapped looks like a plain event, whose callers all share one scope. */
function refuseUnwrappedRequest(policy: HttpPolicy, event: unknown, source: Identity): void {
  if (policy.webhook || policy.header) {
    throw misconfigured(
      "`webhook` and `header` need a gateway's own event. Protect the handler before any parser unwraps it.",
    );
  }
  if (source.key) return;
  if (policy.operation === undefined) {
    throw misconfigured(`This event is not a gateway's HTTP request. ${UNWRAPPED} Then set \`operation\` and \`key\`.`);
  }
  if (policy.scope !== undefined || isRecognised(source)) return;
  if (gatewayRequest(Object(event)).header('idempotency-key').length > 0) {
    throw misconfigured(`This event has an Idempotency-Key header but no verified caller. ${UNWRAPPED}`);
  }
}

/** An empty result tells one caller nothing of another. */
const isEmpty = (result: unknown): boolean => result === undefined || result === null;

function refuseUnlessEmpty(result: unknown): void {
  if (!isEmpty(result)) throw resultUnavailable('result may be for another caller', { explanation: SET_SCOPE });
}

/** `mayLackCaller`: the handler is inside Middy, and the user has said nothing of `scope`. */
export function eventAdapter(policy: HttpPolicy, event: unknown, mayLackCaller: boolean): Adapter<unknown, unknown> {
  const byShape = adapterByShape(event);
  const source = byShape.identify(event);
  refuseUnwrappedRequest(policy, event, source);
  const withholdsResult = mayLackCaller && !isRecognised(source);
  return {
    ...byShape,
    identify: () => ({
      ...source,
      keyHint: source.key || policy.scope !== undefined ? source.keyHint : `${source.keyHint} ${UNWRAPPED}`,
      keyUse: policy.requireKey === false ? 'optional' : undefined,
      comparisons: () => (policy.scope === undefined ? callerOfEvent(event) : {}),
      checkReplay: withholdsResult ? refuseUnlessEmpty : undefined,
      ...formerIdentity(policy, event),
    }),
    classify(outcome) {
      const ending = byShape.classify(outcome, event);
      if (withholdsResult && !isEmpty(ending.value))
        logOnce(policy, 'WARN', SET_SCOPE, { operation: policy.operation });
      return ending;
    },
  };
}
