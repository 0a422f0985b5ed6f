import { MODEL } from '../../test/support/client.js';
import { message } from '../../test/support/conversation.js';
import { reportsIn } from '../../test/support/team.js';
import { type Rig, startRig } from '../rig.js';
import { type Figure, median, timed } from '../support/measure.js';

const [CHILDREN, SAMPLES] = [25, 7];

export async function threads(): Promise<Figure[]> {
  const rig = await startRig();
  return fanOut(rig).finally(rig.stop);
}

/** From the user's message to the idle that follows the last report. */
async function fanOut(rig: Rig): Promise<Figure[]> {
  const multiagent = { type: 'coordinator' as const, agents: [rig.agent.id] };
  const lead = await rig.client.beta.agents.create({ name: 'lead', model: MODEL, multiagent });
  const round = async (count: number) => {
    const conversation = await rig.open({ agent: lead.id });
    return timed(async () => {
      await conversation.send(message(`Delegate ${count}: Wait 1000.`));
      const reports = reportsIn(await conversation.until()).filter((report) => report === 'Hello.');
      if (reports.length !== count) throw new Error(`${reports.length} of ${count} children reported.`);
    }).finally(() => conversation.close());
  };
  const [alone, together] = [[], []];
  for (let sample = 0; sample < SAMPLES; sample++) {
    alone.push(await round(1));
    together.push(await round(CHILDREN));
  }
  const [one, all] = [median(alone), median(together)];
  return [
    [
      `${CHILDREN} children at once, with a model that takes 1 s`,
      `${(all / one).toFixed(2)} x (${all.toFixed(0)} ms; one child ${one.toFixed(0)} ms)`,
    ],
  ];
}
