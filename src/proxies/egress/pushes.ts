// What a trial may not send, whichever secret would go with it: anything that could change a repository. Pure.

import { unescape as percentDecoded } from 'node:querystring';
import * as z from 'zod';
import { RefusedError } from '../../net/outbound.js';
import type { Recipe } from '../../session/held-hand.js';
import { hostOf, matchesHost } from '../../wire/hosts.js';
import { jsonOrNothing } from '../../wire/parse.js';
import { hasRepositoryAt, repositoryFor } from './policy.js';

const NO_PUSH = 'A run of an eval can fetch from a repository, but cannot push to it or change it.';

/** A vault's token may open these, even if no repository of theirs is mounted. */
const GIT_HOSTS = ['github.com', 'gitlab.com', 'bitbucket.org', 'codeberg.org'];
/** They take SSH on the web's port. */
const SSH_HOSTS = ['ssh.github.com', 'altssh.gitlab.com', 'altssh.bitbucket.org'];
const API_HOSTS = ['api.github.com', 'uploads.github.com', 'api.bitbucket.org'];

const READS = ['GET', 'HEAD', 'OPTIONS'];
const GIT_OR_LFS = /git-(upload|receive)-pack|\/info\/lfs\/|\/gitlab-lfs\//i;
/** With no query, which some servers would read in place of the body. */
const FETCH = /^(\/[\w.~%@+-]+)+\/(git-upload-pack|info\/lfs\/objects\/batch)$/;

const download = z.object({
  operation: z.literal('download'),
  objects: z.array(z.object({ oid: z.string(), size: z.number() })),
  transfers: z.array(z.string()).optional(),
  ref: z.object({ name: z.string().optional() }).nullish(),
  hash_algo: z.string().optional(),
});

/** Whether a trial's requests to this origin must be read, to refuse those that write. */
export function servesRepositories(recipe: Recipe, url: URL): boolean {
  return (
    hasRepositoryAt(recipe, url.origin) ||
    (recipe.copiedOrigins ?? []).includes(url.origin) ||
    matchesHost([...GIT_HOSTS, ...SSH_HOSTS, ...API_HOSTS], hostOf(url))
  );
}

/** `path` is the request's own, as it was written. An LFS batch that passes must still go through `downloadOnly`. */
export function refusePush(recipe: Recipe, method: string, url: URL, path: string): void {
  const decoded = percentDecoded(path);
  // Git shows the reason only if its first request is refused, and that one is a GET.
  if (url.searchParams.get('service') === 'git-receive-pack') throw new RefusedError(NO_PUSH);
  if (READS.includes(method)) return;
  const isForRepository = servesRepositories(recipe, url) || GIT_OR_LFS.test(decoded);
  if (isForRepository && !(method === 'POST' && isFetch(recipe, url, path))) throw new RefusedError(NO_PUSH);
}

/** What follows a request to upgrade is not read, so it could be a push. */
export function refuseUpgrade(recipe: Recipe, url: URL): void {
  if (servesRepositories(recipe, url)) throw new RefusedError(NO_PUSH);
}

/** A host's API may take any name at the end of a path, such as that of a file to create. */
function isFetch(recipe: Recipe, url: URL, path: string): boolean {
  if (!FETCH.test(path) || path !== url.pathname) return false;
  if (repositoryFor(recipe, url.origin, path)?.by === 'git') return true;
  return !matchesHost(API_HOSTS, hostOf(url)) && !percentDecoded(path).includes('/api/');
}

/** The links in the answer to an upload carry their own proof. The body is written anew, so that no host reads it otherwise. */
export function downloadOnly(batch: Buffer): Buffer {
  const { data } = download.safeParse(jsonOrNothing(batch.toString()));
  if (!data) throw new RefusedError(NO_PUSH);
  return Buffer.from(JSON.stringify(data));
}
