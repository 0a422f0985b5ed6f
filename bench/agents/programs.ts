import { join } from 'node:path';
import { MODEL } from '../../test/support/client.js';
import { ofType } from '../../test/support/conversation.js';
import { ROOT } from '../../test/support/server.js';
import { startRig } from '../rig.js';
import { type Figure, median } from '../support/measure.js';

const TURNS = 11;

/** The same calls from a module in the server and from a program in a jail; and a turn of the example in Python. */
export async function programs(): Promise<Figure[]> {
  const timing = join(ROOT, 'bench/agents/timing-harness.mjs');
  const harnesses = {
    program: { command: [process.execPath, timing] },
    loop: { command: ['python3', join(ROOT, 'examples/harnesses/loop.py')] },
  };
  const rig = await startRig({ CUTTLE_HARNESSES: timing }, { harnesses });
  const open = async (name: string) => {
    const { id } = await rig.client.beta.agents.create({
      name,
      model: MODEL,
      metadata: { 'cuttle.harness': name },
    });
    return rig.open({ agent: id });
  };
  const timesUnder = async (name: string) => {
    const conversation = await open(name);
    const [said] = ofType(await conversation.turn('Go.'), 'agent.message');
    conversation.close();
    return JSON.parse(said.content[0].text);
  };
  try {
    const [inside, outside] = [await timesUnder('module'), await timesUnder('program')];
    const conversation = await open('loop');
    const answers = [];
    for (let turn = 0; turn < TURNS; turn++) answers.push((await rig.turn(conversation)).output);
    conversation.close();
    return [
      ...Object.keys(inside).map(
        (method): Figure => [
          `${method}: what the protocol adds`,
          `${(outside[method] - inside[method]).toFixed(2)} ms (${outside[method].toFixed(2)} against ${inside[method].toFixed(2)})`,
        ],
      ),
      ['loop.py: from a message to its answer', `${median(answers).toFixed(0)} ms`],
    ];
  } finally {
    await rig.stop();
  }
}
