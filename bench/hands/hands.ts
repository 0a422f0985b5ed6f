import { addHand } from '../../test/hands/hands.js';
import { message, ofType } from '../../test/support/conversation.js';
import { type Rig, startRig } from '../rig.js';
import {
  descendantsOf,
  type Figure,
  median,
  proportionalMegabytes,
  residentMegabytes,
  timed,
} from '../support/measure.js';

const [HANDS, SANDBOXES] = [20, 200];

export async function hands(): Promise<Figure[]> {
  const figures = [];
  for (const measure of [oneBrain, manySandboxes]) {
    const rig = await startRig({}, { sandboxes: { max_live: SANDBOXES } });
    figures.push(...(await measure(rig).finally(rig.stop)));
  }
  return figures;
}

async function oneBrain(rig: Rig): Promise<Figure[]> {
  const [one, many] = [await rig.open(), await rig.open()];
  for (let index = 1; index < HANDS; index++) await addHand(many, `hand${index}`);
  const round = (conversation, count: number) =>
    timed(async () => {
      await conversation.send(message('$* sleep 1'));
      const done = ofType(await conversation.until(), 'agent.tool_result').filter(
        ({ is_error }) => !is_error,
      );
      if (done.length !== count) throw new Error(`${done.length} of ${count} calls succeeded.`);
    });
  const [alone, together] = [[], []];
  for (let sample = 0; sample < 6; sample++) {
    alone.push(await round(one, 1));
    together.push(await round(many, HANDS));
  }
  const ratio = (all: number, single: number) =>
    `${(all / single).toFixed(2)} x (${all.toFixed(0)} ms; one hand ${single.toFixed(0)} ms)`;
  return [
    [`\`sleep 1\` on ${HANDS} hands at once, new sandboxes`, ratio(together[0], alone[0])],
    ['The same, warm', ratio(median(together.slice(1)), median(alone.slice(1)))],
  ];
}

async function manySandboxes(rig: Rig): Promise<Figure[]> {
  const { pid } = rig.server.process;
  const before = residentMegabytes(pid);
  for (let made = 0; made < SANDBOXES; made++) {
    const conversation = await rig.open();
    await rig.turn(conversation, '$ echo hello');
    conversation.close();
  }
  const live = (await rig.server.sandboxes().list()).length;
  const inside = descendantsOf(pid).reduce((total, child) => total + proportionalMegabytes(child), 0) / live;
  const server = (residentMegabytes(pid) - before) / live;
  return [
    [
      `Memory for each of ${live} live sandboxes`,
      `${(inside + server).toFixed(1)} MB (${inside.toFixed(1)} of its processes, ${server.toFixed(1)} in the server)`,
    ],
  ];
}
