import { spawnSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { request } from 'node:http';
import { gunzipSync, gzipSync } from 'node:zlib';
import { beforeAll, expect, test } from 'vitest';
import { bash, Conversation, message } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { archiveOf, entriesOf, exportOf, imported, query, rowCounts, sealed, upload } from './archives.js';

const cuttle = useDeployment({ config: { checkpoints: { collect_every_seconds: 0.2 } } });
let archive: Buffer;

beforeAll(async () => {
  const agent = await cuttle.agent([{ thinking: 'Plan.', calls: [bash('echo private > f')] }]);
  const environment = await cuttle.beta.environments.create({ name: 'test' });
  const { id } = await cuttle.beta.sessions.create({ agent: agent.id, environment_id: environment.id });
  const conversation = await new Conversation(cuttle.client, id).open();
  await conversation.turn('Write.');
  conversation.close();
  archive = await exportOf(cuttle, id);
});

async function expectRefused(body, reason: string | RegExp) {
  const before = rowCounts(cuttle);
  const answer = await upload(cuttle, body);
  expect(answer.body.error?.message).toMatch(reason);
  expect(answer.status).toBe(400);
  expect(rowCounts(cuttle)).toEqual(before);
}

/** The archive, with a seal that is right for whatever `change` makes of it. */
async function edited(change) {
  const entries = await entriesOf(archive);
  const named = (prefix) => entries.filter(({ name }) => name.startsWith(prefix));
  const [manifest, hand] = [JSON.parse(entries[0].body), JSON.parse(entries.at(-1).body)];
  const events = named('events/').flatMap(({ body }) => body.toString().trim().split('\n').map(JSON.parse));
  const objects = [...named('chunks/'), ...named('trees/')];
  const tree = (...listed) => {
    objects.push({ name: 'trees/x', body: JSON.stringify(listed) });
    return hash('sha256', JSON.stringify(listed), 'base64url');
  };
  const event = (type) => events.find((each) => each.type === type);
  const parts = { manifest, events, event, objects, tree, hand, hands: [hand] };
  change(parts);
  return archiveOf([
    { name: 'session.json', body: JSON.stringify(manifest) },
    { name: 'events/0.jsonl', body: events.map((each) => JSON.stringify(each)).join('\n') },
    ...objects,
    ...parts.hands.map((each) => ({ name: 'hands/0.json', body: JSON.stringify(each) })),
  ]);
}

const folder = (tree) => ({ type: 'folder', mode: 0o755, mtime: 0, tree });
const file = (more = {}) => ({ type: 'file', mode: 0o644, mtime: 0, size: 0, chunks: [null], ...more });
const nested = (tree, levels, ...names) => {
  let inner = tree(['f', file()]);
  for (let level = 0; level < levels; level++) inner = tree(...names.map((name) => [name, folder(inner)]));
};
const set = Object.assign;
const repository = { type: 'github_repository', url: 'https://git.invalid/a/b' };

test('an archive that another program writes to the format is taken, with every hand', async () => {
  const copy = await imported(
    cuttle,
    await edited(({ hands, hand, manifest }) => {
      hands.push({ ...hand, name: 'second' });
      manifest.hands.push({ name: 'second', environment: manifest.environment });
    }),
  );
  const hands = (await entriesOf(await exportOf(cuttle, copy.id))).filter(({ name }) =>
    name.startsWith('hands/'),
  );
  expect(hands.map(({ body }) => JSON.parse(body))).toMatchObject([
    { name: 'main', checkpoints: [{}] },
    { name: 'second', checkpoints: [{}] },
  ]);
});

test('one changed bit or a cut, anywhere, is refused', async () => {
  const before = rowCounts(cuttle);
  const edge = (index) => index < 16 || index > archive.length - 110;
  for (const index of [...archive.keys()].filter((each) => edge(each) || each % 41 === 0)) {
    const flipped = Buffer.from(archive);
    flipped[index] ^= 1 << (index % 8);
    const answers = await Promise.all([upload(cuttle, flipped), upload(cuttle, archive.subarray(0, index))]);
    expect(
      answers.map(({ status }) => status),
      `at ${index}`,
    ).toEqual([400, 400]);
  }
  expect(rowCounts(cuttle)).toEqual(before);
});

test.for([
  ['a newer version', /reads versions up to 2/, ({ manifest }) => set(manifest, { version: 3, more: 1 })],
  [
    'an agent that the API would refuse',
    /agent.tools/,
    ({ manifest }) => set(manifest.agent, { tools: [{ type: 'x' }] }),
  ],
  [
    'an unknown harness',
    /No harness/,
    ({ manifest }) => set(manifest.agent, { metadata: { 'cuttle.harness': 'x' } }),
  ],
  [
    'an environment that the API would refuse',
    /setup/,
    ({ manifest }) => set(manifest.environment.config, { setup: 'x' }),
  ],
  [
    'a mount outside the saved folders',
    /mount_path/,
    ({ manifest }) => set(manifest, { resources: [{ ...repository, mount_path: '/etc' }] }),
  ],
  [
    'a token',
    /no token/,
    ({ manifest }) => set(manifest, { resources: [{ ...repository, authorization_token: 'x' }] }),
  ],
  ['a vault', /vault_ids: Unknown/, ({ manifest }) => set(manifest, { vault_ids: ['vlt_1'] })],
  ['a missing event', /position/, ({ events }) => events.splice(3, 1)],
  ['a missing end', /should hold/, ({ events }) => events.pop()],
  ['an id used twice', /same one/, ({ events }) => set(events[1], { id: events[0].id })],
  ['an id that would break a stream', /id: Must/, ({ events }) => set(events[1], { id: 'sevt_1\ndata: x' })],
  ['an unknown type', /no such event/, ({ events }) => set(events[1], { type: 'constructor' })],
  [
    'a time far ahead',
    /processed_at/,
    ({ events }) => set(events.at(-1), { processed_at: '9999-01-01T00:00:00.000000Z' }),
  ],
  [
    'a response with no usage',
    /response.usage/,
    ({ event }) => set(event('model.response').response, { usage: null }),
  ],
  [
    'a text block with no text',
    /content.0.text/,
    ({ event }) => set(event('model.response').response, { content: [{ type: 'text' }] }),
  ],
  ['a call with no input', /input/, ({ event }) => set(event('agent.tool_use'), { input: null })],
  [
    'deep nesting',
    /nest/,
    ({ event }) =>
      set(event('agent.tool_use').input, { deep: JSON.parse('['.repeat(600) + ']'.repeat(600)) }),
  ],
  [
    'input that could not wait',
    /no such event/,
    ({ objects }) => objects.push({ name: 'inbox/0.json', body: '{"type":"turn.started"}' }),
  ],
  [
    'input with the id of an event',
    /same one/,
    ({ objects, events }) =>
      objects.push({ name: 'inbox/0.json', body: JSON.stringify({ ...message('x'), id: events[0].id }) }),
  ],
  [
    'an entry that climbs out',
    /no part of/,
    ({ objects }) => objects.push({ name: 'chunks/../../x', body: 'x' }),
  ],
  [
    'an entry that is a link',
    /plain file/,
    ({ objects }) => objects.push({ name: 'chunks/x', type: 'symlink', linkname: 'y', body: '' }),
  ],
  ['a file named ..', /name of a file/, ({ tree }) => tree(['..', file()])],
  ['a name with a slash', /name of a file/, ({ tree }) => tree(['link/x', file()])],
  [
    'a link and a folder of one name',
    /each once/,
    ({ tree }) => tree(['a', { type: 'symlink', mode: 0, mtime: 0, target: '/' }], ['a', folder(null)]),
  ],
  [
    'a folder that is not saved',
    /only the folders/,
    ({ tree, hand }) => set(hand.checkpoints[0], { root: tree(['etc', folder(null)]) }),
  ],
  [
    'a system that replaces the whole of the one beneath',
    "the system's folder /.",
    ({ tree, hand }) =>
      set(hand.checkpoints[0], { root: tree(['system', { ...folder(null), replaces: true }]) }),
  ],
  ...Object.entries({
    home: { ...folder(null), replaces: true },
    opt: { type: 'hidden', mode: 0, mtime: 0 },
    var: { type: 'symlink', mode: 0, mtime: 0, target: '/' },
  }).map(([name, entry]) => [
    `a system that does away with /${name}, on a later page of its listing`,
    `the system's folder /${name}.`,
    ({ tree, objects, hand }) => {
      const body = JSON.stringify({
        parts: [
          ['a', tree(['a', file()])],
          [name, tree([name, entry])],
        ],
      });
      objects.push({ name: 'trees/x', body });
      set(hand.checkpoints[0], { root: tree(['system', folder(hash('sha256', body, 'base64url'))]) });
    },
  ]),
  ['a size that its chunks cannot fill', /too few/, ({ tree }) => tree(['f', file({ size: 2 ** 50 })])],
  [
    'pages of a listing that overlap',
    /in order/,
    ({ tree, objects }) => {
      const parts = [
        ['a', tree(['a', file()], ['c', file()])],
        ['b', tree(['b', file()])],
      ];
      objects.push({ name: 'trees/x', body: JSON.stringify({ parts }) });
    },
  ],
  ['trees that multiply', /disk limit/, ({ tree }) => nested(tree, 40, 'a', 'b')],
  [
    'linked files that multiply',
    /linked files/,
    ({ tree, objects }) => {
      const body = Buffer.alloc(2 ** 20, 1);
      objects.push({ name: 'chunks/x', body });
      tree(['f', file({ link: 'a', chunks: Array(30_000).fill(hash('sha256', body, 'base64url')) })]);
    },
  ],
  ['a path that is too long', /path is over/, ({ tree }) => nested(tree, 20, 'a'.repeat(255))],
  ["the hash of another session's file", /not given/, ({ objects }) => objects.shift()],
  ["the hash of another session's checkpoint", /not given/, ({ objects }) => objects.splice(0)],
  ['content under a false hash', /not given/, ({ objects }) => set(objects[0], { body: 'other' })],
  ['no hand', /each of these hands.*main/, ({ hands }) => hands.pop()],
  ['a hand twice', /Two hands/, ({ hands, hand }) => hands.push(hand)],
  ['a recipe of its own', /recipe: Unknown/, ({ hand }) => set(hand, { recipe: {} })],
])('an archive with %s is refused whole', async ([, reason, change]) =>
  expectRefused(await edited(change), reason),
);

test('what is no archive, or too large a one, is refused', async () => {
  await expectRefused('{"a":1}'.repeat(1e6), /Not an export/);
  await expectRefused(undefined, /cut short/);
  await expectRefused(Buffer.concat([archive, Buffer.of(0)]), /damaged/);
  await expectRefused(sealed(gzipSync('x'.repeat(2000))), /tar header/);
  await expectRefused(sealed(archive.subarray(0, -200)), /unexpected end/);
  await expectRefused(sealed(gzipSync(gunzipSync(archive).subarray(0, -1600))), /end of data/);
  await expectRefused(
    sealed(Buffer.concat(Array(1000).fill(gzipSync(Buffer.alloc(2 ** 24))))),
    /in no entry/,
  );
  const chunk = { name: 'chunks/x', body: Buffer.alloc(2 ** 20) };
  const [start, repeated] = [await edited(() => {}), await archiveOf([chunk])].map((each) =>
    gunzipSync(each),
  );
  await expectRefused(
    sealed(Buffer.concat([gzipSync(start), ...Array(1000).fill(gzipSync(repeated))])),
    /times its size/,
  );

  const sending = request(`${cuttle.url}/v1/sessions/import`, {
    method: 'POST',
    headers: { 'x-api-key': cuttle.key, 'content-length': 2 ** 40 },
  });
  sending.write(archive);
  const [{ statusCode }] = await once(sending, 'response');
  sending.destroy();
  expect(statusCode).toBe(413);
});

test('the files of a refused archive are collected', async () => {
  const before = rowCounts(cuttle, 'objects');
  const chunks = Array.from({ length: 10 }, (_, index) => ({
    name: 'chunks/x',
    body: Buffer.alloc(2 ** 20, index + 1),
  }));
  await expectRefused(
    await edited(({ objects, hands }) => objects.push(...chunks) && hands.pop()),
    /each of these hands/,
  );
  await expect.poll(() => rowCounts(cuttle, 'objects'), { timeout: 20_000 }).toEqual(before);
});

test('the events of an import that a crash cut short are swept away', async () => {
  const before = rowCounts(cuttle);
  const [manifest, ...rest] = (await entriesOf(archive)).filter(({ name }) => !name.startsWith('events/'));
  const { thread_id } = JSON.parse(manifest.body);
  const lines = Array.from({ length: 700 }, (_, position) => ({
    name: `events/${position}.jsonl`,
    body: JSON.stringify({
      type: 'agent.thinking',
      id: `sevt_${position}`,
      position,
      thread_id,
      processed_at: '2020-01-01T00:00:00.000000Z',
    }),
  }));
  // The write of this event never ends, so the import cannot outrun the kill.
  query(
    cuttle,
    `create trigger hang before insert on events when new.position = 600 begin
       select 1 from (with recursive ones(n) as (select 1 union all select n from ones) select n from ones) where n = 0;
     end`,
  );
  const sent = upload(cuttle, await archiveOf([manifest, ...lines, ...rest])).catch(() => 'broken');
  await expect.poll(() => rowCounts(cuttle).events, { timeout: 20_000 }).toBeGreaterThan(before.events + 600);
  await cuttle.server.stop('SIGKILL');
  expect(await sent).toBe('broken');
  query(cuttle, 'drop trigger hang');
  query(cuttle, "update events set processed_at = '2020' where position = -1");
  await cuttle.server.start();
  await expect.poll(() => rowCounts(cuttle), { timeout: 20_000 }).toEqual(before);
});

test('an upload that breaks off leaves no file, and is no failure of the server', async () => {
  const descriptors = `/proc/${cuttle.server.process.pid}/fd`;
  const uploads = () => spawnSync('find', [descriptors, '-lname', '*/import-*']).stdout.toString();
  const sending = request(`${cuttle.url}/v1/sessions/import`, {
    method: 'POST',
    headers: { 'x-api-key': cuttle.key },
  });
  sending.on('error', () => {}).write(archive.subarray(0, 500));
  await expect.poll(uploads, { timeout: 20_000 }).not.toBe('');
  sending.destroy();
  await expect.poll(uploads, { timeout: 20_000 }).toBe('');
  await imported(cuttle, archive);
  expect(readdirSync(cuttle.server.dataDir).join()).not.toContain('import-');
  expect(cuttle.server.stdout + cuttle.server.stderr).not.toContain('request failed');
});
