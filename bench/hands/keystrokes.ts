import { spawn } from 'node:child_process';
import { type EventEmitter, once } from 'node:events';
import { WebSocket } from 'ws';
import { API_KEY } from '../../test/support/server.js';
import { startRig } from '../rig.js';
import { type Figure, median, percentile, timed } from '../support/measure.js';

const KEYS = 500;
/** The program, and not the kernel, echoes each key, as a shell's line editor does. */
const ECHO = 'stty raw -echo; printf ready; exec cat';

/** From a key to its echo, through a terminal in a sandbox, against the same on a terminal of this machine. */
export async function keystrokes(): Promise<Figure[]> {
  const local = spawn('script', ['-qfc', ECHO, '/dev/null'], { env: { PATH: process.env.PATH } });
  await once(local.stdout, 'data');
  const floor = median(await echoes(() => local.stdin.write('x'), local.stdout, 'data'));
  local.kill('SIGKILL');
  const added = (times: number[]) =>
    `+${(median(times) - floor).toFixed(2)} ms (p99 ${percentile(times, 99).toFixed(2)} ms in all; direct ${floor.toFixed(2)} ms)`;
  return [
    ["A keystroke's echo", added(await throughServer())],
    ['The same, with the sandbox on another node', added(await throughServer(['api,harness', 'hands']))],
  ];
}

async function throughServer(nodes?: string[]): Promise<number[]> {
  const rig = await startRig({}, undefined, nodes);
  try {
    const socket = new WebSocket(`${rig.server.url}/v1/sessions/${await rig.create()}/visit`, {
      headers: { 'x-api-key': API_KEY },
    });
    await once(socket, 'open');
    socket.send(
      JSON.stringify({ type: 'run', command: ['bash', '-c', ECHO], terminal: { columns: 80, rows: 24 } }),
    );
    await new Promise((ready) => socket.on('message', (_, isBinary) => isBinary && ready(undefined)));
    return await echoes(() => socket.send(Buffer.from('x')), socket, 'message').finally(() =>
      socket.terminate(),
    );
  } finally {
    await rig.stop();
  }
}

async function echoes(press: () => void, source: EventEmitter, event: string): Promise<number[]> {
  const times = [];
  for (let key = 0; key < KEYS; key++)
    times.push(await timed(() => Promise.all([once(source, event), press()])));
  return times;
}
