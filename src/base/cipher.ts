import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes } from 'node:crypto';

const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** 32 random bytes, in base64. */
export function newCipherKey(): string {
  return randomBytes(32).toString('base64');
}

/** AES-256-GCM and HMAC under one key. `context` says where a value belongs, and it opens nowhere else. */
export class Cipher {
  private readonly sealing: Buffer;
  private readonly signing: Buffer;

  constructor(key: string) {
    const derive = (purpose: string): Buffer =>
      Buffer.from(hkdfSync('sha256', Buffer.from(key, 'base64'), '', purpose, 32));
    this.sealing = derive('seal');
    this.signing = derive('sign');
  }

  seal(text: string, context: string): string {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv('aes-256-gcm', this.sealing, nonce).setAAD(Buffer.from(context));
    return Buffer.concat([nonce, cipher.update(text), cipher.final(), cipher.getAuthTag()]).toString(
      'base64',
    );
  }

  /** Throws if the key or the context is another, or a byte has changed. */
  open(sealed: string, context: string): string {
    const bytes = Buffer.from(sealed, 'base64');
    const decipher = createDecipheriv('aes-256-gcm', this.sealing, bytes.subarray(0, NONCE_BYTES), {
      authTagLength: TAG_BYTES,
    });
    decipher.setAAD(Buffer.from(context)).setAuthTag(bytes.subarray(-TAG_BYTES));
    return Buffer.concat([
      decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES)),
      decipher.final(),
    ]).toString();
  }

  sign(text: string, context: string): string {
    return createHmac('sha256', this.signing).update(`${context}\n${text}`).digest('hex');
  }
}
