import { Transform } from 'node:stream';

const MASK = '*'.charCodeAt(0);
/** What arrives while the reader is busy goes on as one chunk, since most of a download's cost is for each chunk. */
const BATCH_BYTES = 256 * 1024;

/** Masks secrets, in the forms in which servers echo them. A mask is as long as what it hides, so lengths stay true. */
export class Scrubber {
  private readonly needles = new Map<string, Buffer>();

  get empty(): boolean {
    return this.needles.size === 0;
  }

  add(secret: string): void {
    if (secret === '' || this.needles.has(secret)) return;
    const json = JSON.stringify(secret).slice(1, -1);
    const inForm = new URLSearchParams({ secret }).toString().slice('secret='.length);
    const encoded = encodeURIComponent(secret.toWellFormed());
    const forms = [
      secret,
      json,
      json.replaceAll('/', '\\/'),
      encoded,
      inForm,
      ...inBase64(secret),
      ...inBase64(encoded),
    ];
    for (const form of forms) this.needles.set(form, Buffer.from(form));
  }

  text(text: string, encoding: 'utf8' | 'latin1' = 'utf8'): string {
    if (this.empty) return text;
    return this.mask(Buffer.from(text, encoding)).toString(encoding);
  }

  /** For parsed JSON, whose escapes may have hidden a secret from the scrubbing of its bytes. */
  value<Value>(value: Value): Value {
    const scrub = (_: string, field: unknown): unknown => {
      if (typeof field === 'string') return this.text(field);
      if (typeof field !== 'object' || field === null || Array.isArray(field)) return field;
      return Object.fromEntries(Object.entries(field).map(([key, inner]) => [this.text(key), inner]));
    };
    return this.empty ? value : JSON.parse(JSON.stringify(value, scrub));
  }

  /** Holds back only an end that could begin a secret, so a stream of events is not delayed. */
  stream(): Transform {
    let held: { plain: Buffer; masked: Buffer } = { plain: Buffer.alloc(0), masked: Buffer.alloc(0) };
    return new Transform({
      writableHighWaterMark: BATCH_BYTES,
      writev(batch, done) {
        this._write(Buffer.concat(batch.map(({ chunk }) => chunk)), 'binary', done);
      },
      transform: (chunk: Buffer, _, done) => {
        const plain = held.plain.length > 0 ? Buffer.concat([held.plain, chunk]) : chunk;
        const masked = this.mask(
          plain,
          held.masked.equals(held.plain) ? plain : Buffer.concat([held.masked, chunk]),
        );
        const safe = this.safeLength(plain);
        held = { plain: plain.subarray(safe), masked: masked.subarray(safe) };
        done(null, masked.subarray(0, safe));
      },
      flush: (done) => done(null, held.masked),
    });
  }

  /** `begun` is `plain` with the masks that it has so far. `plain` is never changed, and is copied only if it holds a secret. */
  private mask(plain: Buffer, begun = plain): Buffer {
    let masked = begun;
    for (const needle of this.needles.values()) {
      for (let at = plain.indexOf(needle); at !== -1; at = plain.indexOf(needle, at + 1)) {
        if (masked === plain) masked = Buffer.from(plain);
        masked.fill(MASK, at, at + needle.length);
      }
    }
    return masked;
  }

  private safeLength(plain: Buffer): number {
    let safe = plain.length;
    for (const needle of this.needles.values()) {
      for (let at = Math.max(plain.length - needle.length + 1, 0); at < safe; at++) {
        if (plain[at] === needle[0] && needle.compare(plain, at, plain.length, 0, plain.length - at) === 0)
          safe = at;
      }
    }
    return safe;
  }
}

/** The secret by itself, and as it appears inside a longer text such as `user:secret`, at each of base64's three offsets. */
function inBase64(secret: string): string[] {
  const bytes = Buffer.from(secret);
  const inner = [0, 1, 2].map((skip) =>
    bytes.subarray(skip, bytes.length - ((bytes.length - skip) % 3)).toString('base64'),
  );
  return [bytes.toString('base64'), ...inner.filter((form) => form.length >= 8)];
}
