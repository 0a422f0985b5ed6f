import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { promisify } from 'node:util';
import type { Conversation } from '../../test/support/conversation.js';
import { type Rig, startRig } from '../rig.js';
import { type Figure, median, timed } from '../support/measure.js';

const run = promisify(execFile);

// 1,000 folders of 20 files each, of 1 to 7 KB and all different: 80 MB.
const MAKE_TREE = `$ node -e '
  for (let n = 0; n < 20000; n++) {
    const folder = "p" + Math.floor(n / 500) + "/d" + Math.floor(n / 20);
    fs.mkdirSync(folder, { recursive: true });
    fs.writeFileSync(folder + "/f" + n + ".txt", require("crypto").randomBytes(1000 + (n % 7) * 1000));
  }'`;

// 20,000 folders of 20 small files each.
const MAKE_LARGE_TREE = `$ node -e '
  for (let n = 0; n < 400000; n++) {
    const folder = "p" + Math.floor(n / 2000) + "/d" + Math.floor(n / 20);
    if (n % 20 === 0) fs.mkdirSync(folder, { recursive: true });
    fs.writeFileSync(folder + "/file-" + n + ".txt", String(n));
  }'`;

const GIT = 'git -c user.name=bench -c user.email=bench@example.com';
const MAKE_REPOSITORY = `git init -q; echo '/*' > .git/info/exclude; echo 0 > notes; git add -f notes; ${GIT} commit -qm first`;

const STEPS: [name: string, command: (round: number) => string][] = [
  ['`mkdir`', (round) => `mkdir new${round}`],
  ['`git status`', () => 'touch notes; git status'],
  ['`git commit`', (round) => `echo ${round} >> notes; ${GIT} commit -qam ${round}`],
  ['`git checkout`', () => 'git checkout -q --detach HEAD~'],
  ['Linking a package into place, as pnpm does', (round) => `cp -al package new${round}/package`],
];
const MAKE_PACKAGE =
  'mkdir -p package/{a..e}; for name in package/{a..e}/{1..10}; do echo $name > $name; done';

export async function checkpoints(): Promise<Figure[]> {
  const figures: Figure[] = [];
  for (const measure of [againstPlainCommands, inLargeFile, inLargeTree, inRealProject]) {
    const rig = await startRig();
    try {
      figures.push(...(await measure(rig)));
    } finally {
      await rig.stop();
    }
  }
  return figures;
}

/** The server's own time for what the work made it do, from its metrics. */
async function during(rig: Rig, metric: string, work: () => Promise<unknown>): Promise<number> {
  const total = async (): Promise<number> =>
    Number(new RegExp(`^cuttle_${metric}_seconds_sum (.*)`, 'm').exec(await rig.client.get('/metrics'))?.[1]);
  const before = await total();
  await work();
  return ((await total()) - before) * 1000;
}

/** Where the files of the only sandbox that has this one are, on the host. */
async function workspaceWith(rig: Rig, name: string): Promise<string> {
  const folders = (await rig.server.sandboxes().list()).map(
    (id) => `${rig.server.dataDir}/sandboxes/${id}/workspace`,
  );
  const folder = folders.find((each) => existsSync(`${each}/${name}`));
  if (!folder) throw new Error(`No sandbox has ${name}.`);
  return folder;
}

/** Whole turns, from the message to the idle that follows the checkpoint. */
async function compareTurns(
  rig: Rig,
  [full, empty]: Conversation[],
  rounds: number,
  command: (round: number) => string,
): Promise<string> {
  const [inFull, inEmpty] = [[], []];
  for (let round = 0; round < rounds; round++) {
    inFull.push((await rig.turn(full, `$ ${command(round)}`)).idle);
    inEmpty.push((await rig.turn(empty, `$ ${command(round)}`)).idle);
  }
  return `${median(inFull).toFixed(0)} ms (${(median(inFull) / median(inEmpty)).toFixed(1)} x an empty workspace)`;
}

async function compareSteps(rig: Rig, pair: Conversation[], where: string): Promise<Figure[]> {
  for (const conversation of pair) await rig.turn(conversation, `$ ${MAKE_REPOSITORY}; ${MAKE_PACKAGE}`);
  const figures: Figure[] = [];
  for (const [name, command] of STEPS)
    figures.push([`${name} ${where}`, await compareTurns(rig, pair, 9, command)]);
  return figures;
}

async function inLargeTree(rig: Rig): Promise<Figure[]> {
  const pair = [await rig.open(), await rig.open()];
  const [large, empty] = pair;
  await rig.turn(large, MAKE_LARGE_TREE);
  await rig.turn(empty, '$ mkdir -p p7/d700');
  const memory = async (): Promise<string> => {
    const { text } = await rig.turn(large, '$ cat $(grep -ls "cuttle-runner" /proc/[0-9]*/status)');
    const megabytes = (field: string): string =>
      (Number(new RegExp(`${field}:\\s+(\\d+)`).exec(text)?.[1]) / 1024).toFixed(0);
    return `${megabytes('VmRSS')} MB, and ${megabytes('VmHWM')} MB at most`;
  };
  const figures: Figure[] = [
    [
      'A step that changes one file among 400,000',
      await compareTurns(rig, pair, 41, (round) => `echo ${round} >> p7/d700/file-14000.txt`),
    ],
    ["The runner's memory there", await memory()],
    ...(await compareSteps(rig, pair, 'there')),
    ["The runner's memory after all that", await memory()],
  ];
  for (const conversation of pair) conversation.close();
  return figures;
}

/** Both workspaces have this checkout's sources in git, so git does the same work in each. One has `node_modules` too. */
async function inRealProject(rig: Rig): Promise<Figure[]> {
  const pair = [await rig.open(), await rig.open()];
  for (const [index, conversation] of pair.entries()) {
    await rig.turn(conversation, `$ touch mark${index}`);
    const folder = await workspaceWith(rig, `mark${index}`);
    await run('cp', ['-rH', 'src', 'docs', 'package.json', ...(index === 0 ? ['node_modules'] : []), folder]);
    await run('chown', ['-hR', `--reference=${folder}`, folder]);
    // The runner is not told of files that come from outside, and finds them because it still walks so small a workspace.
    await rig.turn(conversation, `$ git init -q; git add src docs package.json; ${GIT} commit -qm sources`);
  }
  const figures = await compareSteps(rig, pair, 'in this project');
  for (const conversation of pair) conversation.close();
  return figures.map(([name, value]) => [name, value.replace('an empty workspace', 'with no node_modules')]);
}

async function inLargeFile(rig: Rig): Promise<Figure[]> {
  const conversation = await rig.open();
  await rig.turn(
    conversation,
    '$ head -c 16M /dev/urandom > /tmp/part; for n in {1..128}; do cat /tmp/part; done > large',
  );
  const file = `${await workspaceWith(rig, 'large')}/large`;
  const figures: Figure[] = [];
  for (const [name, command] of [
    ['Appending a line to a 2 GB file', 'echo line >> large'],
    ['Changing a page in its middle', 'dd if=/dev/urandom of=large bs=4k seek=250000 count=1 conv=notrunc'],
  ]) {
    const [saves, reads] = [[], []];
    for (let round = 0; round < 3; round++) {
      saves.push(await during(rig, 'checkpoint', () => rig.turn(conversation, `$ ${command}`)));
      reads.push(await timed(() => run('dd', [`if=${file}`, 'of=/dev/null', 'bs=1M'])));
    }
    figures.push([name, beside(saves, reads, 'dd')]);
  }
  conversation.close();
  return figures;
}

function beside(samples: number[], floor: number[], what: string): string {
  return `${median(samples).toFixed(0)} ms (${(median(samples) / median(floor)).toFixed(1)} x \`${what}\`)`;
}

async function againstPlainCommands(rig: Rig): Promise<Figure[]> {
  const conversation = await rig.open();
  const first = await during(rig, 'checkpoint', () => rig.turn(conversation, MAKE_TREE));
  const [small, restores, walks, copies] = [[], [], [], []];
  for (let round = 0; round < 15; round++) {
    small.push(
      await during(rig, 'checkpoint', () => rig.turn(conversation, `$ echo ${round} >> p7/d180/f3600.txt`)),
    );
  }
  const provider = rig.server.sandboxes();
  for (let round = 0; round < 5; round++) {
    const [id] = await provider.list();
    const tree = `${rig.server.dataDir}/sandboxes/${id}/workspace`;
    walks.push(await timed(() => run('du', ['-s', tree])));
    copies.push(await timed(() => run('cp', ['-a', tree, `${rig.server.folder}/copy${round}`])));
    await provider.sandbox(id).destroy();
    restores.push(
      await during(rig, 'provision', () => rig.turn(conversation, '$ test -f p39/d999/f19999.txt')),
    );
  }
  conversation.close();
  return [
    ['First checkpoint of 20,000 files (80 MB)', beside([first], copies, 'cp -a')],
    ['After a small change', beside(small, walks, 'du')],
    ['A new sandbox with those files restored', beside(restores, copies, 'cp -a')],
  ];
}
