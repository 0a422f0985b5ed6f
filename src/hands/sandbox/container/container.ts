// What a sandbox that is made from an image has in it, whether Docker or Kubernetes runs it.

import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { buffer } from 'node:stream/consumers';
import { pack } from 'tar-stream';
import { MB } from '../../../base/units.js';
import type { Config } from '../../../config/config.js';
import { HOME, SAVED_FOLDERS, SETTINGS_DIR, WORKSPACE } from '../../../runner/protocol.js';
import { type Recipe, traitsOf } from '../../../session/held-hand.js';
import { PACKAGES_DIR } from '../provider.js';

const require = createRequire(import.meta.url);

/** A builder is root, so that what it installs is not the agent's to change. */
export type ContainerRole = 'sandbox' | 'builder' | 'apt builder';

export const AGENT = 1000;
/** The user of Docker's relay, whose process and folder the agent therefore cannot touch. */
export const RELAY_USER = 65531;

export const INSTALLATION_LABEL = 'cuttle.installation';
export const SANDBOX_LABEL = 'cuttle.sandbox';

export const CUTTLE_DIR = '/opt/cuttle';
const RUNNER_SCRIPT = `${CUTTLE_DIR}/runner.cjs`;
const KEEPER_SCRIPT = `${CUTTLE_DIR}/keeper.cjs`;
/** Where the keeper can write the read-only mount points. The agent has no way in. */
export const KEEPER_DIR = '/opt/cuttle-mounts';
export const KEEPER_COMMAND = [
  'node',
  '--v8-pool-size=1',
  '--max-semi-space-size=4',
  KEEPER_SCRIPT,
  KEEPER_DIR,
];
export const CONTROL_DIR = `${CUTTLE_DIR}/control`;
const SOCKET = `${CONTROL_DIR}/runner.sock`;
/** A builder writes this as it starts, so it is wherever its packages are. */
export const BUILDER_MARK = `${PACKAGES_DIR}/.built`;

type Engine = 'docker' | 'kubernetes';

export function imageRefusal(
  image: string | null | undefined,
  engine: Engine,
  limits: Config['sandboxes'],
): string | undefined {
  const allowed = [limits[engine].image, ...limits[engine].other_images];
  if (!image || allowed.includes(image)) return undefined;
  return `config.image: Must be one of ${allowed.join(', ')}. The operator can add more, in sandboxes.${engine}.other_images.`;
}

/** The list is checked again here, since it may have shrunk, or the recipe have come from another server. */
export function imageOf(recipe: Recipe, engine: Engine, limits: Config['sandboxes']): string {
  const image = traitsOf(recipe).sandbox?.image;
  const refusal = imageRefusal(image, engine, limits);
  if (refusal) throw new Error(refusal);
  return image ?? limits[engine].image;
}

/** A program for an exec to run. When `script` calls `join()`, its input and output are joined to the runner's socket. */
export function relayCommand(script: string): string[] {
  const program = `process.title = 'cuttle-relay';
    function join() {
      const runner = net.connect('${SOCKET}');
      process.stdin.on('end', () => process.exit()).pipe(runner);
      runner.on('close', () => process.exit()).pipe(new net.Socket({ fd: 1, readable: false }));
    }
    ${script}`;
  return ['node', '--v8-pool-size=1', '--eval', program];
}

/**
 * The shell is process 1: it reaps orphans, and when the runner ends it ends, and the whole sandbox with it.
 * The variables are set here and not on the container, so that the relay never looks in the agent's folders.
 */
export function startScript(role: ContainerRole, { disk_mb }: Config['sandboxes']): string {
  return `
    for program in node /bin/bash git /usr/bin/mkfifo; do
      [ -x "$(command -v $program)" ] || { echo "It has no $program." >&2; exit 1; }
    done
    ulimit -c 0; ulimit -f ${(disk_mb * MB) / 512}
    export HOME=${HOME} USER=agent SHELL=/bin/bash LANG=C.UTF-8 TERM=dumb
    export PATH="$HOME/.local/bin:$PATH" NPM_CONFIG_PREFIX="$HOME/.local" PIP_BREAK_SYSTEM_PACKAGES=1
    ${role === 'sandbox' ? '' : `: > ${BUILDER_MARK}`}
    cd ${WORKSPACE} && node ${RUNNER_SCRIPT} ${SOCKET}; exit`;
}

type Programs = Record<string, Buffer>;

/** By their paths in a sandbox. Read them once, so that an upgrade on disk cannot give a server those of another version. */
export function readPrograms(): Programs {
  return {
    [RUNNER_SCRIPT]: readFileSync(require.resolve('#runner')),
    [KEEPER_SCRIPT]: readFileSync(require.resolve('#keeper')),
  };
}

/** A tar archive of the programs and the sandbox's folders, to unpack at the root. `open` are further folders, which anyone can write. */
export function containerFiles(
  role: ContainerRole,
  programs: Programs,
  open: string[] = [],
): Promise<Buffer> {
  const archive = pack();
  const folder = (path: string, owner: number, mode = 0o755): void =>
    void archive.entry({ type: 'directory', name: `${path.slice(1)}/`, uid: owner, gid: owner, mode });
  folder(CUTTLE_DIR, 0);
  folder(CONTROL_DIR, RELAY_USER, 0o733);
  // A tmpfs takes the mode of the folder under it, if there is one, as in a layer.
  folder(SETTINGS_DIR, 0, 0o1777);
  folder(KEEPER_DIR, 0, 0o700);
  for (const [path, code] of Object.entries(programs))
    archive.entry({ name: path.slice(1), mode: 0o444 }, code);
  if (role !== 'sandbox') folder(PACKAGES_DIR, 0);
  else
    for (const path of [...Object.values(SAVED_FOLDERS), `${SAVED_FOLDERS.session}/outputs`])
      folder(path, AGENT);
  for (const path of open) folder(path, 0, 0o777);
  archive.finalize();
  return buffer(archive);
}
