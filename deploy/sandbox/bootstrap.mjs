// Makes the files of the `standard` system, from this machine's own release and mirrors: node bootstrap.mjs OUT.tar
// `cuttle rootfs` runs it, and so does `npm start` while npm installs. So it may import nothing from npm.

import { execFileSync, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const SELF = fileURLToPath(import.meta.url);
const HERE = dirname(SELF);
const PYTHON_RECIPE = ['install-python-packages.sh', 'python-packages.txt'];
const COMPONENTS = /^(main|contrib|non-free|non-free-firmware|restricted|universe|multiverse)$/;

const DPKG_SETTINGS = [
  'force-unsafe-io',
  ...['doc', 'info', 'locale', 'man'].map((folder) => `path-exclude=/usr/share/${folder}/*`),
  'path-include=/usr/share/doc/*/copyright',
  // Some packages, such as Java's, make links in these.
  'path-include=/usr/share/man/man[1-9]',
];

const COMPRESSED_LISTS = 'Acquire::GzipIndexes "true";';

/** What apt leaves behind would be saved with every session that installs something. */
const APT_SETTINGS = [
  'APT::Install-Recommends "false";',
  'APT::Keep-Downloaded-Packages "false";',
  COMPRESSED_LISTS,
  'Acquire::Languages "none";',
  'Dir::Cache::pkgcache "";',
  'Dir::Cache::srcpkgcache "";',
];

/** The libraries that every system with a C++ compiler has. */
const COMMON_LIBRARY = /^(ld-.*|lib(c|m|dl|rt|pthread|atomic|gcc_s|stdc\+\+))[.-]/;

const output = (program, ...args) => execFileSync(program, args, { encoding: 'utf8' });
const quoted = (word) => `'${word.replaceAll("'", "'\\''")}'`;
const recipeFile = (name) => readFileSync(join(HERE, name), 'utf8');

/** The distribution's own among apt's sources, the release itself first, with no user or password. */
export function sourcesOf(targets, release) {
  const suites = [release, `${release}-updates`, `${release}-security`];
  const sources = [...new Set(targets.split('\n'))]
    .flatMap((line) => {
      const [address = '', suite = '', component = ''] = line.split(' ');
      const url = URL.parse(address);
      const fits = url?.protocol.startsWith('http') && suites.includes(suite) && COMPONENTS.test(component);
      return url && fits ? { url: url.origin + url.pathname, suite, component } : [];
    })
    .sort((a, b) => suites.indexOf(a.suite) - suites.indexOf(b.suite));
  if (sources[0]?.suite !== release)
    throw new Error(`This machine's apt settings name no http or https mirror for its release, ${release}.`);
  return sources;
}

/** A distribution that is made from Ubuntu, such as Mint, gets Ubuntu. */
function ownRelease() {
  const text = readFileSync('/etc/os-release', 'utf8');
  return (/^UBUNTU_CODENAME="?(\w+)/m.exec(text) ?? /^VERSION_CODENAME="?(\w+)/m.exec(text))?.[1];
}

function ownSources(release) {
  const format = '$(REPO_URI) $(RELEASE) $(COMPONENT)';
  const targets = output('apt-get', 'indextargets', '--no-release-info', '--format', format);
  return sourcesOf(targets, release).map(({ url, suite, component }) => `deb ${url} ${suite} ${component}`);
}

function ownAptSettings(names) {
  return output('apt-config', 'dump')
    .split('\n')
    .filter((line) => names.test(line));
}

/** Hooks that copy in the Node that runs this. There are none if it needs libraries of its own, or has no npm. */
function nodeHooks() {
  const prefix = dirname(dirname(process.execPath));
  const [npm, headers] = [join(prefix, 'lib/node_modules/npm'), join(prefix, 'include/node')];
  const libraries = readFileSync('/proc/self/maps', 'utf8').match(/[^/\n]+\.so(\.[\d.]+)?$/gm) ?? [];
  if (!existsSync(npm) || !libraries.every((name) => COMMON_LIBRARY.test(name))) return [];
  return [
    'mkdir -p "$1/usr/local/lib/node_modules"',
    `upload ${quoted(process.execPath)} /usr/local/bin/node`,
    `copy-in ${quoted(realpathSync(npm))} /usr/local/lib/node_modules`,
    ...(existsSync(headers) ? [`copy-in ${quoted(realpathSync(headers))} /usr/local/include`] : []),
    `cd "$1/usr/local" && chmod 755 bin/node && chown -hR 0:0 bin include lib/node_modules &&
     for name in npm npx; do ln -s ../lib/node_modules/npm/bin/$name-cli.js bin/$name; done`,
  ];
}

/** pip trusts what this machine trusts, for this one install. */
function pythonHooks() {
  const certificates = process.env.PIP_CERT || '/etc/ssl/certs/ca-certificates.crt';
  return [
    ...PYTHON_RECIPE.map((name) => `upload ${quoted(join(HERE, name))} /tmp/${name}`),
    `upload ${quoted(certificates)} /tmp/certificates.crt`,
    `PIP_CERT=/tmp/certificates.crt chroot "$1" sh /tmp/${PYTHON_RECIPE[0]} >&2 ||
     { echo 'pip could not install the Python libraries. If PyPI is out of reach, name a mirror in PIP_INDEX_URL.' >&2; exit 1; }`,
  ];
}

/** Two builds with the same /etc/cuttle-build are the same system, so its id is made from that. */
function describingHook() {
  const recipe = createHash('sha256');
  for (const name of ['bootstrap.mjs', 'apt-packages.txt', ...PYTHON_RECIPE]) recipe.update(recipeFile(name));
  const script = `export LC_ALL=C; echo recipe ${recipe.digest('hex')}; node --version; npm --version
    cat /etc/apt/sources.list; dpkg --print-architecture; dpkg-query --show
    ls /usr/local/lib/python3*/dist-packages | grep dist-info`;
  return `HOME=/tmp chroot "$1" sh -ec ${quoted(script)} > "$1/etc/cuttle-build"`;
}

function environment() {
  const passed = Object.entries(process.env).filter(([name]) => /^(https?|no)_proxy$/i.test(name));
  const pipSetting = ['-m', 'pip', 'config', 'get', 'global.index-url'];
  const index =
    process.env.PIP_INDEX_URL || spawnSync('python3', pipSetting, { encoding: 'utf8' }).stdout?.trim();
  return {
    ...Object.fromEntries(passed),
    ...(index && { PIP_INDEX_URL: index }),
    PATH: '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin',
    // The system's users must be able to reach it, and /tmp may be in memory.
    TMPDIR: '/var/tmp',
  };
}

function bootstrap(tarball) {
  if (!existsSync('/usr/bin/apt-get'))
    throw new Error(
      'The standard system can be built only on Debian or Ubuntu. Elsewhere, load a build from such a machine, or pull an image:\n' +
        '  cuttle rootfs --from docker.io/library/node:22-bookworm --name standard',
    );
  if (!existsSync('/usr/bin/mmdebstrap'))
    throw new Error('This machine has no mmdebstrap. Install it: sudo apt-get install mmdebstrap uidmap');

  const release = ownRelease() ?? 'which has no name';
  const node = nodeHooks();
  const packages = [
    ...recipeFile('apt-packages.txt').replace(/#.*/g, '').trim().split(/\s+/),
    ...(node.length > 0 ? [] : ['nodejs', 'npm']),
  ];
  // A mirror that is a snapshot needs these in the sandbox too. The proxy, which may have a password, is for the build alone.
  const dateChecks = ownAptSettings(/^Acquire::Check-(Date|Valid-Until) /i);
  const forBuild = [COMPRESSED_LISTS, ...dateChecks, ...ownAptSettings(/^Acquire::https?::Proxy/i)];
  const aptSettings = [...APT_SETTINGS, ...dateChecks];
  const options = [
    ...['--mode=unshare', '--variant=apt', '--format=tar', '--skip=cleanup/apt/lists'],
    `--include=${packages.join(',')}`,
    ...DPKG_SETTINGS.map((setting) => `--dpkgopt=${setting}`),
    ...forBuild.map((setting) => `--aptopt=${setting}`),
    ...[
      `printf '%s\\n' ${aptSettings.map(quoted).join(' ')} > "$1/etc/apt/apt.conf.d/99mmdebstrap"`,
      `echo 'debconf debconf/frontend select Noninteractive' | chroot "$1" debconf-set-selections`,
      ...node,
      ...pythonHooks(),
      describingHook(),
    ].map((hook) => `--customize-hook=${hook}`),
  ];
  process.umask(0o022);
  const { status } = spawnSync('mmdebstrap', [...options, release, tarball, '-'], {
    input: `${ownSources(release).join('\n')}\n`,
    stdio: ['pipe', 2, 2],
    env: environment(),
    cwd: '/',
  });
  if (status !== 0) throw new Error('mmdebstrap failed. Its output is above.');
}

if (realpathSync(process.argv[1]) === SELF)
  try {
    bootstrap(process.argv[2]);
  } catch (error) {
    console.error(error.message);
    process.exitCode = 1;
  }
