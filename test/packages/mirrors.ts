// The mirrors that this machine's own npm and apt use.

import { execFileSync } from 'node:child_process';

const output = (program: string, ...args: string[]) =>
  execFileSync(program, args, { encoding: 'utf8' }).trim();

/** The environment of a server that may reach them, even if they are on a private network. */
export function reachingMirrors() {
  const npm = output('npm', 'config', 'get', 'registry');
  const apt = output('apt-get', 'indextargets', '--no-release-info', '--format', '$(REPO_URI)').split('\n');
  return {
    npm_config_registry: npm,
    CUTTLE_ALLOW_PRIVATE_HOSTS: [
      ...new Set([npm, ...apt].flatMap((url) => URL.parse(url)?.hostname || [])),
    ].join(),
    NODE_EXTRA_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS,
  };
}
