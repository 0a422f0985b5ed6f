// Sessions whose tool gives a screenshot at every step.

import { randomFillSync } from 'node:crypto';
import { deflateSync } from 'node:zlib';
import { MODEL } from '../../test/support/client.js';
import { ofType } from '../../test/support/conversation.js';
import { image, png, pngChunk } from '../../test/support/media.js';
import { startRig } from '../rig.js';
import { cpuMillis, type Figure, median, peakMegabytes, timed } from '../support/measure.js';

const TOOL = { type: 'custom', name: 'screenshot', description: 'Shows.', input_schema: { type: 'object' } };
const [FEW, MANY, TURNS] = [15, 150, 9];
/** Old screenshots are trimmed in batches. After this many, a request holds as many as it ever does. */
const FULLEST = 164;
const [SESSIONS, EACH] = [4, 30];

export async function screenshots(): Promise<Figure[]> {
  const shots = Array.from({ length: 8 }, () => image(screenshot()));
  const rig = await startRig();
  const { pid } = rig.server.process;
  try {
    const agent = await rig.client.beta.agents.create({ name: 'bench', model: MODEL, tools: [TOOL] });
    const open = () => rig.open({ agent: agent.id });

    async function look(conversation, count: number) {
      let events = await conversation.turn(`Take ${count} screenshots.`);
      for (let taken = 0; taken < count; taken++) {
        const [{ id }] = ofType(events, 'agent.custom_tool_use');
        const content = [shots[taken % shots.length]];
        await conversation.send({ type: 'user.custom_tool_result', custom_tool_use_id: id, content });
        events = await conversation.until();
      }
      if (events.at(-1).stop_reason.type !== 'end_turn') throw new Error(JSON.stringify(events));
    }

    async function costOf(work: () => Promise<unknown>) {
      const before = cpuMillis(pid);
      return { millis: await timed(work), cpu: cpuMillis(pid) - before };
    }

    const [few, many] = [await open(), await open()];
    /** The two sessions take turns, so that both meet the same server. */
    async function compare(count: number): Promise<Figure> {
      const costs = [[], []];
      for (let turn = 0; turn < TURNS; turn++)
        for (const [index, each] of [few, many].entries())
          costs[index].push(await costOf(() => rig.turn(each)));
      const [time, longTime] = costs.map((each) => median(each.map(({ millis }) => millis)));
      const [cpu, longCpu] = costs.map((each) => each.reduce((sum, { cpu }) => sum + cpu, 0) / TURNS);
      return [
        `A text turn after ${count} screenshots, against ${FEW}`,
        `${ratio(longTime, time)}; the server's CPU ${ratio(longCpu, cpu)}`,
      ];
    }

    const peak = () => `${peakMegabytes(pid).toFixed(0)} MB`;
    const figures: Figure[] = [
      ['A screenshot', `1280 by 800, ${(shots[0].source.data.length / 1000).toFixed(0)} kB as base64`],
      ["The server's peak memory, before any", peak()],
    ];
    await look(few, FEW);
    await look(many, MANY);
    figures.push(await compare(MANY));
    await look(many, FULLEST - MANY);
    figures.push(await compare(FULLEST), ['Its peak memory by then', peak()]);

    const together = await Promise.all(Array.from({ length: SESSIONS }, open));
    const { millis, cpu } = await costOf(() => Promise.all(together.map((each) => look(each, EACH))));
    figures.push([
      `${SESSIONS} sessions of ${EACH} screenshots at once`,
      `${(millis / EACH).toFixed(0)} ms a step, with ${(cpu / SESSIONS / EACH).toFixed(0)} ms of the server's CPU; peak memory ${peak()}`,
    ]);
    for (const each of [few, many, ...together]) each.close();
    return figures;
  } finally {
    await rig.stop();
  }
}

/** A real PNG in colour. Every eighth row is noise, so it takes about 400 kB, as a busy page does. */
function screenshot(width = 1280, height = 800): Buffer {
  const row = 1 + 3 * width;
  const rows = Buffer.alloc(row * height);
  for (let line = 0; line < height; line += 8) randomFillSync(rows, line * row + 1, row - 1);
  const black = png(width, height);
  const header = Buffer.concat([black.subarray(16, 24), Buffer.from([8, 2, 0, 0, 0])]);
  const chunks = [pngChunk('IHDR', header), pngChunk('IDAT', deflateSync(rows))];
  return Buffer.concat([black.subarray(0, 8), ...chunks, black.subarray(-12)]);
}

function ratio(millis: number, base: number): string {
  return `${(millis / base).toFixed(2)} x (${millis.toFixed(0)} ms against ${base.toFixed(0)})`;
}
