// What differs for a runner whose sandbox has a machine.

import { chmodSync, chownSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { isResumed } from './handover.js';
import { AGENT_ID, ID_SHIFT, MACHINE } from './machine-layout.js';
import { HOME, KEPT_IN_HOME, MEMORY_DIR, SAVED_FOLDERS, SKILLS_DIR } from './protocol.js';

export const hasMachine = existsSync(MACHINE.variables);

/** What the agent's programs start with. */
export const agentVariables: NodeJS.ProcessEnv = hasMachine
  ? JSON.parse(readFileSync(MACHINE.variables, 'utf8'))
  : process.env;

/** Options for starting a helper of the runner's own, so that the agent cannot reach it either. */
export const AS_RUNNER = hasMachine ? { uid: 0, gid: 0 } : {};

/** A folder in memory, which is out of the agent's reach where anything is. */
export const SCRATCH = hasMachine ? MACHINE.scratch : '/dev/shm';

/** Hands a new sandbox's folders to the machine's users. From then on, what the runner writes belongs to the agent. */
export function settleIn(): void {
  if (!hasMachine) return;
  const [root, agent] = [ID_SHIFT, AGENT_ID + ID_SHIFT];
  for (const path of [...(isResumed ? [] : ['', '/proc']), '/tmp', '/run', '/run/lock', '/dev/shm'])
    chownSync(MACHINE.root + path, root, root);
  for (const path of [...(isResumed ? [] : savedFolders()), ...otherFolders()]) {
    try {
      chownSync(path, agent, agent);
    } catch {
      // It is not there, or is mounted read-only.
    }
  }
  // As on any machine, every user may write here.
  chmodSync('/var/tmp', 0o1777);
  process.setegid?.(agent);
  process.seteuid?.(agent);
}

function savedFolders(): string[] {
  return [
    ...Object.values(SAVED_FOLDERS),
    ...Object.values(KEPT_IN_HOME).map((name) => `${HOME}/${name}`),
    `${SAVED_FOLDERS.session}/outputs`,
    SKILLS_DIR,
  ];
}

function otherFolders(): string[] {
  return [...readdirSync(MEMORY_DIR).map((name) => `${MEMORY_DIR}/${name}`), '/opt/packages'];
}
