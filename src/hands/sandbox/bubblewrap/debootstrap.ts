// A small system of this machine's own release, from this machine's own mirrors.

import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFile, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { AGENT, ETC_FILES } from './command.js';

const run = promisify(execFile);

const PROGRAMS = 'ca-certificates curl fakeroot git procps python3 python3-pip python3-venv'.split(' ');
const COMPONENTS = /^(main|contrib|non-free|non-free-firmware|restricted|universe|multiverse)$/;

const SCRIPTS = {
  // A sandbox has one user, so packages that make users and hand them files must only seem to.
  'usr/local/bin/apt-get': '#!/bin/sh\nFAKEROOTDONTTRYCHOWN=1 exec fakeroot /usr/bin/apt-get "$@"\n',
  // Installing a service does not start it.
  'usr/sbin/policy-rc.d': '#!/bin/sh\nexit 101\n',
};

export interface AptSource {
  url: string;
  suite: string;
  component: string;
}

/** The distribution's own among apt's sources, the release itself first, with no user or password. */
export function sourcesOf(targets: string, release: string): [AptSource, ...AptSource[]] {
  const suites = [release, `${release}-updates`, `${release}-security`];
  const [first, ...rest] = [...new Set(targets.split('\n'))]
    .flatMap((line) => {
      const [address = '', suite = '', component = ''] = line.split(' ');
      const url = URL.parse(address);
      const fits = url?.protocol.startsWith('http') && suites.includes(suite) && COMPONENTS.test(component);
      return url && fits ? { url: url.origin + url.pathname, suite, component } : [];
    })
    .sort((a, b) => suites.indexOf(a.suite) - suites.indexOf(b.suite));
  if (first?.suite !== release)
    throw new Error(`This machine's apt settings name no http or https mirror for its release, ${release}.`);
  return [first, ...rest];
}

/** Makes the folder `tree`, and shows its progress. It needs root. */
export async function debootstrap(tree: string): Promise<void> {
  await run('debootstrap', ['--version']).catch(() => {
    throw new Error(
      'This needs Debian or Ubuntu, and debootstrap: sudo apt-get install debootstrap\nElsewhere, use CUTTLE_SANDBOX=docker.',
    );
  });
  const sources = await ownSources();
  const [{ url, suite }] = sources;
  const components = sources.filter((source) => source.url === url && source.suite === suite);
  // The distribution's own Node is in many files, which a sandbox must find where they are here.
  const node = / \/usr\/lib\/.*libnode\.so/.test(await readFile('/proc/self/maps', 'utf8'));
  const options = [
    '--variant=minbase',
    '--merged-usr',
    '--force-check-gpg',
    `--components=${components.map(({ component }) => component).join(',')}`,
    `--include=${[...PROGRAMS, ...(node ? ['nodejs', 'npm'] : [])].join(',')}`,
  ];
  // What it mounts goes with its namespace, however it ends.
  const child = spawn('unshare', ['--mount', 'debootstrap', ...options, suite, tree, url], {
    stdio: 'inherit',
  });
  const [code] = await once(child, 'close');
  if (code !== 0) throw new Error('debootstrap failed, and nothing has changed. Its output is above.');
  await adapt(tree, sources);
}

async function ownSources(): Promise<[AptSource, ...AptSource[]]> {
  const release = /^VERSION_CODENAME="?(\w+)/m.exec(await readFile('/etc/os-release', 'utf8'))?.[1];
  const format = '$(REPO_URI) $(RELEASE) $(COMPONENT)';
  const { stdout } = await run('apt-get', ['indextargets', '--no-release-info', '--format', format]);
  return sourcesOf(stdout, release ?? 'which has no name');
}

async function adapt(tree: string, sources: AptSource[]): Promise<void> {
  for (const path of ['etc/resolv.conf', 'etc/hostname', 'var/cache/apt/archives', 'var/lib/apt/lists'])
    await rm(join(tree, path), { recursive: true, force: true });
  const lines = sources.map(({ url, suite, component }) => `deb ${url} ${suite} ${component}\n`);
  await writeFile(join(tree, 'etc/apt/sources.list'), lines.join(''));
  await writeFile(join(tree, 'etc/hosts'), ETC_FILES['/etc/hosts']);
  await appendFile(join(tree, 'etc/passwd'), AGENT.user);
  await appendFile(join(tree, 'etc/group'), AGENT.group);
  for (const [path, text] of Object.entries(SCRIPTS))
    await writeFile(join(tree, path), text, { mode: 0o755 });
}
