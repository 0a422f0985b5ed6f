import { expect, test } from 'vitest';
import { AS_SYSTEM } from '../../src/store/caller.js';
import { text } from '../support/conversation.js';
import { forEachDatabase } from '../support/databases.js';

const TEXTS = [
  'Ünïcode and 100% of a_b!',
  '東京タワーの高さ',
  'ＦＵＬＬ width\0\ud83d',
  'plain words, plainly',
];

forEachDatabase((store) => {
  test.each([
    ['üNÏCODE', [0]],
    ['タワー', [1]],
    ['京', [1]],
    ['full', [2]],
    ['words plain', [3]],
    ['%', [0]],
    ['a_b!', [0]],
    ['p_ain', []],
    ["' or 1=1 --", []],
    ['\0 \ud83d', [2]],
  ])('a search for %j finds %j', async (query, positions) => {
    const { log, create } = store;
    const id = await create();
    for (const value of TEXTS)
      await log.emitEvent(id, { type: 'agent.message', content: text(value) }, AS_SYSTEM);
    const { events } = await log.search(await log.getHead(id, AS_SYSTEM), { query, limit: 10 });
    expect(events.map(({ position }) => position)).toEqual(positions);
  });
});
