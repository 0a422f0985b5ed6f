import {
  DeleteObjectCommand,
  GetObjectCommand,
  NoSuchKey,
  PutObjectCommand,
  paginateListObjectsV2,
  S3Client,
  S3ServiceException,
} from '@aws-sdk/client-s3';
import { type Blobs, type ListedBlob, MissingBlobError } from './blobs.js';

const CONNECT_MS = 5000;
/** How long a connection may carry nothing. The SDK then tries twice more. */
const SILENCE_MS = 20_000;
/** For one operation, with its retries and its body. */
const OPERATION_MS = 120_000;
const PAST_THE_END = 416;

/** The objects directly under one prefix of a bucket. */
export class S3Blobs implements Blobs {
  private readonly client: S3Client;
  private readonly bucket: string;
  private readonly prefix: string;

  /** What `env` does not say, the SDK finds in its usual places: a profile, a web identity, the instance's role. */
  constructor(url: URL, env: NodeJS.ProcessEnv) {
    const endpoint = env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL || undefined;
    const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = env;
    const sessionToken = env.AWS_SESSION_TOKEN || undefined;
    this.bucket = url.hostname;
    this.prefix = `${decodeURIComponent(url.pathname)}/`.replace(/\/+/g, '/').slice(1);
    // The SDK's notice about its own future releases is plain text, and the log is lines of JSON.
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
    this.client = new S3Client({
      endpoint,
      forcePathStyle: endpoint !== undefined,
      region: env.AWS_REGION || env.AWS_DEFAULT_REGION || (endpoint && 'us-east-1'),
      credentials:
        accessKeyId && secretAccessKey ? { accessKeyId, secretAccessKey, sessionToken } : undefined,
      // Many stores lack the newer checksums. The signature covers what is sent, and readers check hashes.
      requestChecksumCalculation: 'WHEN_REQUIRED',
      responseChecksumValidation: 'WHEN_REQUIRED',
      requestHandler: { connectionTimeout: CONNECT_MS, socketTimeout: SILENCE_MS },
    });
  }

  async put(name: string, bytes: Buffer): Promise<void> {
    await this.client.send(new PutObjectCommand({ ...this.addressOf(name), Body: bytes }), inTime());
  }

  async read(name: string, offset: number, length: number): Promise<Buffer> {
    // A range cannot be empty.
    const Range = `bytes=${offset}-${offset + Math.max(length, 1) - 1}`;
    try {
      const { Body } = await this.client.send(
        new GetObjectCommand({ ...this.addressOf(name), Range }),
        inTime(),
      );
      return Buffer.from((await Body?.transformToByteArray()) ?? []).subarray(0, length);
    } catch (error) {
      if (error instanceof S3ServiceException && error.$metadata.httpStatusCode === PAST_THE_END)
        return Buffer.alloc(0);
      throw error instanceof NoSuchKey ? new MissingBlobError(name) : error;
    }
  }

  async delete(name: string): Promise<void> {
    await this.client.send(new DeleteObjectCommand(this.addressOf(name)), inTime());
  }

  async *list(): AsyncIterable<ListedBlob> {
    const query = { Bucket: this.bucket, Prefix: this.prefix, Delimiter: '/' };
    for await (const { Contents = [] } of paginateListObjectsV2({ client: this.client }, query)) {
      for (const { Key = '', Size: size = 0, LastModified = new Date() } of Contents)
        yield { name: Key.slice(this.prefix.length), size, modifiedMs: LastModified.getTime() };
    }
  }

  private addressOf(name: string): { Bucket: string; Key: string } {
    return { Bucket: this.bucket, Key: this.prefix + name };
  }
}

function inTime(): { abortSignal: AbortSignal } {
  return { abortSignal: AbortSignal.timeout(OPERATION_MS) };
}
