// Those who share a hand do not lose each other's changes to a file.

import { expect, test } from 'vitest';
import { ownDeployment } from '../support/deployment.js';
import { INSIDE, replaceSandbox } from '../support/sandboxes.js';

/** Sessions whose calls all go to the first one's hand. */
async function sharing(cuttle, count: number) {
  const owner = await cuttle.workbench();
  const [{ id: hand_id }] = (await cuttle.client.get(`/v1/sessions/${owner.conversation.id}/hands`)).data;
  const benches = [owner];
  while (benches.length < count) {
    const guest = await cuttle.workbench();
    await cuttle.client.post(`/v1/sessions/${guest.conversation.id}/hands`, {
      body: { name: 'shared', hand_id },
    });
    const run = (...calls) =>
      guest.run(...calls.map(({ name, input }) => ({ name, input: { ...input, hand: 'shared' } })));
    benches.push({ run, call: async (name, input) => (await run({ name, input }))[0] });
  }
  return benches;
}

test('edits of one file that are made at once are all in it', async () => {
  const benches = await sharing(await ownDeployment(), 4);
  await benches[0].bash("seq -f 'old %g;' 0 39 > lines; seq 20000 >> lines");
  const edit = (line) => ({
    name: 'edit',
    input: { file_path: 'lines', old_string: `old ${line};`, new_string: `new ${line};` },
  });
  const results = await Promise.all(
    benches.map(({ run }, who) => run(...Array.from({ length: 10 }, (_, line) => edit(who * 10 + line)))),
  );
  expect(results.flat().filter(({ isError }) => isError)).toEqual([]);
  expect((await benches[0].bash('grep -c new lines')).text).toBe('40');
});

test("a write over another's change is refused until that has been seen, also in a later sandbox", async () => {
  const cuttle = await ownDeployment();
  const [owner, guest] = await sharing(cuttle, 2);
  const write = (who, content, file_path = 'plan') => who.call('write', { file_path, content });
  await write(owner, 'one');
  await replaceSandbox(cuttle.server);
  await guest.call('edit', { file_path: './plan', old_string: 'one', new_string: 'one two' });
  await replaceSandbox(cuttle.server);

  expect(await write(owner, 'one three', '/workspace/plan')).toMatchObject({
    isError: true,
    text: expect.stringContaining('Another agent has changed'),
  });
  expect((await owner.call('read', { file_path: 'plan' })).text).toBe('one two');
  expect((await write(owner, 'one two three')).isError).toBe(false);
  expect((await write(owner, 'four')).isError).toBe(false);
  expect([(await write(guest, 'mine')).isError, (await write(guest, 'mine')).isError]).toEqual([true, false]);
});

test('to read some lines, or to read in the same response, is not to have seen a change', async () => {
  const [owner, guest] = await sharing(await ownDeployment(), 2);
  const [read, write] = [
    { name: 'read', input: { file_path: 'list' } },
    { name: 'write', input: { file_path: 'list', content: 'mine' } },
  ];
  await guest.call('write', { file_path: 'list', content: '1\n2\n' });
  await owner.call('read', { file_path: 'list', view_range: [1, 1] });
  expect((await owner.run(write))[0].isError).toBe(true);
  await guest.call('edit', { file_path: 'list', old_string: '2', new_string: 'two' });
  expect((await owner.run(read, write)).map(({ isError }) => isError)).toEqual([false, true]);
  expect((await owner.run(write))[0].isError).toBe(false);
});

test("a thread's shell outlasts another's clean-up of the home folder", async () => {
  const cuttle = await ownDeployment();
  const [owner, guest] = await sharing(cuttle, 2);
  await owner.bash('cd /usr');
  await replaceSandbox(cuttle.server);
  await guest.call('bash', { command: `${INSIDE} rm -r ~/.cuttle` });
  await replaceSandbox(cuttle.server);
  expect((await owner.bash('pwd')).text).toBe('/usr');
});
