import { DynamoDBClient, type DynamoDBClientConfig } from '@aws-sdk/client-dynamodb';
import { dynamoStore, type TableLayout } from '../../stores/dynamodb/index.js';
import { readLayout } from '../../stores/dynamodb/layout.js';
import type { Options } from '../arguments.js';
import { dynamoFindings } from '../check/dynamodb.js';
import { usage } from '../failure.js';
import type { Connected } from './connected.js';

function clientConfig(options: Options): DynamoDBClientConfig {
  const { env } = process;
  const endpoint = options.endpoint?.trim();
  const region = options.region?.trim() || env.AWS_REGION || env.AWS_DEFAULT_REGION || undefined;
  if (endpoint && !(/^https?:\/\//i.test(endpoint) && URL.canParse(endpoint))) {
    throw usage('--endpoint must be a URL, such as http://127.0.0.1:8000.');
  }
  const host = URL.parse(endpoint || env.AWS_ENDPOINT_URL_DYNAMODB || env.AWS_ENDPOINT_URL || '')?.hostname ?? '';
  if (!/^(localhost|127(\.\d+){3}|\[::1\])$/.test(host)) return { endpoint, region };
  // Given all three, the SDK has no reason to ask a metadata address or a sign-in service.
  return {
    endpoint,
    region: region ?? 'us-east-1',
    defaultsMode: 'standard',
    credentials: {
      accessKeyId: env.AWS_ACCESS_KEY_ID || 'local',
      secretAccessKey: env.AWS_SECRET_ACCESS_KEY || 'local',
      sessionToken: env.AWS_SESSION_TOKEN || undefined,
    },
  };
}

function parseLayout(text: string): TableLayout {
  try {
    return JSON.parse(text);
  } catch {
    throw usage(`--layout must be JSON, such as '{"partitionKey":"pk","sortKey":"sk"}'.`);
  }
}

export function open(tableName: string, options: Options): Connected {
  // The SDK's notice about Node versions would bury the command's own output.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
  const client = new DynamoDBClient(clientConfig(options));
  const layout = options.layout === undefined ? undefined : parseLayout(options.layout);
  const indexName = (options.index ?? process.env.IDEMPOTENCY_INDEX)?.trim();
  const store = dynamoStore({ client, tableName, layout, unsettledIndex: indexName, cacheBytes: 0 });
  const findings = () => dynamoFindings(client, tableName, readLayout(layout), indexName);
  return { store, storeName: `DynamoDB table ${tableName}`, findings };
}
