// Giving a bubblewrap this user's range of ids. It says when it has made its namespace, and waits until the ids are there.

import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { Duplex } from 'node:stream';
import { text } from 'node:stream/consumers';
import { ID_SHIFT } from '../../../runner/machine-layout.js';
import { ID_COUNT, ownIdRange, writeIdMap } from '../systems/ids.js';
import { findProgram, sandboxOwner } from './plan.js';

/** It tells its pid on the pipe `status`, and waits on `block`. If it has failed already, this does nothing, and its stderr says why. */
export async function giveIds(child: ChildProcess, status: number, block: number): Promise<void> {
  const [told, waiting] = [child.stdio.at(status), child.stdio.at(block)];
  if (!(told instanceof Duplex && waiting instanceof Duplex))
    throw new Error('bubblewrap was given no pipes.');
  for (const pipe of [told, waiting]) pipe.on('error', () => {});
  try {
    const [said] = await Promise.race([once(told, 'data'), once(told, 'close')]);
    const pid = /"child-pid": (\d+)/.exec(String(said))?.[1];
    if (!pid) return;
    const { uid, gid } = ownIdRange();
    await Promise.all([
      writeIdMap(Number(pid), 'uid', idMap(sandboxOwner() ?? process.getuid?.() ?? 0, uid)),
      writeIdMap(Number(pid), 'gid', idMap(sandboxOwner() ?? process.getgid?.() ?? 0, gid)),
    ]);
  } finally {
    waiting.end('.');
  }
}

/** Id 0 is the host's `own`, and the range follows it. */
function idMap(own: number, first: number): number[][] {
  return [
    [0, own, 1],
    [ID_SHIFT, first, ID_COUNT],
  ];
}

/** Runs a command that can enter and remove whatever a sandbox has made, even when this user is not root. */
export async function runOverSandboxFiles(command: string[]): Promise<{ output: string; problem?: string }> {
  const [isRoot, hasRange] = [sandboxOwner() !== undefined, hasIdRange()];
  const namespace = [
    ...['--unshare-user', '--uid', '0', '--gid', '0', '--cap-add', 'ALL', '--dev-bind', '/', '/'],
    ...(hasRange ? ['--info-fd', '3', '--userns-block-fd', '4'] : []),
  ];
  const [program = '', ...args] = isRoot ? command : [findProgram('bwrap'), ...namespace, '--', ...command];
  const child = spawn(program, args, {
    stdio: ['ignore', 'pipe', 'pipe', 'pipe', 'pipe'],
    env: { PATH: '/usr/bin:/bin' },
  });
  const [output, complaints, [code]] = await Promise.all([
    child.stdout ? text(child.stdout) : '',
    child.stderr ? text(child.stderr) : '',
    once(child, 'exit'),
    !isRoot && hasRange && giveIds(child, 3, 4),
  ]);
  for (const stream of child.stdio) stream?.destroy();
  return code === 0 ? { output } : { output, problem: complaints };
}

function hasIdRange(): boolean {
  try {
    ownIdRange();
    return true;
  } catch {
    return false;
  }
}
