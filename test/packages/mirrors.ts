// The mirrors that this machine's own package managers use.

import { execFileSync } from 'node:child_process';
import { chmodSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { mirrorsOf } from '../../src/proxies/egress/mirrors.js';
import { PACKAGE_HOSTS } from '../../src/proxies/egress/package-hosts.js';
import { CARGO_CONFIG } from '../../src/runner/protocol.js';

const output = (program: string, ...args: string[]) =>
  execFileSync(program, args, { encoding: 'utf8' }).trim();

/** The environment of a server that may reach those of npm and apt, even if they are on a private network. */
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

/** The same for every manager. Cargo's and Maven's are in a home folder that any user can read, without their passwords. */
export async function reachingAllMirrors() {
  const { env, files, hosts } = await mirrorsOf(process.env);
  const HOME = mkdtempSync(join(tmpdir(), 'cuttle-home-'));
  onTestFinished(() => rmSync(HOME, { recursive: true }));
  chmodSync(HOME, 0o755);
  const settings = {
    '.cargo/config.toml': files[CARGO_CONFIG],
    '.m2/settings.xml': files[encodeURIComponent('maven/settings.xml')],
  };
  for (const [path, text = ''] of Object.entries(settings)) {
    mkdirSync(dirname(join(HOME, path)));
    writeFileSync(join(HOME, path), text);
  }
  const basic = reachingMirrors();
  // A network may also answer for the public registries' own names.
  const allowed = [
    basic.CUTTLE_ALLOW_PRIVATE_HOSTS,
    ...hosts,
    ...PACKAGE_HOSTS.filter((host) => !host.includes('*')),
  ];
  return { ...env, ...basic, HOME, CUTTLE_ALLOW_PRIVATE_HOSTS: allowed.join() };
}
