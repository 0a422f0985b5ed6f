// A system's files belong to a range of ids, so their user can make, read and delete them only in a namespace that has it.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { userInfo } from 'node:os';
import { Duplex, type Readable, type Writable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { messageOf } from '../../../wire/errors.js';
import { ID_COUNT, ownIdRange, writeIdMap } from './ids.js';

const env = { PATH: '/usr/bin:/bin' };
const WHEN_MAPPED = 'echo >&3 && read -r _ <&3 && exec "$@" 3>&-';

/** Runs one of the host's programs where files have the owners that they have in a system. `talk` gets its input and output. */
export async function runOnSystemFiles(
  command: string[],
  talk?: (input: Writable, output: Readable) => Promise<void>,
): Promise<void> {
  const range = ownIdRange();
  const child = spawn('unshare', ['--user', '--keep-caps', 'sh', '-c', WHEN_MAPPED, 'sh', ...command], {
    env,
    cwd: '/',
    stdio: ['pipe', 'pipe', 'pipe', 'pipe'],
  });
  const [ended, complaint] = [once(child, 'close'), text(child.stderr)];
  const gate = child.stdio[3];
  if (!(gate instanceof Duplex) || (await Promise.race([once(gate, 'data').then(() => false), ended])))
    throw new Error(`This user may not make a user namespace, which a system needs. ${await complaint}`);

  let failure: unknown;
  try {
    const { uid, gid } = userInfo();
    await mapIds(Number(child.pid), 'uid', uid, range.uid);
    await mapIds(Number(child.pid), 'gid', gid, range.gid);
    gate.end('\n');
    await talk?.(child.stdin, child.stdout);
  } catch (error) {
    failure = error;
    child.kill();
  }
  const [code] = await ended;
  const reason = (await complaint).split('\n')[0] || (failure && messageOf(failure));
  if (failure || code !== 0) throw new Error(`${command[0]} failed. ${reason ?? ''}`);
}

/** The user's own id comes after the system's, so that its folders can be entered. */
function mapIds(pid: number, kind: 'uid' | 'gid', own: number, first: number): Promise<void> {
  return writeIdMap(pid, kind, [
    [0, first, ID_COUNT],
    [ID_COUNT, own, 1],
  ]);
}
