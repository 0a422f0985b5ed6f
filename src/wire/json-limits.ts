// Checked on the bytes, since parsing millions of brackets is itself the harm.

import { setImmediate } from 'node:timers/promises';

const [QUOTE, BACKSLASH, COMMA, NEWLINE] = Buffer.from('"\\,\n');
const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('[]{}');
const BYTES_AT_ONCE = 1024 * 1024;

export interface JsonLimits {
  depth: number;
  /** The items of its arrays and the fields of its objects. An empty one counts as if it had one. */
  values: number;
}

/** Follows JSON texts as their bytes arrive. Each text has the limits to itself. */
export class JsonGauge {
  private readonly seen = { depth: 0, values: 0, inString: false, isEscaped: false };

  constructor(private readonly limits: JsonLimits) {}

  /** The limit that the bytes have passed, if any. */
  passed: keyof JsonLimits | undefined;

  /** Says which limit these bytes pass, if any. */
  excessIn(bytes: Buffer): string | undefined {
    const { limits } = this;
    let { depth, values, inString, isEscaped } = this.seen;
    for (let index = 0; index < bytes.length; index++) {
      const byte = bytes[index];
      if (isEscaped) isEscaped = false;
      else if (inString) {
        isEscaped = byte === BACKSLASH;
        // No string spans lines, so a stray quote between two texts hides nothing.
        inString = byte !== QUOTE && byte !== NEWLINE;
      } else if (byte === QUOTE) inString = true;
      else if (byte === CLOSE_ARRAY || byte === CLOSE_OBJECT) depth = Math.max(depth - 1, 0);
      else if (byte === COMMA || byte === OPEN_ARRAY || byte === OPEN_OBJECT) {
        values = depth === 0 ? 1 : values + 1;
        if (byte !== COMMA && ++depth > limits.depth) return this.pass('depth');
        if (values > limits.values) return this.pass('values');
      }
    }
    Object.assign(this.seen, { depth, values, inString, isEscaped });
    return undefined;
  }

  private pass(limit: keyof JsonLimits): string {
    this.passed = limit;
    return limit === 'depth'
      ? `JSON may nest at most ${this.limits.depth} levels deep.`
      : `JSON may hold at most ${this.limits.values.toLocaleString('en')} values.`;
  }
}

/** Says which limit a text passes, if any. The server does other work between the parts of a long one. */
export async function excessOf(json: Buffer, gauge: JsonGauge): Promise<string | undefined> {
  for (let start = 0; start < json.length; start += BYTES_AT_ONCE) {
    if (start > 0) await setImmediate();
    const excess = gauge.excessIn(json.subarray(start, start + BYTES_AT_ONCE));
    if (excess) return excess;
  }
  return undefined;
}

export function nestsDeeperThan(json: Buffer, depth: number): boolean {
  return new JsonGauge({ depth, values: Number.POSITIVE_INFINITY }).excessIn(json) !== undefined;
}
