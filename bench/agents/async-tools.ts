import { ASYNC, answer } from '../../test/support/async-tools.js';
import { MODEL, TOOLSET } from '../../test/support/client.js';
import { message, ofType } from '../../test/support/conversation.js';
import { ASK } from '../../test/support/team.js';
import { startRig } from '../rig.js';
import { type Figure, median } from '../support/measure.js';

const CALLS = 1000;
/** How many calls stand for the first and for the last. */
const ENDS = 100;

/** Each figure is the time from one call's event to the next one's. */
export async function asyncTools(): Promise<Figure[]> {
  const rig = await startRig();
  try {
    const agent = await rig.client.beta.agents.create({ name: 'async', model: MODEL, tools: [TOOLSET, ASK] });
    const gapsOf = async (prompt: string): Promise<number[]> => {
      const conversation = await rig.open({ agent: agent.id, ...ASYNC });
      await conversation.send(message(prompt));
      const calls = [];
      for (let isOver = false; !isOver; ) {
        const events = await conversation.until();
        const asked = ofType(events, 'agent.custom_tool_use');
        calls.push(...ofType(events, 'agent.tool_use'), ...asked);
        isOver = events.at(-1).stop_reason.type === 'end_turn';
        for (const call of asked) await conversation.send(answer(call, 'Yes.'));
      }
      conversation.close();
      const times = calls.map(
        ({ processed_at }) => Date.parse(processed_at) + Number(processed_at.slice(-4, -1)) / 1000,
      );
      return times.slice(1).map((time, index) => time - times[index]);
    };
    const ms = (gaps: number[]): string => `${median(gaps).toFixed(1)} ms`;
    const inScript = async (name: string, call: string): Promise<Figure> => {
      const gaps = await gapsOf(`Script: for (let n = 0; n <= ${CALLS}; n++) await ${call};`);
      if (gaps.length !== CALLS) throw new Error(`The script made ${gaps.length + 1} calls.`);
      return [
        `${name} in a script: its first calls, and up to its 1,000th`,
        `${ms(gaps.slice(0, ENDS))}, ${ms(gaps.slice(-ENDS))}`,
      ];
    };
    await gapsOf(`Repeat ${ENDS}: true`);
    return [
      ['`bash`, called by a model that answers at once', ms(await gapsOf(`Repeat ${ENDS}: true`))],
      await inScript('`bash`', "tools.bash({command: 'true'})"),
      await inScript('A custom tool', 'tools.ask({})'),
    ];
  } finally {
    await rig.stop();
  }
}
