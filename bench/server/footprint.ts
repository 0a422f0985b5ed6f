import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { cli } from '../../test/support/cli.js';
import { TestServer } from '../../test/support/server.js';
import { type Figure, median, residentMegabytes, timed } from '../support/measure.js';

export async function footprint(): Promise<Figure[]> {
  const [starts, memory] = [[], []];
  for (let run = 0; run < 7; run++) {
    const { start, resident } = await idleFor(1);
    starts.push(start);
    memory.push(resident);
  }
  const settled = await idleFor(30);
  const [help, bare] = [[], []];
  for (let run = 0; run < 21; run++) {
    help.push(await timed(() => cli({}, '--help')));
    bare.push(await timed(() => promisify(execFile)(process.execPath, ['-e', ''], { env: {} })));
  }
  return [
    ['Start, on an empty data folder', `${(median(starts) / 1000).toFixed(2)} s`],
    ['Idle memory, a second after the start', `${median(memory).toFixed(0)} MB`],
    ['The same, after 30 seconds', `${settled.resident.toFixed(0)} MB`],
    [
      '`cuttle --help`',
      `${(median(help) / median(bare)).toFixed(1)} x an empty Node program (${median(help).toFixed(0)} ms)`,
    ],
  ];
}

async function idleFor(seconds: number) {
  const server = new TestServer();
  const start = await timed(() => server.start());
  await fetch(`${server.url}/healthz`);
  await sleep(seconds * 1000);
  const resident = residentMegabytes(server.process.pid);
  await server.destroy();
  return { start, resident };
}
