// What a diff costs should follow what changed, and not what the workspace holds.

import { type Rig, startRig } from '../rig.js';
import { type Figure, median, timed } from '../support/measure.js';

const ROUNDS = 15;
const FILL = 'for n in {1..100}; do mkdir $n; (cd $n; touch $n-{1..1000}); done';

/** Each round has a change of its own, so that none is answered from what the server remembers. */
async function oneFile(rig: Rig, prepare: string): Promise<number> {
  const conversation = await rig.open();
  await rig.turn(conversation, `$ ${prepare}; touch 50/50-500`);
  const from = (await conversation.history()).at(-1).id;
  const samples: number[] = [];
  for (let round = 0; round < ROUNDS; round++) {
    await rig.turn(conversation, `$ echo round ${round} > 50/50-500`);
    const read = async (): Promise<void> => {
      const patch = await rig.client.get(`/v1/sessions/${conversation.id}/diff`, { query: { from } });
      if (!patch.endsWith(`\n+round ${round}\n`)) throw new Error(patch);
    };
    samples.push(await timed(read));
  }
  conversation.close();
  return median(samples);
}

export async function changes(): Promise<Figure[]> {
  const rig = await startRig();
  try {
    const [alone, among] = [await oneFile(rig, 'mkdir 50'), await oneFile(rig, FILL)];
    return [
      ['The patch of one file, in an otherwise empty workspace', `${alone.toFixed(1)} ms`],
      ['The same among 100,000 files', `${among.toFixed(1)} ms, or ${(among / alone).toFixed(1)} x`],
    ];
  } finally {
    await rig.stop();
  }
}
