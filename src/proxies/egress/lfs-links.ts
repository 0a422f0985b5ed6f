// A git host keeps LFS files elsewhere, and answers with links to them. A limited network lets a sandbox follow exactly
// those links, which carry their own proof. They are given no token.

import type { IncomingMessage } from 'node:http';
import * as z from 'zod';
import { jsonOrNothing } from '../../wire/parse.js';

const MAX_LINKS = 10_000;
const MAX_LINK_LENGTH = 8192;

const batch = z.object({
  objects: z.array(z.object({ actions: z.record(z.string(), z.object({ href: z.string() })).nullish() })),
});

export class LfsLinks {
  /** The origin of each link, oldest first. */
  private readonly origins = new Map<string, string>();

  /** `path` is the request's own, as it was written. */
  has(origin: string, path: string): boolean {
    return this.origins.has(origin + path);
  }

  leadTo(origin: string): boolean {
    return [...this.origins.values()].includes(origin);
  }

  addFromBatch(body: Buffer): void {
    for (const { actions } of batch.safeParse(jsonOrNothing(body.toString())).data?.objects ?? [])
      for (const { href } of Object.values(actions ?? {})) this.add(URL.parse(href));
  }

  addFromRedirect({ statusCode = 0, headers: { location } }: IncomingMessage, from: URL): void {
    if (location && statusCode >= 300 && statusCode < 400) this.add(URL.parse(location, from.href));
  }

  private add(link: URL | null): void {
    if (!link || link.href.length > MAX_LINK_LENGTH) return;
    this.origins.set(link.origin + link.pathname + link.search, link.origin);
    const [oldest = ''] = this.origins.keys();
    if (this.origins.size > MAX_LINKS) this.origins.delete(oldest);
  }
}
