// What makes an image's files a system that a sandbox can run on. Done twice, it changes nothing more.

import { posix } from 'node:path';
import { CA_BUNDLE, CARGO_CONFIG, HOME, SETTINGS_DIR, WORKSPACE } from '../../../runner/protocol.js';
import { CHROMIUM_FLAGS } from '../bubblewrap/host-programs.js';
import { ETC_HOSTS, WRAPPERS } from '../bubblewrap/plan.js';
import { PACKAGES_DIR } from '../provider.js';
import { type Attributes, type FileTree, newFile, newFolder, newSymlink } from './file-tree.js';
import { lendPrograms } from './lent-programs.js';
import { type SystemManifest, USUAL_PATH } from './systems.js';
import { bytesOf } from './tar-file.js';

const AGENT = { uid: 1000, gid: 1000 };
const SHARED = { mode: 0o1777 };

/** Things are mounted on these, so each is an empty folder, and no link is on the way to it. */
const MOUNT_POINTS: Record<string, Partial<Attributes>> = {
  [WORKSPACE]: AGENT,
  [HOME]: AGENT,
  [PACKAGES_DIR]: {},
  '/opt/cuttle': {},
  '/mnt': {},
  '/tmp': SHARED,
  '/var/tmp': SHARED,
  '/run': {},
  '/proc': {},
  '/sys': {},
  '/dev': {},
};

const FOR_APT = {
  // apt reads none of the variables that name the proxy's certificate.
  '/etc/apt/apt.conf.d/99cuttle': newFile(
    `Acquire::https::CaInfo "${CA_BUNDLE}";\nAPT::Sandbox::User "root";\n`,
  ),
  // Installing a service does not start it. `service` does not ask this.
  '/usr/sbin/policy-rc.d': newFile('#!/bin/sh\nexit 101\n', { mode: 0o755 }),
};

const DAEMON_TOOL = '/sbin/start-stop-daemon';

/** Root may not see which program another user's process runs. Left to itself, `service` would find no daemon to stop. */
const DAEMON_WRAPPER = `#!/bin/bash
given=("$@") others=() program= pidfile= startas=
while (($#)) && [[ $1 != -- ]]; do
  case $1 in
    --exec=* | --pidfile=* | --startas=*) set -- "\${1%%=*}" "\${1#*=}" "\${@:2}"; continue ;;
    -x | --exec) program=$2; shift 2; continue ;;
    -p | --pidfile) pidfile=$2 ;;
    -a | --startas) startas=$2 ;;
  esac
  others+=("$1"); shift
done
if [[ $program ]] && pid=$(head -1 "$pidfile") && name=$(< "/proc/$pid/comm") && ! readlink "/proc/$pid/exe" > /dev/null &&
  [[ $name && \${program##*/} == "$name"* ]]; then
  given=(--name "$name" --startas "\${startas:-$program}" "\${others[@]}" "$@")
fi 2> /dev/null
exec -a start-stop-daemon ${DAEMON_TOOL}.real "\${given[@]}"
`;

const WELL_KNOWN =
  `apk apt-get cargo curl dnf g++ gcc gem git git-lfs go java jq make mvn node npm pip pip3 python
  python3 rg ruby sqlite3`.split(/\s+/);

/** An ELF file's magic number, word size and byte order, and then its machine. */
const elfKind = (bytes: Buffer): string => bytes.toString('hex', 0, 6) + bytes.toString('hex', 18, 20);

/** Throws, with the reason, if it cannot be one. */
export function adapt(tree: FileTree): void {
  for (const folder of ['/etc', '/home', '/opt', '/var']) makeReal(tree, folder);
  for (const [path, attributes] of Object.entries(MOUNT_POINTS)) tree.set(path, newFolder(attributes));
  checkShell(tree);
  lendPrograms(tree);
  addAgent(tree);
  tree.set('/etc/hosts', newFile(ETC_HOSTS));
  tree.set('/etc/hostname', newFile('sandbox\n'));
  tree.remove('/etc/resolv.conf');
  // Cargo looks in every folder above a project, and above its own home.
  tree.set('/.cargo/config.toml', newSymlink(`${SETTINGS_DIR}/${CARGO_CONFIG}`));
  tree.set('/usr/bin/sudo', newSymlink(`${WRAPPERS}/sudo`));
  tree.set('/etc/profile.d/00-cuttle.sh', newSymlink('/opt/cuttle/profile.sh'));
  for (const [path, text] of Object.entries(CHROMIUM_FLAGS)) tree.set(path, newFile(text));
  wrapDaemonTool(tree);
  if (tree.find('/usr/bin/apt-get')) for (const [path, file] of Object.entries(FOR_APT)) tree.set(path, file);
}

export function describe(
  tree: FileTree,
  env: Record<string, string>,
): Pick<SystemManifest, 'release' | 'programs'> {
  const text = String(tree.read('/etc/os-release') ?? tree.read('/usr/lib/os-release') ?? '');
  const folders = [...(env.PATH?.split(':') ?? []), ...USUAL_PATH];
  return {
    release: /^PRETTY_NAME=["']?([^"'\p{C}]{1,100})/mu.exec(text)?.[1] ?? 'Linux',
    programs: WELL_KNOWN.filter((name) =>
      folders.some((folder) => tree.find(`${folder}/${name}`)?.type === 'file'),
    ),
  };
}

/** In place of a link to a folder, it leaves a folder of links to what that holds. */
function makeReal(tree: FileTree, path: string): void {
  const [old, linked] = [tree.entry(path), tree.find(path)];
  if (old?.type === 'directory') return;
  tree.set(path, newFolder());
  if (old?.type !== 'symlink' || linked?.type !== 'directory') return;
  for (const name of [...linked.children.keys()])
    tree.set(`${path}/${name}`, newSymlink(posix.resolve('/', old.target, name)));
}

function wrapDaemonTool(tree: FileTree): void {
  const real = tree.entry(`${DAEMON_TOOL}.real`) ?? tree.entry(DAEMON_TOOL);
  if (real?.type !== 'file') return;
  tree.set(`${DAEMON_TOOL}.real`, real);
  tree.set(DAEMON_TOOL, newFile(DAEMON_WRAPPER, { mode: 0o755 }));
}

function checkShell(tree: FileTree): void {
  const shell = tree.read('/bin/sh');
  if (!shell) throw new Error('It has no /bin/sh, so no command could run in it.');
  const own = bytesOf({ path: process.execPath, start: 0, size: 20 });
  if (elfKind(shell) !== elfKind(own))
    throw new Error("Its /bin/sh is not a program for this machine's processor.");
}

/** The agent takes the place of whoever has its name or its id. */
function addAgent(tree: FileTree): void {
  const rewrite = (path: string, root: string, agent: string, hasIds = true): void => {
    const lines = String(tree.read(path) ?? '').split('\n');
    const others = lines.filter((line) => {
      const [name, , id] = line.split(':');
      return name && name !== 'agent' && !(hasIds && Number(id) === AGENT.uid);
    });
    const all = [...(others.some((line) => line.startsWith('root:')) ? [] : [root]), ...others, agent];
    const old = tree.find(path);
    tree.set(path, newFile(`${all.join('\n')}\n`, old?.type === 'file' ? old : {}));
  };
  rewrite(
    '/etc/passwd',
    'root:x:0:0:root:/root:/bin/sh',
    `agent:x:${AGENT.uid}:${AGENT.gid}::${HOME}:/bin/bash`,
  );
  rewrite('/etc/group', 'root:x:0:', `agent:x:${AGENT.gid}:`);
  if (tree.entry('/etc/shadow')) rewrite('/etc/shadow', 'root:*:::::::', 'agent:*:::::::', false);
  if (tree.entry('/etc/gshadow')) rewrite('/etc/gshadow', 'root:*::', 'agent:*::', false);
}
