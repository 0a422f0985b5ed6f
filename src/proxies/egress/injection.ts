import type { OutgoingHttpHeaders } from 'node:http';
import { Scrubber } from '../../net/scrubber.js';

/** A secret that may go in one request, in place of its placeholder. */
export interface Swap {
  credentialId: string;
  placeholder: string;
  secret: string;
  header: boolean;
  body: boolean;
}

/** Puts secrets into one request, and remembers which, to record their use and to scrub the response. */
export class Injection {
  readonly used = new Set<string>();
  readonly scrubber = new Scrubber();

  constructor(private readonly swaps: Swap[]) {}

  get readsBody(): boolean {
    return this.swaps.some(({ body }) => body);
  }

  intoHeaders(headers: OutgoingHttpHeaders): OutgoingHttpHeaders {
    const swap = (value: string): string => {
      // `curl -u user:$TOKEN` and git hide the placeholder in base64.
      const pair = Buffer.from(/^Basic +(\S+)$/i.exec(value)?.[1] ?? '', 'base64').toString('latin1');
      const swapped = this.into(pair, 'header');
      return swapped === pair ? this.into(value, 'header') : this.basic(swapped);
    };
    if (this.swaps.length === 0) return headers;
    return Object.fromEntries(
      Object.entries(headers).map(([name, value]) => [
        name,
        [value ?? []].flat().map((each) => swap(String(each))),
      ]),
    );
  }

  intoBody(body: Buffer): Buffer {
    return Buffer.from(this.into(body.toString('latin1'), 'body'), 'latin1');
  }

  /** The Authorization header for a repository's token. Hosts ignore the user name, bar Bitbucket. */
  authorization(resourceId: string, token: string, url: URL, by: 'git' | 'api'): string {
    this.note(resourceId, token);
    return by === 'api'
      ? `Bearer ${token}`
      : this.basic(`${url.hostname === 'bitbucket.org' ? 'x-token-auth' : 'x-access-token'}:${token}`);
  }

  /** The text is bytes, one to a character. */
  private into(text: string, location: 'header' | 'body'): string {
    return this.swaps.reduce((result, swap) => {
      if (!swap[location] || !result.includes(swap.placeholder)) return result;
      this.note(swap.credentialId, swap.secret);
      return result.replaceAll(swap.placeholder, () => Buffer.from(swap.secret).toString('latin1'));
    }, text);
  }

  private basic(pair: string): string {
    const encoded = Buffer.from(pair, 'latin1').toString('base64');
    this.scrubber.add(encoded);
    return `Basic ${encoded}`;
  }

  private note(id: string, secret: string): void {
    this.used.add(id);
    this.scrubber.add(secret);
  }
}
