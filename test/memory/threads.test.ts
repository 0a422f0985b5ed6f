import { expect, test } from 'vitest';
import { forkOf, obey, run } from '../forks/forking.js';
import { bash, gate, ofType } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { newStore } from '../support/memory.js';
import { childrenIn, delegate, team } from '../support/team.js';

const cuttle = useDeployment();

const FILE = '/mnt/memory/notes/list.md';
const NAMES = ['ann', 'bob', 'cy', 'di'];
const read = { name: 'read', input: { file_path: FILE } };
const notesIn = (events) =>
  ofType(events, 'agent.tool_result').flatMap(({ content }) => content.slice(1).map(({ text }) => text));

/** Children that each read the memory, wait until all have, and then make their calls at once. */
async function together(callsByName: Record<string, unknown[]>) {
  const store = await newStore(cuttle, { '/list.md': 'first\n' });
  const [names, allRead] = [Object.keys(callsByName), gate()];
  let readers = 0;
  const child = await cuttle.agent(
    async ({ messages }) => {
      if (messages.length === 1) return { calls: [read, bash('cd /mnt/memory/notes')] };
      if (messages.length > 3) return { text: 'Done.' };
      if (++readers === names.length) allRead.open();
      await allRead.opened;
      return { calls: callsByName[messages[0].content[0].text] };
    },
    { name: 'child' },
  );
  const { lead, eventsOf } = await team(cuttle, [child], {}, { resources: [store.resource()] });
  const children = childrenIn(await lead(...names.map((name) => delegate('child', name))));
  const notes = (await Promise.all(children.map(eventsOf))).map(notesIn);
  return { files: await store.files(), notes };
}

test.for([
  ['write', (name) => ({ name: 'write', input: { file_path: FILE, content: `first\n${name}\n` } }), 3],
  ['a command that rewrites it', (name) => bash(`printf 'first\\n${name}\\n' > list.md`), 3],
  ['a slow read and write', (name) => bash(`t=$(<list.md); sleep 0.05; echo "$t"$'\\n'${name} > list.md`), 0],
  ['an append', (name) => bash(`echo ${name} >> ${FILE}`), 0],
  [
    'edit',
    (name) => ({
      name: 'edit',
      input: { file_path: FILE, old_string: 'first', new_string: `first\n${name}` },
    }),
    0,
  ],
])('threads that each add a line by %s keep every line', async ([, callOf, merges]) => {
  const { files, notes } = await together(Object.fromEntries(NAMES.map((name) => [name, [callOf(name)]])));
  expect(Object.keys(files)).toEqual(['/list.md']);
  expect(files['/list.md'].trim().split('\n').sort()).toEqual([...NAMES, 'first'].sort());
  expect(notes.flat()).toEqual(Array(merges).fill(expect.stringContaining('holds both changes')));
});

test('threads that change the same line each keep their text', async () => {
  const { files, notes } = await together({
    ann: [bash('echo ann > list.md')],
    bob: [bash('echo bob > list.md')],
  });
  expect(Object.values(files).sort()).toEqual(['ann\n', 'bob\n']);
  expect(notes.flat()).toEqual([expect.stringContaining('list.conflict-')]);
});

test('commands that wait for each other both end, and are told of a memory that they raced for', async () => {
  const racing = (name, other) =>
    bash(`touch /tmp/${name}; until [ -e /tmp/${other} ]; do sleep 0.02; done; echo ${name} > lis?.md; touch /tmp/${name}2;
      until [ -e /tmp/${other}2 ]; do sleep 0.02; done`);
  const { notes } = await together({ ann: [racing('ann', 'bob')], bob: [racing('bob', 'ann')] });
  expect(notes).toEqual(Array(2).fill([expect.stringContaining('list.md" changed while this command ran')]));
});

test('a command that names a memory and goes on does not keep the other threads waiting', async () => {
  const { files } = await together({
    ann: [bash('echo ann >> list.md; touch /tmp/ann; until [ -e /tmp/bob ]; do sleep 0.02; done')],
    bob: [
      bash('until [ -e /tmp/ann ]; do sleep 0.02; done'),
      bash(`printf 'first\\nbob\\n' > list.md; touch /tmp/bob`),
    ],
  });
  expect(files).toEqual({ '/list.md': 'first\nann\nbob\n' });
});

test("a fork's rewrite keeps what changed after its parent read the file", async () => {
  const store = await newStore(cuttle, { '/list.md': 'first\n' });
  const parent = await cuttle.converse(obey, {}, { resources: [store.resource()] });
  await run(parent, `cat ${FILE}`);
  await store.update(await store.at('/list.md'), { content: 'first\ntheirs\n' });
  const fork = await forkOf(parent);
  await run(fork, `printf 'first\\nours\\n' > ${FILE}`);
  expect(await store.files()).toEqual({ '/list.md': 'first\ntheirs\nours\n' });
  expect(JSON.stringify(await fork.history())).toContain('holds both changes');
});

test('to read all the lines of a memory, with their numbers, is to know it', async () => {
  const store = await newStore(cuttle, { '/list.md': 'first\n' });
  const { call } = await cuttle.workbench({}, { resources: [store.resource()] });
  await store.update(await store.at('/list.md'), { content: 'first\ntheirs\n' });
  await call('read', { file_path: FILE, view_range: [1, 9] });
  await call('write', { file_path: FILE, content: 'first\nours\n' });
  expect(await store.files()).toEqual({ '/list.md': 'first\nours\n' });
});

test('to read some lines of a memory is not to know the others', async () => {
  const store = await newStore(cuttle, { '/list.md': 'first\n' });
  const { call } = await cuttle.workbench({}, { resources: [store.resource()] });
  await store.update(await store.at('/list.md'), { content: 'first\ntheirs\n' });
  await call('read', { file_path: FILE, view_range: [1, 1] });
  await call('write', { file_path: FILE, content: 'first\nours\n' });
  expect(await store.files()).toEqual({ '/list.md': 'first\ntheirs\nours\n' });
});
