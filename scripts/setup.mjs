// Gets a checkout ready to run: system programs, npm packages, the build, the sandboxes' system.
// It says what it runs, and skips what is already there. `--tests` adds what only the tests need, `--programs`
// the Go and Java SDKs and the fuzzer, and `--live` what the live tests need when they have no key.
// `--no-system` leaves the sandboxes' system to be built by another user, the one who will run the server.
// It may import nothing from npm.

import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { installCondaPrograms, installLlama } from './conda.mjs';
import { debianTarball } from './debian.mjs';
import { installNpmPrograms } from './npm-programs.mjs';
import { buildRelease, hasReleaseCommit } from './release.mjs';
import { installSchemathesis } from './schemathesis.mjs';
import { installSdk } from './sdks.mjs';
import { startStandard, wantsStandard } from './standard-system.mjs';

const has = (program) =>
  process.env.PATH.split(delimiter).some((folder) => existsSync(join(folder, program)));

const onLinux = process.platform === 'linux';
const usesDocker = (process.env.CUTTLE_SANDBOX || (onLinux ? 'bubblewrap' : 'docker')) === 'docker';

/** Each need, and its packages by package manager. */
const BUBBLEWRAP = [
  { met: has('bwrap'), all: 'bubblewrap' },
  { met: has('git'), all: 'git', optional: true },
  { met: has('curl'), all: 'curl', optional: true },
];
const SYSTEM_BUILDER = [
  { met: has('mmdebstrap') || !has('apt-get'), all: 'mmdebstrap', optional: true },
  { met: has('newuidmap') || !has('apt-get'), all: 'uidmap', optional: true },
];
const COMPILER = [
  { met: has('python3'), all: 'python3', pacman: 'python', optional: true },
  { met: has('make'), all: 'make', optional: true },
  { met: has('g++'), all: 'gcc-c++', 'apt-get': 'g++', pacman: 'gcc', optional: true },
];
const TESTS = [
  {
    met: existsSync('/usr/lib/postgresql') || has('initdb'),
    all: 'postgresql-server',
    'apt-get': 'postgresql',
    pacman: 'postgresql',
    optional: true,
  },
  { met: has('pgbouncer') || existsSync('/usr/sbin/pgbouncer'), all: 'pgbouncer', optional: true },
  { met: existsSync('/usr/sbin/debootstrap'), all: 'debootstrap', optional: true },
  { met: has('docker-registry') || !has('apt-get'), all: 'docker-registry', optional: true },
  { met: has('busybox'), all: 'busybox', 'apt-get': 'busybox-static', optional: true },
  { met: has('zstd'), all: 'zstd', optional: true },
  { met: has('podman'), all: 'podman', optional: true },
  { met: has('runc') || existsSync('/usr/sbin/runc'), all: 'runc', optional: true },
  { met: has('ip') || existsSync('/usr/sbin/ip'), all: 'iproute2', dnf: 'iproute', optional: true },
  // Sandboxes see only the system's own.
  { met: existsSync('/usr/bin/python3'), all: 'python3', pacman: 'python', optional: true },
  { met: existsSync('/usr/bin/mvn'), all: 'maven', optional: true },
  { met: has('pip3'), all: 'python3-pip', pacman: 'python-pip', optional: true },
  { met: has('chromium') || has('chromium-browser'), all: 'chromium', optional: true },
  { met: has('fc-match'), all: 'fontconfig', optional: true },
  { met: has('strace'), all: 'strace', optional: true },
  { met: has('openssl'), all: 'openssl', optional: true },
  { met: has('pgrep'), all: 'procps-ng', 'apt-get': 'procps', zypper: 'procps', optional: true },
];
/** Debian packages this part of Python apart. */
const pythonVenv = () => ({
  met: !has('apt-get') || spawnSync('python3', ['-c', 'import ensurepip']).status === 0,
  all: 'python3-venv',
  optional: true,
});
const JDK = {
  met: has('javac'),
  all: 'java-devel',
  'apt-get': 'default-jdk-headless',
  pacman: 'jdk-openjdk',
  optional: true,
};

const INSTALL = {
  'apt-get': [['update'], ['install', '-y', '--no-install-recommends']],
  dnf: [['install', '-y']],
  pacman: [['-S', '--needed', '--noconfirm']],
  zypper: [['install', '-y']],
};

function run(...command) {
  console.error(`+ ${command.join(' ')}`);
  const env = { DEBIAN_FRONTEND: 'noninteractive', ...process.env };
  return spawnSync(command[0], command.slice(1), { stdio: ['inherit', 2, 2], env }).status === 0;
}

function fail(message) {
  console.error(message);
  process.exit(1);
}

function installPrograms(needs) {
  const missing = needs.filter(({ met }) => !met);
  if (missing.length === 0) return;
  const manager = Object.keys(INSTALL).find(has);
  const packages = missing.map((need) => need[manager] ?? need.all);
  const sudo = process.getuid() === 0 ? [] : ['sudo'];
  const steps = INSTALL[manager] ?? [];
  const results = steps.map((step) =>
    run(...sudo, manager, ...step, ...(step === steps.at(-1) ? packages : [])),
  );
  if (results.at(-1)) return;

  const message = `Could not install ${packages.join(', ')}. Install that with your system's package manager.`;
  if (process.env.CI || missing.some(({ optional }) => !optional)) fail(message);
  console.error(`${message} Going on without it.`);
}

/** The SQLite addon is built for one version of Node, so that is part of what must not have changed. */
function installPackages() {
  const stamp = 'node_modules/.cuttle-installed';
  const wanted = `${createHash('sha256').update(readFileSync('package-lock.json')).digest('hex')} ${process.versions.modules}`;
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === wanted) return;
  if (onLinux) installPrograms(COMPILER);
  // With scripts, npm would also run `prepare`, whose types only the published package needs.
  if (!run('npm', 'ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'))
    fail('npm ci failed. Its output is above.');
  console.error("Installing SQLite's addon. If it has to be compiled, this takes a few minutes.");
  const { allowScripts } = JSON.parse(readFileSync('package.json', 'utf8'));
  if (!run('npm', 'rebuild', ...Object.keys(allowScripts))) fail('npm rebuild failed. Its output is above.');
  writeFileSync(stamp, wanted);
}

/** A config file may name another image. If this one is needed and cannot be built, the server says what to do. */
function buildImage() {
  const engine = ['docker', 'podman'].find(has);
  if (!engine || process.env.CUTTLE_CONFIG) return;
  if (spawnSync(engine, ['image', 'inspect', 'cuttle-sandbox'], { stdio: 'ignore' }).status !== 0)
    run(engine, 'build', '-t', 'cuttle-sandbox', 'deploy/sandbox');
}

if (process.platform === 'win32')
  fail('On Windows, run Cuttle in WSL 2. See docs/reference/server/docker.md.');
const forTests = process.argv.includes('--tests');
const usesSystems = forTests || (onLinux && (process.env.CUTTLE_SANDBOX || 'bubblewrap') === 'bubblewrap');
const buildsStandard = usesSystems && wantsStandard(forTests);
if (forTests) {
  if (!onLinux) fail('The tests need Linux.');
  installPrograms([...BUBBLEWRAP, ...SYSTEM_BUILDER, ...TESTS, pythonVenv()]);
  // This goes on beside the other installs, and the script ends after it. If it fails, the tests that need it say why.
  if (process.getuid() === 0) debianTarball().catch(() => {});
  installCondaPrograms({ has, run, fail });
  installSdk('python', { has, run, fail });
  installNpmPrograms({ has, run, fail });
} else if (usesDocker) buildImage();
else installPrograms([...BUBBLEWRAP, ...(buildsStandard ? SYSTEM_BUILDER : [])]);
const finishStandard = buildsStandard && !process.argv.includes('--no-system') && startStandard();
if (process.argv.includes('--programs')) {
  installPrograms([JDK]);
  for (const language of ['go', 'java']) installSdk(language, { has, run, fail });
  installSchemathesis({ run, fail });
}
if (process.argv.includes('--live') && !process.env.CUTTLE_MODEL_API_KEY && !process.env.CUTTLE_LIVE_CONFIG) {
  installLlama({ has, run, fail });
  installNpmPrograms({ has, run, fail });
}
installPackages();
if (forTests && hasReleaseCommit()) buildRelease();
for (const script of ['scripts/build.mjs', 'scripts/build-responses.mjs'])
  if (!run('node', script)) fail('The build failed. Its output is above.');
if (finishStandard && !(await finishStandard()) && forTests && process.env.CI) fail('The tests need it.');
