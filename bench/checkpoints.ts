import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { type Figure, median, timed } from './measure.js';
import { type Rig, startRig } from './rig.js';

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

export async function checkpoints(): Promise<Figure[]> {
  return [...(await againstPlainCommands()), ...(await againstEmptyWorkspace())];
}

/** The server's own time for what the work made it do, from its metrics. */
async function during(rig: Rig, metric: string, work: () => Promise<unknown>): Promise<number> {
  const total = async (): Promise<number> =>
    Number(new RegExp(`^cuttle_${metric}_seconds_sum (.*)`, 'm').exec(await rig.client.get('/metrics'))?.[1]);
  const before = await total();
  await work();
  return ((await total()) - before) * 1000;
}

async function againstEmptyWorkspace(): Promise<Figure[]> {
  const rig = await startRig();
  try {
    const [large, empty] = [await rig.open(), await rig.open()];
    await rig.turn(large, MAKE_LARGE_TREE);
    await rig.turn(empty, '$ mkdir -p p7/d700');

    /** Whole turns, from the message to the idle that follows the checkpoint. */
    const compare = async (rounds: number, command: (round: number) => string): Promise<string> => {
      const [inLarge, inEmpty] = [[], []];
      for (let round = 0; round < rounds; round++) {
        inLarge.push((await rig.turn(large, command(round))).idle);
        inEmpty.push((await rig.turn(empty, command(round))).idle);
      }
      const ratio = (median(inLarge) / median(inEmpty)).toFixed(1);
      return `${median(inLarge).toFixed(0)} ms (${ratio} x an empty workspace)`;
    };
    const memory = async (): Promise<string> => {
      const { text } = await rig.turn(large, '$ cat $(grep -ls "cuttle-runner" /proc/[0-9]*/status)');
      const megabytes = (field: string): string =>
        (Number(new RegExp(`${field}:\\s+(\\d+)`).exec(text)?.[1]) / 1024).toFixed(0);
      return `${megabytes('VmRSS')} MB, and ${megabytes('VmHWM')} MB at most`;
    };
    const figures: Figure[] = [
      [
        'A step that changes one file among 400,000',
        await compare(41, (round) => `$ echo ${round} >> p7/d700/file-14000.txt`),
      ],
      ["The runner's memory there", await memory()],
      ['A step there that needs a full walk', await compare(3, (round) => `$ mkdir new${round}`)],
      ["The runner's memory after those walks", await memory()],
    ];
    for (const conversation of [large, empty]) conversation.close();
    return figures;
  } finally {
    await rig.stop();
  }
}

async function againstPlainCommands(): Promise<Figure[]> {
  const rig = await startRig();
  try {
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
    const beside = (samples: number[], floor: number[], what: string): string =>
      `${median(samples).toFixed(0)} ms (${(median(samples) / median(floor)).toFixed(1)} x \`${what}\`)`;
    return [
      ['First checkpoint of 20,000 files (80 MB)', beside([first], copies, 'cp -a')],
      ['After a small change', beside(small, walks, 'du')],
      ['A new sandbox with those files restored', beside(restores, copies, 'cp -a')],
    ];
  } finally {
    await rig.stop();
  }
}
