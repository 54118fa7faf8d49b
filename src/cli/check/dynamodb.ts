import {
  DescribeTableCommand,
  DescribeTimeToLiveCommand,
  type DynamoDBClient,
  type TableDescription,
} from '@aws-sdk/client-dynamodb';
import { type Layout, UNSETTLED } from '../../stores/dynamodb/layout.js';
import { type Finding, fault, ifReadable, ok, warning } from '../findings.js';

function replicas({ Replicas = [] }: TableDescription): Finding {
  if (Replicas.length === 0) return ok('Replicas', 'The table is in one Region.');
  const regions = Replicas.map(({ RegionName }) => RegionName).join(', ');
  const detail = `The table has replicas (${regions}), and two Regions can each grant the same key.`;
  return fault('Replicas', detail, 'Keep the records in a table with no replicas.');
}

function index({ GlobalSecondaryIndexes: all = [] }: TableDescription, name?: string): Finding {
  // With a sort key, the index would leave out every record that lacks that attribute.
  const fitting = all.filter(({ KeySchema }) => KeySchema?.every(({ AttributeName }) => AttributeName === UNSETTLED));
  const found = fitting.find(({ IndexName }) => !name || IndexName === name);
  if (found?.IndexStatus === 'ACTIVE') return ok('Index', `Sweeps can use the index ${found.IndexName}.`);
  if (found) return fault('Index', `The index ${found.IndexName} is not active.`, 'Wait for it, and check again.');
  const remedy = `Use a KEYS_ONLY global index whose only key is the string "${UNSETTLED}". IdempotencySweeper adds one.`;
  return name
    ? fault('Index', `The index ${name} is missing or has other keys, so sweeps cannot find abandoned work.`, remedy)
    : warning('Index', 'There is none for sweeps, so each one scans the whole table.', remedy);
}

export async function* dynamoFindings(
  client: DynamoDBClient,
  table: string,
  layout: Layout,
  indexName?: string,
): AsyncGenerator<Finding> {
  yield* await ifReadable('TTL', 'dynamodb:DescribeTimeToLive', async () => {
    const reply = await client.send(new DescribeTimeToLiveCommand({ TableName: table }));
    const { TimeToLiveStatus = '', AttributeName } = reply.TimeToLiveDescription ?? {};
    const isOn = ['ENABLED', 'ENABLING'].includes(TimeToLiveStatus);
    if (isOn && AttributeName === layout.ttl) return [ok('TTL', `It is on for "${layout.ttl}".`)];
    const detail = `It is ${isOn ? `on for "${AttributeName}"` : 'off'}, so expired records are never deleted.`;
    const orLayout = isOn ? ', or pass the --layout that your functions use' : '';
    return [fault('TTL', detail, `Turn on TTL for the attribute "${layout.ttl}"${orLayout}.`)];
  });
  yield* await ifReadable('Replicas, index', 'dynamodb:DescribeTable', async () => {
    const { Table = {} } = await client.send(new DescribeTableCommand({ TableName: table }));
    return [replicas(Table), index(Table, indexName)];
  });
}
