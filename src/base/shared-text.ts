// Finds the stretches of a text that other texts have too, as rsync does: by a hash that rolls along it.

export interface Stretch<Source> {
  source: Source;
  from: number;
  to: number;
}

/** In characters. A stretch shorter than `SHORTEST` is not worth pointing at. */
const [WINDOW, SHORTEST] = [32, 64];
/** A long text is sampled more thinly. A match is followed both ways from its sample, so it is still found whole. */
const MAX_SAMPLES = 4096;
const FACTOR = 16_777_619;
const LEAVING = Number(BigInt.asIntN(32, BigInt(FACTOR) ** BigInt(WINDOW)));

export class TextIndex<Source> {
  private readonly samples = new Map<number, { source: Source; text: string; at: number }>();
  /** By a hash's top bits, whether any sample has them. This is much quicker to ask than the map. */
  private readonly sieve = new Uint8Array(2 ** 16);

  add(source: Source, text: string, from = 0): this {
    const step = Math.max(WINDOW, Math.ceil((text.length - from) / MAX_SAMPLES));
    for (let at = from; at + WINDOW <= text.length; at += step) {
      const hash = hashAt(text, at);
      if (!this.samples.has(hash)) this.samples.set(hash, { source, text, at });
      this.sieve[hash >>> 16] = 1;
    }
    return this;
  }

  /** The text in order, as stretches of the sources and what lies between them. */
  cover(text: string): (string | Stretch<Source>)[] {
    const parts: (string | Stretch<Source>)[] = [];
    let [done, at, hash] = [0, 0, hashAt(text, 0)];
    while (at + WINDOW <= text.length) {
      const sample = this.sieve[hash >>> 16] ? this.samples.get(hash) : undefined;
      const ahead = sample ? sharedLength(text.slice(at), sample.text.slice(sample.at)) : 0;
      if (sample && ahead >= WINDOW) {
        let back = 0;
        while (back < at - done && text[at - back - 1] === sample.text[sample.at - back - 1]) back++;
        if (back + ahead >= SHORTEST) {
          const stretch = { source: sample.source, from: sample.at - back, to: sample.at + ahead };
          parts.push(text.slice(done, at - back), stretch);
          done = at += ahead;
          hash = hashAt(text, at);
          continue;
        }
      }
      hash =
        (Math.imul(hash, FACTOR) + text.charCodeAt(at + WINDOW) - Math.imul(text.charCodeAt(at), LEAVING)) |
        0;
      at++;
    }
    return [...parts, text.slice(done)].filter((part) => part !== '');
  }
}

/** How many characters two texts begin with alike. */
export function sharedLength(one: string, other: string): number {
  const most = Math.min(one.length, other.length);
  let length = 0;
  for (const step of [4096, 64, 1])
    while (length + step <= most && one.slice(length, length + step) === other.slice(length, length + step))
      length += step;
  return length;
}

function hashAt(text: string, at: number): number {
  let hash = 0;
  for (let index = at; index < at + WINDOW; index++)
    hash = (Math.imul(hash, FACTOR) + text.charCodeAt(index)) | 0;
  return hash;
}
