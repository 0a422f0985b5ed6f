// The terms in which a bubblewrap sandbox is described. It sees nothing of the host that its plan does not name.

import { existsSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import { HOME } from '../../../runner/protocol.js';
import { adviceFor } from './advice.js';

export interface BindMount {
  source: string;
  target: string;
  writable?: boolean;
}

/** What a kind of sandbox adds to those parts that all have. */
export interface Plan {
  mounts: BindMount[];
  /** Files of Cuttle's own, by their paths in the sandbox. */
  files: Record<string, string>;
  /** For bubblewrap. */
  options: string[];
  /** Whether it needs this user's range of ids. */
  hasManyUsers: boolean;
  /** Goes before the runner's command. */
  prefix: string[];
}

/** Where the programs are that Cuttle puts before the system's. */
export const WRAPPERS = '/opt/cuttle/bin';

/** The text of `/etc/hosts`, on every system. */
export const ETC_HOSTS = '127.0.0.1 localhost sandbox\n::1 localhost\n';

/** The agent's variables on every system. `path` is where that system has its programs. */
export function baseVariables(path: string): Record<string, string> {
  return {
    HOME,
    USER: 'agent',
    SHELL: '/bin/bash',
    PATH: `${HOME}/.local/bin:${WRAPPERS}:${path}`,
    LANG: 'C.UTF-8',
    TERM: 'dumb',
    // Without `sudo`, npm and pip install in the home folder.
    NPM_CONFIG_PREFIX: `${HOME}/.local`,
    PIP_BREAK_SYSTEM_PACKAGES: '1',
  };
}

/** Unassigned by Debian, Fedora and systemd, and within what a container is given. */
const UNPRIVILEGED_ID = 65531;

/** Who runs a sandbox on the host, if not the server's own user. */
export function sandboxOwner(): number | undefined {
  return process.getuid?.() === 0 ? UNPRIVILEGED_ID : undefined;
}

export function findProgram(name: string): string {
  const folders = (process.env.PATH ?? '').split(delimiter);
  const found = folders.map((folder) => resolve(folder, name)).find((path) => existsSync(path));
  if (found === undefined) throw new Error(adviceFor(`${name} is not on the PATH`));
  return found;
}
