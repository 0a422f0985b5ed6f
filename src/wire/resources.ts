import { posix } from 'node:path';
import type { BetaManagedAgentsGitHubRepositoryResource } from '@anthropic-ai/sdk/resources/beta/sessions/resources';
import * as z from 'zod';
import { UPLOADS_DIR } from '../runner/protocol.js';
import { fileResource, MAX_MOUNTED_FILES } from './file-resources.js';
import { httpUrl } from './hosts.js';
import { storeResource } from './memory.js';
import { pageParams } from './paging.js';
import { list } from './parse.js';
import { token } from './vaults.js';

export type Repository = BetaManagedAgentsGitHubRepositoryResource;

const MAX_OTHER_RESOURCES = 100;

const repository = z
  .strictObject({
    type: z.literal('github_repository'),
    url: httpUrl.refine((text) => {
      const { pathname, search, hash } = new URL(text);
      return !search && !hash && /^(\/[\w~%@+-][\w.~%@+-]*|\/\.[\w-][\w.-]*)+\/?$/.test(pathname);
    }, "Must be a repository's URL, such as https://github.com/owner/name"),
    authorization_token: token.nullish(),
    checkout: z
      .discriminatedUnion('type', [
        z.strictObject({
          type: z.literal('branch'),
          name: z.string().regex(/^(?!-)[^\0- ~^:?*[\\]{1,255}$/, 'Must be the name of a branch'),
        }),
        z.strictObject({
          type: z.literal('commit'),
          sha: z.string().regex(/^([0-9a-f]{40}|[0-9a-f]{64})$/i, 'Must be a full commit SHA'),
        }),
      ])
      .nullish(),
    mount_path: z
      .string()
      .max(1024)
      .transform((path) => posix.resolve('/workspace', path))
      .refine(
        (path) => /^\/(workspace($|\/)|(mnt\/session|home\/agent)\/)[^\0]*$/.test(path),
        'Must be in /workspace, /mnt/session or /home/agent',
      )
      .refine(
        (path) => !`${path}/`.startsWith(`${UPLOADS_DIR}/`),
        `Must not be in ${UPLOADS_DIR}, which is read-only`,
      )
      .nullish(),
  })
  .transform((params) => ({
    ...params,
    mount_path: params.mount_path ?? `/workspace/${posix.basename(repositoryPath(params.url))}`,
  }));

export const resourcesParams = list(
  z.discriminatedUnion('type', [repository, fileResource, storeResource]),
  0,
  MAX_MOUNTED_FILES + MAX_OTHER_RESOURCES,
)
  .refine(
    (all) => all.filter(({ type }) => type !== 'file').length <= MAX_OTHER_RESOURCES,
    `At most ${MAX_OTHER_RESOURCES} may be other than files`,
  )
  .refine((all) => {
    const paths = all.flatMap((resource) =>
      resource.type === 'github_repository' ? [resource.mount_path] : [],
    );
    return new Set(paths).size === paths.length;
  }, 'Two resources have the same mount_path');

export const resourceUpdate = z.strictObject({ authorization_token: token });
export const resourceListQuery = z.strictObject(pageParams(1000, 1000));

/** `/owner/name`, whether or not the URL ends in `.git`. */
export function repositoryPath(url: string): string {
  return new URL(url).pathname.replace(/(\.git)?\/?$/, '');
}

/** A full SHA names a commit, and anything else a branch. */
export function checkoutOf(name: string): NonNullable<Repository['checkout']> {
  return /^[0-9a-f]{40}$/.test(name) ? { type: 'commit', sha: name } : { type: 'branch', name };
}
