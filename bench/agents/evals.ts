// A run should cost the same, however many its eval has.

import { type Rig, startRig } from '../rig.js';
import { type Figure, timed } from '../support/measure.js';

const [FEW, MANY] = [30, 300];

async function eachOf(rig: Rig, runs: number): Promise<number> {
  const conversation = await rig.open();
  const { agent } = await conversation.retrieve();
  conversation.close();
  const cases = Array.from({ length: runs }, (_, index) => ({
    name: `${index}`,
    prompt: 'Go.',
    check: 'true',
  }));
  const body = { cases, variants: [{ name: 'only', agent: agent.id }] };
  const run = async (): Promise<void> => {
    const { id } = await rig.client.post('/v1/evals', { body });
    await (await rig.client.get(`/v1/evals/${id}/stream`).asResponse()).text();
    const [{ passed }] = (await rig.client.get(`/v1/evals/${id}`)).variants;
    if (passed !== runs) throw new Error(`${passed} of ${runs} runs passed.`);
  };
  return (await timed(run)) / runs;
}

export async function evals(): Promise<Figure[]> {
  const rig = await startRig();
  try {
    const [few, many] = [await eachOf(rig, FEW), await eachOf(rig, MANY)];
    return [
      ['A run and its check, in an eval of 30', `${few.toFixed(0)} ms`],
      ['The same in an eval of 300', `${many.toFixed(0)} ms, or ${(many / few).toFixed(1)} x`],
    ];
  } finally {
    await rig.stop();
  }
}
