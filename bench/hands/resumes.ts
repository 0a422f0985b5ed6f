// A first command in a new sandbox that must have a large workspace: after a reaping, and in a fork. There are no spares.

import { execFile } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { promisify } from 'node:util';
import { requestFork } from '../../test/forks/forking.js';
import { Conversation } from '../../test/support/conversation.js';
import { type Rig, startRig } from '../rig.js';
import { cpuMillis, type Figure, median, timed } from '../support/measure.js';

const run = promisify(execFile);
const ROUNDS = 3;

/** Each fills the folder that it is given. */
const TREES: Record<string, (folder: string) => Promise<unknown>> = {
  'this project': (folder) => run('cp', ['-rH', 'src', 'docs', 'package.json', 'node_modules', folder]),
  'a generated tree': (cwd) =>
    run(
      process.execPath,
      [
        '-e',
        `for (let n = 0; n < 47000; n++) {
          if (n % 20 === 0) fs.mkdirSync("d" + n / 20);
          fs.writeFileSync("d" + Math.floor(n / 20) + "/f" + n, crypto.randomUUID().repeat(30 + (n % 7) * 30));
        }`,
      ],
      { cwd },
    ),
};

export async function resumes(): Promise<Figure[]> {
  const figures = [await newSandbox()];
  for (const [name, fill] of Object.entries(TREES)) {
    const rig = await startRig({}, { sandboxes: { spares: 0, idle_seconds: 0.1 } });
    try {
      figures.push(...(await measure(rig, name, fill)));
    } finally {
      await rig.stop();
    }
  }
  return figures;
}

async function newSandbox(): Promise<Figure> {
  const rig = await startRig({}, { sandboxes: { spares: 0 } });
  const first = async (): Promise<number> => {
    const conversation = await rig.open();
    return (await rig.turn(conversation, '$ true').finally(() => conversation.close())).output;
  };
  try {
    await first();
    const [before, turns] = [cpuMillis(rig.server.process.pid), []];
    while (turns.length < 8) turns.push(await first());
    const cpu = (cpuMillis(rig.server.process.pid) - before) / turns.length;
    return ['An empty new sandbox', `${median(turns).toFixed(0)} ms, and ${cpu.toFixed(0)} ms of CPU`];
  } finally {
    await rig.stop();
  }
}

async function measure(
  rig: Rig,
  name: string,
  fill: (folder: string) => Promise<unknown>,
): Promise<Figure[]> {
  const [full, empty] = [await rig.open(), await rig.open()];
  const provider = rig.server.sandboxes();
  const untilReaped = async (): Promise<void> => {
    while ((await provider.list()).length > 0) await setTimeout(20);
  };
  const firstCommand = async (conversation: Conversation): Promise<{ output: number; idle: number }> => {
    await untilReaped();
    return rig.turn(conversation, '$ date +%N > stamp');
  };

  const filling = rig.turn(full, '$ touch mark; until [ -e filled ]; do sleep 0.1; done; find | wc -l');
  const workspace = async (): Promise<string> =>
    `${rig.server.dataDir}/sandboxes/${(await provider.list())[0]}/workspace`;
  while (!existsSync(`${await workspace()}/mark`)) await setTimeout(20);
  const folder = await workspace();
  await fill(folder);
  await run('chown', ['-hR', `--reference=${folder}`, folder]);
  const copy = await timed(() => run('cp', ['-a', folder, `${rig.server.folder}/copy`]));
  writeFileSync(`${folder}/filled`, '');
  const where = `${name} (${Number((await filling).text).toLocaleString('en')} files and folders)`;

  await firstCommand(empty);
  const [inFull, inEmpty] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    inFull.push(await firstCommand(full));
    inEmpty.push(await firstCommand(empty));
  }
  const fork = await new Conversation(rig.client, (await requestFork(full)).id).open();
  const forked = await firstCommand(fork);
  for (const conversation of [full, empty, fork]) conversation.close();

  const compared = (turns: (typeof forked)[], moment: keyof typeof forked): string => {
    const [millis, floor] = [turns, inEmpty].map((each) => median(each.map((turn) => turn[moment])));
    return `${millis.toFixed(0)} ms (${(millis / floor).toFixed(1)} x an empty one)`;
  };
  return [
    [`Resuming ${where}, to the answer`, compared(inFull, 'output')],
    ['And to the end of its checkpoint', compared(inFull, 'idle')],
    [
      'A fork of it, to the answer',
      `${compared([forked], 'output')}, ${(forked.output / copy).toFixed(1)} x \`cp -a\``,
    ],
  ];
}
