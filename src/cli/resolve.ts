import { failureKind } from '../core/store/store.js';
import { command, SELECTOR, STORE, VERDICT } from './arguments.js';
import { Failure } from './failure.js';
import { completionPreview, releasePreview } from './preview.js';
import { findRecord } from './show.js';
import { openDesk } from './stores/open.js';
import { confirm, print, tell } from './terminal.js';
import { readCompletion, settleOptionsOf } from './verdict.js';
import { details, stepLines } from './view.js';

export const resolve = command({
  help: `oncekey resolve (KEY | --id ID) [--step NAME] (--completed FILE | --not-executed)
  Settles one unknown record, which is found as by show. It asks first.
  --completed FILE   It happened. FILE is the JSON that the work would have
                     returned, or - for standard input. For an HTTP handler:
                     {"statusCode": 201, "body": {"id": "ch_1"}}
  --not-executed     It did not happen, so a retry may run it
  --reason TEXT      Why, kept with the record
  --by NAME          Who decided (default: your user@host)
  --not-http         For a record that does not show "http": the result has a
                     statusCode, but is not an HTTP response`,
  flags: { ...STORE, ...SELECTOR, ...VERDICT },
  operand: 'key',
  async run(options) {
    const desk = await openDesk(options);
    const completion = await readCompletion(options);
    const verdict = { ...(completion ?? { kind: 'not-executed' as const }), ...settleOptionsOf(options) };
    const { settledBy, reason, notHttp } = verdict;
    const record = await findRecord(desk, options);
    // Nobody should be asked a question whose answer cannot be applied.
    const { id, state } = await desk.admin.resolve(record, { ...verdict, dryRun: true });
    await tell([
      ...details(record),
      ...stepLines(record.hasSteps ? await desk.admin.steps(record, { indexed: true }) : [], record.hasSteps),
      '',
      `This marks the record ${state} in ${desk.storeName}, as settled by ${settledBy}.`,
      ...(completion ? await completionPreview(record, completion.result, notHttp) : releasePreview(record)),
    ]);
    await confirm('Settle it?', options);

    await desk.admin.resolve(record, verdict).catch((error: Error) => {
      if (error.name !== 'StoreError' || failureKind(error) !== 'transient') throw error;
      throw new Failure('failed', `${error.message} The write may have landed. See: oncekey show --id ${id}`);
    });
    await print([options.json ? JSON.stringify({ id, state, settledBy, reason }) : `Settled: ${id} is ${state}.`]);
  },
});
