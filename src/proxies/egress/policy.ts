// What a hand may reach, and which of its secrets may go there. Pure.

import type { Recipe } from '../../session/held-hand.js';
import { networkingOf } from '../../wire/environments.js';
import { hostOf, matchesHost } from '../../wire/hosts.js';
import { type Repository, repositoryPath } from '../../wire/resources.js';
import type { Credential, VariableAuth } from '../../wire/vaults.js';

export type Variable = Credential & { auth: VariableAuth };

const GIT_PATHS =
  /^(\.git)?\/(info\/refs|git-upload-pack|git-receive-pack|info\/lfs\/.*|gitlab-lfs\/objects\/.*)$/;
const GITHUB_API = 'https://api.github.com';

export function isOpen({ config, mcpHosts }: Recipe, packageHosts: readonly string[], host: string): boolean {
  const networking = networkingOf(config);
  if (networking.type === 'unrestricted') return true;
  return (
    matchesHost(networking.allowed_hosts, host) ||
    (networking.allow_package_managers && matchesHost(packageHosts, host)) ||
    (networking.allow_mcp_servers && mcpHosts.includes(host))
  );
}

/** The environment variables among these credentials. Of two with one name, the first wins. */
export function variablesIn(credentials: Credential[]): Variable[] {
  const all = credentials.filter(
    (credential): credential is Variable => credential.auth.type === 'environment_variable',
  );
  return all.filter(
    ({ auth }, index) => all.findIndex((other) => other.auth.secret_name === auth.secret_name) === index,
  );
}

export function covers({ auth: { networking } }: Variable, url: URL): boolean {
  return networking.type === 'unrestricted' || matchesHost(networking.allowed_hosts, hostOf(url));
}

/** Whether any request to this origin could be for one of the repositories. */
export function hasRepositoryAt({ resources }: Recipe, origin: string): boolean {
  return resources.some(
    ({ url }) => new URL(url).origin === origin || (origin === GITHUB_API && isOnGitHub(url)),
  );
}

/** The repository that a request is for, by git or by GitHub's API. `path` is the request's own, as it was written. */
export function repositoryFor(
  { resources }: Recipe,
  origin: string,
  path: string,
): { repository: Repository; by: 'git' | 'api' } | undefined {
  const [pathname = ''] = path.split('?');
  // A server may read any of these as a step up, to another repository.
  if (/(^|\/)\.\.?(\/|$)|%2e|%25|%5c|[\\;#]/i.test(pathname.replace(/%2f/gi, '/'))) return undefined;
  for (const repository of resources) {
    const { url } = repository;
    const fold = (text: string): string => (isOnGitHub(url) ? text.toLowerCase() : text);
    const after = (prefix: string): string | undefined =>
      fold(pathname).startsWith(fold(prefix)) ? pathname.slice(prefix.length) : undefined;
    if (new URL(url).origin === origin && GIT_PATHS.test(after(repositoryPath(url)) ?? ''))
      return { repository, by: 'git' };
    if (
      origin === GITHUB_API &&
      isOnGitHub(url) &&
      /^(\/|$)/.test(after(`/repos${repositoryPath(url)}`) ?? 'no')
    )
      return { repository, by: 'api' };
  }
  return undefined;
}

function isOnGitHub(url: string): boolean {
  return new URL(url).origin === 'https://github.com';
}
