// AWS Signature Version 4 for the one kind of request that the store sends: a POST of JSON, with no query.
import { createHmac, hash } from 'node:crypto';
import type { Credentials } from './credentials.js';

type Signer = (action: string, body: string, credentials: Credentials) => Record<string, string>;

/** The signer gives all of a request's headers. */
export function createSigner(region: string, url: URL): Signer {
  const { host } = url;
  // The path is encoded a second time in what is signed.
  const path = encodeURIComponent(url.pathname).replaceAll('%2F', '/');
  // The key takes four HMACs to derive, and changes only with the day and the secret.
  let derived: { scope: string; secret: string; key: Buffer | string } | undefined;

  return (action, body, { accessKeyId, secretAccessKey: secret, sessionToken }) => {
    const date = new Date().toISOString().replace(/[-:]|\.\d+/g, '');
    const scope = `${date.slice(0, 8)}/${region}/dynamodb/aws4_request`;
    if (derived?.scope !== scope || derived.secret !== secret) {
      derived = { scope, secret, key: `AWS4${secret}` };
      for (const part of scope.split('/')) derived.key = createHmac('sha256', derived.key).update(part).digest();
    }
    // In the order of their names, as they must be signed.
    const headers: Record<string, string> = {
      'content-length': String(Buffer.byteLength(body)),
      'content-type': 'application/x-amz-json-1.0',
      host,
      'x-amz-date': date,
    };
    if (sessionToken) headers['x-amz-security-token'] = sessionToken;
    headers['x-amz-target'] = `DynamoDB_20120810.${action}`;

    let lines = '';
    for (const name in headers) lines += `${name}:${headers[name]}\n`;
    const names = Object.keys(headers).join(';');
    const request = `POST\n${path}\n\n${lines}\n${names}\n${hash('sha256', body)}`;
    const text = `AWS4-HMAC-SHA256\n${date}\n${scope}\n${hash('sha256', request)}`;
    const signature = createHmac('sha256', derived.key).update(text).digest('hex');
    headers.authorization = `AWS4-HMAC-SHA256 Credential=${accessKeyId}/${scope}, SignedHeaders=${names}, Signature=${signature}`;
    return headers;
  };
}
