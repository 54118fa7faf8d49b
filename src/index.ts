export { type FunctionOptions, idempotent } from './adapters/function.js';
export {
  type BatchEvent,
  type BatchOptions,
  type BatchRecord,
  type BatchResponse,
  idempotentBatch,
  type PipedKinesisRecord,
} from './adapters/lambda/batch/handler.js';
export { idempotentHandler } from './adapters/lambda/handler.js';
export type { IdempotencyOptions, IdempotentContext, InvocationContext } from './adapters/lambda/invocation.js';
export type { HandlerOptions } from './adapters/lambda/lambda-adapter.js';
export { type IdempotentMethodDecorator, idempotentMethod, type MethodOptions } from './adapters/method.js';
export { type IdempotencyMiddleware, idempotency } from './adapters/middy/middleware.js';
export type { Clock } from './core/clock.js';
export type { IdempotencyEvent, IdempotencyEventType } from './core/events.js';
export type { LogLine } from './core/log.js';
export type { Classify, OnUnknown, UnknownAttempt, Verdict } from './core/options.js';
export { type Condition, isMet, type Test } from './core/record/condition.js';
export type { StoredRecord } from './core/record/record.js';
export { isOpen } from './core/record/status.js';
export { currentRun, type Run, type StepOptions } from './core/run/run.js';
export {
  type IdempotencyStore,
  type ScanPage,
  type ScanRequest,
  StoreError,
  type StoreFailure,
  type TransactionWrites,
  type UserWrites,
  type Write,
  type WriteOutcome,
} from './core/store/store.js';
export { IdempotencyError, type IdempotencyErrorCode, NotExecutedError } from './errors.js';
export { type RefusalResponse, toHttpResponse } from './http/problems.js';
export type { Delivery } from './http/webhook.js';
