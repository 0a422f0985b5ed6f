import { expect, test } from 'vitest';
import { MODEL } from '../support/client.js';
import { bash, forever } from '../support/conversation.js';
import { dreamScripts } from '../support/dreams.js';
import { newStore } from '../support/memory.js';
import { useCommandLine } from './command-line.js';

const { cuttle, run, json } = useCommandLine();
const script = dreamScripts(cuttle);

test('a dream is started, followed, listed, canceled and archived', async () => {
  const store = await newStore(cuttle, { '/a.md': 'Tabs.\n' });
  const session = await cuttle.converse([], {}, { resources: [store.resource()] });
  const create = (instructions, ...more) => [
    'dreams',
    'create',
    'Notes',
    '-m',
    MODEL,
    '-i',
    instructions,
    ...more,
  ];

  const tidy = script({ calls: [bash('echo Spaces. > /mnt/memory/notes/a.md')] }, { text: 'Tidied.\x1b[2J' });
  const followed = await run(...create(tidy, 'last', '--in-place', '--follow'));
  expect(followed).toMatchObject({ code: 0, stderr: expect.stringContaining(store.id) });
  expect(followed.stdout).toMatch(/^drm_\w+\n.*echo Spaces.*Tidied\.␛\[2J/s);
  expect(await store.files()).toEqual({ '/a.md': 'Spaces.\n' });

  const { id, inputs } = await json(...create(script(forever), '--recent', '5'));
  expect(inputs[1].session_ids).toEqual([session.id]);
  const waiting = run('dreams', 'show', id, '--wait');
  expect(await json('dreams', 'cancel', 'last')).toMatchObject({ id, status: 'canceled' });
  expect(await waiting).toMatchObject({ code: 1, stdout: expect.stringContaining('status: canceled') });

  const [listed, unread] = await Promise.all([
    run('dreams', 'list', '--status', 'canceled'),
    run(...create('None.')),
  ]);
  expect(listed.stdout).toMatch(new RegExp(`^${id}\tcanceled\t${store.id}\t.*\n$`));
  expect(unread).toMatchObject({ code: 2, stderr: expect.stringContaining('--recent') });
  expect(await json('dreams', 'archive', id, '--yes')).toMatchObject({ archived_at: expect.any(String) });
});
