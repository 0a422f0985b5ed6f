// A light, steady mix against one server, to show what it keeps that it should let go of.
// `SOAK_MINUTES=2 npm run bench -- soak` sets the length. Each minute's figures go to stderr as they come.

import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Conversation, message } from '../../test/support/conversation.js';
import { procFolder } from '../../test/support/processes.js';
import { type Rig, startRig } from '../rig.js';
import {
  descendantsOf,
  type Figure,
  median,
  proportionalMegabytes,
  residentMegabytes,
} from '../support/measure.js';

const MINUTES = Number(process.env.SOAK_MINUTES ?? 30);
const ROUND_MS = 1000;
/** A session's stream stays open for this many rounds. */
const OPEN = 21;
/** Sandboxes are kept for 15 minutes by default, so their number would still be growing for half of the run. */
const IDLE_SECONDS = 30;
/** After this many rounds the mix repeats. */
const CYCLE = 30;
const HEAP_PROBE = fileURLToPath(new URL('../support/heap-probe.cjs', import.meta.url));

type Sample = ReturnType<typeof sample>;

const MEASURES = {
  memory: "The server's memory (resident, MB)",
  heap: 'Its heap in use, after a full collection (MB)',
  descriptors: 'Its descriptors',
  processes: 'Processes under it',
  theirMemory: 'Their memory (proportional, MB)',
  theirDescriptors: 'Their descriptors',
};

export async function soak(): Promise<Figure[]> {
  if (!(MINUTES >= 1)) throw new Error('SOAK_MINUTES must be a number, and at least 1.');
  const folder = mkdtempSync(join(tmpdir(), 'cuttle-soak-'));
  const env = { HEAP_FILE: join(folder, 'heap'), NODE_OPTIONS: `--require "${HEAP_PROBE}"` };
  const rig = await startRig(env, { sandboxes: { idle_seconds: IDLE_SECONDS } });
  try {
    const [open, samples] = [[] as Conversation[], [] as Sample[]];
    const start = performance.now();
    const minute = () => (performance.now() - start) / 60_000;
    for (let round = 0; minute() < MINUTES; round++) {
      await Promise.all([play(rig, open, round), sleep(ROUND_MS)]);
      samples.push(sample(rig.server.process.pid, env.HEAP_FILE, minute()));
      if (samples.length % (2 * CYCLE) === 0)
        console.error(JSON.stringify(medians(samples.slice(-2 * CYCLE))));
    }
    for (const conversation of open) conversation.close();
    return report(samples);
  } finally {
    await rig.stop();
    rmSync(folder, { recursive: true });
  }
}

async function play(rig: Rig, open: Conversation[], round: number): Promise<void> {
  const conversation = await rig.open();
  open.push(conversation);
  await rig.turn(conversation);
  if (round % 5 === 0) {
    await rig.turn(conversation, '$ echo hello > note.txt');
    await rig.turn(conversation, '$ cat note.txt');
  }
  if (round % 5 === 1) await interrupt(conversation, 'Wait 500.', 'span.model_request_start');
  if (round % 15 === 5) await interrupt(conversation, '$ sleep 60', 'agent.tool_use');

  const older = open[Math.floor(open.length / 2)];
  await rig.turn(await older.open());
  (await new Conversation(rig.client, older.id).open()).close();
  await older.history();

  if (open.length < OPEN) return;
  const oldest = open.shift();
  if (round % 3 === 0) await rig.client.beta.sessions.archive(oldest.id);
  if (round % 3 === 1) await rig.client.beta.sessions.delete(oldest.id);
  oldest.close();
}

async function interrupt(conversation: Conversation, content: string, after: string): Promise<void> {
  await conversation.send(message(content));
  await conversation.until(after);
  await sleep(100);
  await conversation.send({ type: 'user.interrupt' });
  await conversation.until();
}

function sample(pid: number, heapFile: string, minute: number) {
  const descendants = descendantsOf(pid);
  const descriptorsOf = (id: number | string) => procFolder(id, 'fd').length;
  const total = (measure) => descendants.reduce((sum, child) => sum + measure(child), 0);
  return {
    minute,
    memory: residentMegabytes(pid),
    heap: Number(readFileSync(heapFile, 'utf8')),
    descriptors: descriptorsOf(pid),
    processes: descendants.length,
    theirMemory: total(proportionalMegabytes),
    theirDescriptors: total(descriptorsOf),
  };
}

function medians(samples: Sample[]) {
  const of = (name: string) => Number(median(samples.map((one) => one[name])).toFixed(1));
  return Object.fromEntries(Object.keys(samples[0]).map((name) => [name, of(name)]));
}

/** The first sixth of the run is its warm-up. "Early" is the second sixth, and "late" is the last. */
function report(samples: Sample[]): Figure[] {
  const sixth = Math.floor(samples.length / 6);
  const warm = samples.slice(sixth);
  const [early, late] = [medians(warm.slice(0, sixth)), medians(warm.slice(-sixth))];
  return [
    [`Sessions in ${MINUTES} minutes`, String(samples.length)],
    ...Object.entries(MEASURES).map(
      ([name, measure]): Figure => [
        measure,
        `${early[name]} early, ${late[name]} late; slope ${slope(warm, name).toFixed(2)} a minute`,
      ],
    ),
  ];
}

/** By least squares. */
function slope(samples: Sample[], name: string): number {
  const mean = (value: (one: Sample) => number) =>
    samples.reduce((sum, one) => sum + value(one), 0) / samples.length;
  const middle = mean(({ minute }) => minute);
  return mean((one) => (one.minute - middle) * one[name]) / mean(({ minute }) => (minute - middle) ** 2);
}
