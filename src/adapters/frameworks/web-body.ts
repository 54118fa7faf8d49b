// Records the body of a Web response, first while it is held and then on its way to the caller.
import type { Clock } from '../../core/clock.js';
import { afterHold, holdMs, MAX_RESPONSE_BYTES, Recording, type StoreLate } from './recording.js';

type Judge = (recording: Recording, ended: boolean) => Buffer<ArrayBuffer> | undefined;

/** Counted for each piece that is read ahead, since a tiny one takes far more memory than its length. */
const PIECE_OVERHEAD = 256;

export class WebBody {
  ended = false;
  failure?: { error: unknown };
  /** Set as soon as the body is known to be whole. */
  whole?: Buffer<ArrayBuffer>;
  private readonly reader: ReadableStreamDefaultReader<Uint8Array | string>;
  private readonly recording = new Recording();
  /** A read that was still waiting when the hold ran out. */
  private pending?: Promise<Uint8Array | undefined>;

  constructor(
    body: ReadableStream<Uint8Array>,
    private readonly judge: Judge,
  ) {
    this.reader = body.getReader();
  }

  async readStart(clock: Clock, contentType: unknown): Promise<void> {
    let [timeIsUp, wake] = [false, (): void => {}];
    const cancel = afterHold(clock, contentType, () => {
      timeIsUp = true;
      wake();
    });
    // A stream that is always ready never lets a timer fire.
    const untilMs = performance.now() + holdMs(contentType);
    let pieces = 0;
    while (!(timeIsUp || this.ended || this.failure || this.recording.tooLarge)) {
      const read = this.read();
      const piece = await new Promise<Uint8Array | undefined>((resolve) => {
        wake = () => resolve(undefined);
        void read.then(resolve);
      });
      if (timeIsUp) this.pending = read;
      else this.record(piece);
      timeIsUp ||= ++pieces > 1 && performance.now() > untilMs;
    }
    cancel();
  }

  /** Gives what has been read, then the rest. It reads ahead, so that a slow caller does not keep a retry waiting. */
  resume(storeLate: StoreLate): ReadableStream<Uint8Array> {
    let recording = !this.whole;
    const stopRecording = async (bytes?: Buffer): Promise<void> => {
      if (!recording) return;
      recording = false;
      await storeLate(bytes);
    };
    const pull = async (controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
      const piece = await (this.pending ?? this.read());
      this.pending = undefined;
      if (recording) this.record(piece);
      // The body is stored before the caller has its end.
      if (this.whole || !piece || this.recording.tooLarge) await stopRecording(this.whole);
      if (piece) controller.enqueue(Buffer.from(piece));
      else if (!this.failure) controller.close();
      // A stream that fails drops what it has queued, so the caller must have read that first.
      else if (controller.desiredSize === MAX_RESPONSE_BYTES) throw this.failure.error;
    };
    if (!this.pending && (this.ended || this.failure || this.recording.tooLarge)) void stopRecording();
    return new ReadableStream<Uint8Array>(
      {
        start: (controller) => this.recording.length > 0 && controller.enqueue(Buffer.from(this.recording.bytes)),
        pull,
        cancel: (reason) => Promise.allSettled([stopRecording(), this.reader.cancel(reason)]).then(() => {}),
      },
      { highWaterMark: MAX_RESPONSE_BYTES, size: (piece) => piece.length + PIECE_OVERHEAD },
    );
  }

  /** Gives nothing once the body has ended or failed. */
  private async read(): Promise<Uint8Array | undefined> {
    try {
      const { done, value } = await this.reader.read();
      this.ended = done;
      return typeof value === 'string' ? Buffer.from(value) : value;
    } catch (error) {
      this.failure = { error };
      return undefined;
    }
  }

  private record(piece: Uint8Array | undefined): void {
    if (piece) this.recording.add(piece);
    this.whole = this.failure ? undefined : this.judge(this.recording, this.ended);
  }
}
