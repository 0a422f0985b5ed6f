import { setTimeout as sleep } from 'node:timers/promises';
import type { Conversation } from '../test/support/conversation.js';
import { type Rig, startRig } from './rig.js';
import { againstFloor, type Figure, median, percentile } from './support/measure.js';

const WARM_UP = 300;
const SAMPLES = 300;
const ECHO = '$ echo hello';

type Open = () => Promise<Conversation>;

export async function turns(): Promise<Figure[]> {
  const rig = await startRig();
  try {
    const text = await textTurns(rig, rig.open);
    const warm = await warmSandbox(rig, rig.open, ECHO);
    const writing = await warmSandbox(rig, rig.open, '$ echo $RANDOM >> notes');
    const printing = await warmSandbox(rig, rig.open, '$ seq 4200');
    const cold = await interleaved(rig, 40, async () => {
      const [{ idle }] = await Promise.all([inNewSession(rig, rig.open, ECHO), sleep(250)]);
      return idle;
    });
    return [
      ...text,
      ['Turn with one `echo`, new sandbox, four a second', againstFloor(median(cold.samples), cold.floor)],
      ['The same, warm sandbox', againstFloor(median(warm.samples), warm.floor)],
      ['The same, with a command that changes a file', againstFloor(median(writing.samples), writing.floor)],
      ['The same, with a command that prints 20 kB', againstFloor(median(printing.samples), printing.floor)],
      await throughput(rig, rig.open),
    ];
  } finally {
    await rig.stop();
  }
}

/** The same measures, with a relay in the server's place. */
export async function relayTurns(storage: 'file' | 'log'): Promise<Figure[]> {
  const rig = await startRig();
  try {
    const open = await rig.relay(storage);
    const text = await textTurns(rig, open);
    const warm = await warmSandbox(rig, open, ECHO);
    return [
      ...text,
      ['Turn with one `echo`, in a plain shell', againstFloor(median(warm.samples), warm.floor)],
      await throughput(rig, open),
    ];
  } finally {
    await rig.stop();
  }
}

async function textTurns(rig: Rig, open: Open): Promise<Figure[]> {
  const firstOutput = async () => (await inNewSession(rig, open)).output;
  await interleaved(rig, WARM_UP, firstOutput);
  const fresh = await interleaved(rig, SAMPLES, firstOutput);

  const long = await open();
  for (let turn = 0; turn < 200; turn++) await rig.turn(long);
  const late = await interleaved(rig, 40, async () => (await rig.turn(long)).output);
  long.close();
  return [
    ['First agent output, new session', againstFloor(median(fresh.samples), fresh.floor)],
    ['The same, p95', againstFloor(percentile(fresh.samples, 95), fresh.floor)],
    ['The same, after 200 turns', againstFloor(median(late.samples), late.floor)],
  ];
}

/** Takes a sample of the floor beside each of ours, so that both meet the same machine. */
async function interleaved(rig: Rig, count: number, sample: () => Promise<number>) {
  const result = { samples: [] as number[], floor: [] as number[] };
  for (let index = 0; index < count; index++) {
    result.floor.push(await rig.floor());
    result.samples.push(await sample());
  }
  return result;
}

async function inNewSession(rig: Rig, open: Open, content?: string) {
  const conversation = await open();
  const times = await rig.turn(conversation, content);
  conversation.close();
  return times;
}

/** Several short sessions, so that a growing history is not part of the figure. */
async function warmSandbox(rig: Rig, open: Open, command: string) {
  const runs = [];
  for (let session = 0; session < 12; session++) {
    const conversation = await open();
    await rig.turn(conversation, command);
    runs.push(await interleaved(rig, 15, async () => (await rig.turn(conversation, command)).idle));
    conversation.close();
  }
  return { samples: runs.flatMap(({ samples }) => samples), floor: runs.flatMap(({ floor }) => floor) };
}

async function throughput(rig: Rig, open: Open): Promise<Figure> {
  const [clients, each] = [50, 20];
  const rate = async (steps: (() => Promise<unknown>)[]): Promise<number> => {
    const start = performance.now();
    await Promise.all(
      steps.map(async (step) => {
        for (let count = 0; count < each; count++) await step();
      }),
    );
    return (clients * each * 1000) / (performance.now() - start);
  };
  const [ours, floor] = [[], []];
  for (let round = 0; round < 3; round++) {
    const conversations = await Promise.all(Array.from({ length: clients }, () => open()));
    floor.push(await rate(conversations.map(() => rig.floor)));
    ours.push(await rate(conversations.map((conversation) => () => rig.turn(conversation))));
    for (const conversation of conversations) conversation.close();
  }
  const result = `${(median(ours) / median(floor)).toFixed(2)} of the floor (${median(ours).toFixed(0)} against ${median(floor).toFixed(0)})`;
  return ['Text turns a second, 50 sessions', result];
}
