// Any log gives a request that the vendor accepts. The responses in the log are those that the router really returned.

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { enact } from '../harness/play.js';
import { stories } from '../harness/stories.js';
import { CLAUDE_TYPES, routedTo, standInFor, TYPES } from './stand-ins/index.js';

async function vendorOf(type: string) {
  const standIn = Object.assign(await standInFor(type), { window: 1e9 });
  const { ask } = routedTo(standIn);
  return async (request, reply) => {
    standIn.steps = [{ ...reply, whole: true }];
    const response = await ask(request).catch((error) => {
      // DeepSeek cannot see, which only its answer tells. It has by then checked the rest of the request.
      if (!error.message.includes('unknown variant `image_url`')) return error;
    });
    expect(standIn.refusals.splice(0), `requests that ${type} would refuse`).toEqual([]);
    if (response instanceof Error) throw response;
    return reply && response;
  };
}

async function playAt(story, vendorAt) {
  const scenes = enact(story);
  for (let scene = scenes.next(), turn = 0; !scene.done; turn++)
    scene = scenes.next(await vendorAt(turn)(scene.value.request, scene.value.reply));
}

const OTHERS = TYPES.filter((type) => !CLAUDE_TYPES.includes(type));

test.each(OTHERS)('any log gives a request that %s accepts', async (type) => {
  const vendor = await vendorOf(type);
  const accepted = fc.asyncProperty(stories, (story) => playAt(story, () => vendor));
  await fc.assert(accepted, { seed: OTHERS.indexOf(type), numRuns: 15 });
});

test('any log gives a valid request, however often its vendor changes', async () => {
  const vendors = {};
  for (const type of ['anthropic', ...OTHERS]) vendors[type] = await vendorOf(type);
  const orders = fc.array(fc.constantFrom(...Object.keys(vendors)), { minLength: 2, maxLength: 4 });
  const accepted = fc.asyncProperty(stories, orders, (story, order) =>
    playAt(story, (turn) => vendors[order[turn % order.length]]),
  );
  await fc.assert(accepted, { seed: 1, numRuns: 100 });
});
