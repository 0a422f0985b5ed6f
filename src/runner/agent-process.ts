// How the runner starts the agent's programs: in the machine if the sandbox has one, and otherwise beside itself.

import type { ChildProcess, IOType } from 'node:child_process';
import { constants } from 'node:os';
import { Writable } from 'node:stream';
import { spawnLimited } from './limits.js';
import { AS_RUNNER, agentVariables, hasMachine } from './machine.js';
import { AGENT_ID, MACHINE, MACHINE_CAPABILITIES, MACHINE_USERS_FD } from './machine-layout.js';

/**
 * It starts in `/`, in a session of its own. In a machine, the process that this gives only waits for the program,
 * and ends as the program does. There, it takes `leadsSession` for the program to be one that can take a terminal.
 */
export function spawnAsAgent(
  [program = '', ...args]: string[],
  stdio: (IOType | number)[],
  { leadsSession = false } = {},
): ChildProcess {
  const options = { cwd: '/', detached: true };
  if (!hasMachine) return spawnLimited(program, args, { ...options, stdio, env: agentVariables });
  const entry = [
    ...['--userns', String(stdio.length), '--uid', String(AGENT_ID), '--gid', String(AGENT_ID)],
    ...['--dev-bind', MACHINE.root, '/', '--bind', '/proc', '/proc', '--cap-drop', 'ALL'],
    ...(leadsSession ? ['--new-session'] : []),
    ...MACHINE_CAPABILITIES.flatMap((name) => ['--cap-add', `CAP_${name.toUpperCase()}`]),
    ...Object.entries(agentVariables).flatMap(([name, value = '']) => ['--setenv', name, value]),
  ];
  // Its options come through a pipe. On its command line, they would match many a `pkill -f`.
  const optionsFd = stdio.length + 1;
  const child = spawnLimited(MACHINE.bubblewrap, ['--args', String(optionsFd), '--', program, ...args], {
    ...options,
    ...AS_RUNNER,
    stdio: [...stdio, MACHINE_USERS_FD, 'pipe'],
    env: {},
  });
  const pipe = child.stdio.at(optionsFd);
  if (pipe instanceof Writable) pipe.on('error', () => {}).end(`${entry.join('\0')}\0`);
  return child;
}

/** Tells its exit code, as a shell would. */
export function onExitCode(child: ChildProcess, ended: (code: number) => void): void {
  child.on('error', () => ended(126));
  child.on('exit', (code, name) => ended(code ?? 128 + (name ? constants.signals[name] : 0)));
}
