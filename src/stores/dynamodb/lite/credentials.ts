import { StoreError } from '../../../core/store/store.js';
import { describeError } from '../../../errors.js';

export interface Credentials {
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string;
  readonly expiration?: Date;
}

/** Any provider from `@aws-sdk/credential-providers` is one. */
export type CredentialsProvider = () => Credentials | Promise<Credentials>;

interface CredentialsSource {
  get(signal: AbortSignal): Credentials | Promise<Credentials>;
  /** AWS has refused these, so they are not to be used again. */
  forget?(refused: Credentials): void;
}

/** As in the AWS SDK. */
const REFRESH_BEFORE_MS = 300_000;

/** Read for every request, since they are replaced while a process lives. */
export const fromEnvironment: CredentialsSource = {
  get() {
    const { AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN } = process.env;
    if (AWS_ACCESS_KEY_ID && AWS_SECRET_ACCESS_KEY) {
      return {
        accessKeyId: AWS_ACCESS_KEY_ID,
        secretAccessKey: AWS_SECRET_ACCESS_KEY,
        sessionToken: AWS_SESSION_TOKEN,
      };
    }
    throw new StoreError(
      'permanent',
      'oncekey/dynamodb-lite found no credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. With SnapStart or ' +
        'in a container, pass `credentials: fromHttp()` from @aws-sdk/credential-provider-http. Or use oncekey/dynamodb.',
    );
  },
};

export function fromProvider(provider: CredentialsProvider): CredentialsSource {
  let cached: Credentials | undefined;
  let asking: { readonly answer: Promise<Credentials>; readonly signal: AbortSignal } | undefined;
  // By the wall clock and not by a timer, which stands still in a frozen process or a snapshot.
  const lastsFor = (ms: number): boolean => !(Number(new Date(cached?.expiration ?? Number.NaN)) < Date.now() + ms);

  async function ask(): Promise<Credentials> {
    let given: Credentials;
    try {
      given = await provider();
    } catch (cause) {
      if (cached && lastsFor(0)) return cached;
      throw new StoreError('credentials', `The \`credentials\` provider failed with ${describeError(cause)}.`, {
        cause,
      });
    }
    if (typeof given?.accessKeyId !== 'string' || typeof given.secretAccessKey !== 'string') {
      throw new StoreError('permanent', 'The `credentials` provider must give accessKeyId and secretAccessKey.');
    }
    cached = given;
    return given;
  }

  return {
    get(signal) {
      if (cached && lastsFor(REFRESH_BEFORE_MS)) return cached;
      // Requests share one call of the provider, until the request that began it times out: that call may hang for good.
      if (asking && !asking.signal.aborted) return asking.answer;
      const answer = ask().finally(() => {
        if (asking?.answer === answer) asking = undefined;
      });
      asking = { answer, signal };
      return answer;
    },
    forget(refused) {
      if (cached === refused) cached = undefined;
    },
  };
}
