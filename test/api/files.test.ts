import { hash } from 'node:crypto';
import { request } from 'node:http';
import { json } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { clientFor } from '../support/client.js';
import { all, gate, message, ofType, text } from '../support/conversation.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';
import { downloadFrom, outputsOf, uploadTo } from '../support/files.js';
import { image, pdf, png } from '../support/media.js';
import { exportOf, imported } from '../transfer/archives.js';

const cuttle = useDeployment();
const upload = (...given) => uploadTo(cuttle, ...given);
const idsOf = (files) => files.map(({ id }) => id);
const from = (type, { id }, more = {}) => ({ type, source: { type: 'file', file_id: id }, ...more });

const FORM = { 'content-type': 'multipart/form-data; boundary=b' };
const part = (disposition, body = 'x') =>
  `--b\r\nContent-Disposition: form-data; ${disposition}\r\n\r\n${body}\r\n`;
const post = (body, headers = {}) =>
  cuttle.raw('POST', '/v1/files', { body, headers: { ...FORM, ...headers } });
const FILE = part('name="file"; filename="a.txt"');
const END = '--b--\r\n';

async function newWorkspace() {
  const workspace = await cuttle.client.post('/v1/workspaces', { body: { name: 'files' } });
  return clientFor(cuttle.url, (await cuttle.newKey({ workspace_id: workspace.id })).key);
}

describe('an upload', () => {
  test('is described, cannot be downloaded, and is gone once deleted', async () => {
    const { files } = cuttle.beta;
    const file = await upload('data.csv', 'a,b\n', { expires_in_seconds: 3600 });
    expect(file).toEqual({
      type: 'file',
      id: expect.stringMatching(/^file_01\w{22}$/),
      filename: 'data.csv',
      mime_type: 'text/csv',
      size_bytes: 4,
      downloadable: false,
      scope: null,
      created_at: expect.any(String),
      expires_at: expect.any(String),
    });
    expect(Date.parse(file.expires_at) - Date.parse(file.created_at)).toBe(3_600_000);
    expect(await files.retrieveMetadata(file.id)).toEqual(file);
    await expectRefusal(files.download(file.id), 400, 'file_not_downloadable');
    expect(await files.delete(file.id)).toEqual({ id: file.id, type: 'file_deleted' });
    for (const call of ['retrieveMetadata', 'download', 'delete'])
      await expectRefusal(files[call](file.id), 404, 'No file');
  });

  test.each(['報告 😀.md', 'تقرير.txt', 'café; 100%41.txt', 'e\u0301.txt', `${'字'.repeat(253)}.a`])(
    'keeps its name (%#)',
    async (name) => expect(await upload(name, '')).toMatchObject({ filename: name, size_bytes: 0 }),
  );

  test.each([
    ['name="file"; filename="../etc/passwd"', 'passwd'],
    ['name="file"; filename="C:\\Users\\me\\a.txt"', 'a.txt'],
    ['name="file"; filename*=UTF-8\'\'%C3%A9.txt', 'é.txt'],
    ['name="file"; filename=""\r\nContent-Type: image/png', 'unnamed.png'],
    ['name="file"\r\nContent-Type: application/pdf', 'unnamed.pdf'],
  ])('with the header %j is named %s', async (disposition, filename) => {
    expect((await post(part(disposition) + END)).body).toMatchObject({ filename, size_bytes: 1 });
  });

  test.each(['a"b', 'a\nb', 'a\x1b[2Jb', 'a<b', 'x'.repeat(256)])('with a bad name is refused (%#)', (name) =>
    expectRefusal(upload(name), 400, /^filename: /),
  );

  test.each([
    [END, /^file: Required/],
    [FILE + FILE + END, /one file at a time/],
    [FILE + part('name="expires_in_seconds"', '3599') + END, /^expires_in_seconds: /],
    [FILE + part('name="purpose"') + END, /^purpose: Unknown field/],
    [FILE, /Not a whole form/],
    ['{}', /Not a whole form/],
  ])('in a bad form is refused, and leaves no file (%#)', async (form, reason) => {
    const before = await cuttle.beta.files.list({ limit: 1 });
    expect(await post(form)).toMatchObject({
      status: 400,
      body: { error: { message: expect.stringMatching(reason) } },
    });
    expect((await cuttle.beta.files.list({ limit: 1 })).data).toEqual(before.data);
  });

  test('of over 500 MB is refused before it is sent', async () => {
    const headers = { ...FORM, 'x-api-key': cuttle.key, 'content-length': 501 * 2 ** 20 };
    const sending = request(`${cuttle.url}/v1/files`, { method: 'POST', headers });
    const response = await new Promise((answered) => sending.on('response', answered).write('--b'));
    expect([response.statusCode, (await json(response)).error.type]).toEqual([413, 'request_too_large']);
    sending.destroy();
  });

  test('that is repeated with its Idempotency-Key makes one file', async () => {
    const key = { 'idempotency-key': crypto.randomUUID() };
    const first = await post(FILE + END, key);
    expect((await post(FILE + END, key)).body).toEqual({ ...first.body, type: 'file' });
    expect((await post(part('name="file"; filename="a.txt"', 'other') + END, key)).status).toBe(400);
  });
});

test('the list pages by cursor, by ids, and as 0.x SDKs do, even past a deleted file', async () => {
  const client = await newWorkspace();
  const { files } = client.beta;
  const ids = [];
  for (const name of 'abcde') ids.unshift((await uploadTo(client, name)).id);
  expect(idsOf(await all(files.list({ limit: 2 })))).toEqual(ids);

  const foreign = await upload('foreign');
  const picked = await files.list({ ids: [ids[3], ids[0], ids[0], foreign.id, '\0'] });
  expect([idsOf(picked.data), picked.next_page]).toEqual([[ids[0], ids[3]], null]);
  await expectRefusal(files.list({ ids, limit: 5 }), 400, /^ids: /);
  await expectRefusal(files.list({ ids: Array.from({ length: 101 }, (_, n) => `file_${n}`) }), 400, /100/);
  await expectRefusal(files.retrieveMetadata(foreign.id), 404, 'No file');

  const old = async (query) => {
    const { data, has_more, first_id, last_id } = await client.get('/v1/files', {
      query: { limit: 2, ...query },
    });
    expect([first_id, last_id]).toEqual([data[0].id, data.at(-1).id]);
    return [idsOf(data), has_more];
  };
  expect(await old({})).toEqual([ids.slice(0, 2), true]);
  expect(await old({ before_id: ids[3] })).toEqual([ids.slice(1, 3), true]);
  expect(await old({ before_id: ids[1] })).toEqual([[ids[0]], false]);
  await files.delete(ids[2]);
  expect(await old({ after_id: ids[2] })).toEqual([ids.slice(3), false]);
});

describe('a file as a source', () => {
  test('reaches the model, is shown as it was sent, and is not missed once deleted', async () => {
    const picture = png(3, 2);
    const [shown, report, notes] = await Promise.all([
      upload('a.png', picture),
      upload('b.pdf', '%PDF-1.4\n%%EOF\n'),
      upload('c.txt', Buffer.from('\ufeffgrüß\r\ndich', 'utf16le')),
    ]);
    const content = [
      from('image', shown),
      from('document', report),
      from('document', notes, { title: 'Notes' }),
    ];
    const conversation = await cuttle.converse();
    const [echo] = await conversation.send({ type: 'user.message', content });
    const streamed = await conversation.until();
    for (const events of [[echo], streamed, await conversation.history()])
      expect(ofType(events, 'user.message')[0].content).toEqual(content);

    for (const { id } of [shown, report, notes]) await cuttle.beta.files.delete(id);
    const copy = await imported(cuttle, await exportOf(cuttle, conversation.id));
    expect(ofType(await copy.history(), 'user.message')[0].content).toEqual(content);
    for (const session of [conversation, copy])
      expect(ofType(await session.turn('Again.'), 'session.error')).toEqual([]);
    const plain = { type: 'document', source: { type: 'text', data: 'grüß\ndich' }, title: 'Notes' };
    expect(conversation.requests().map(({ messages }) => messages[0].content)).toMatchObject(
      Array(3).fill([image(picture), pdf(), plain]),
    );
  });

  test('works in initial events, in a message that waits, and in a tool result', async () => {
    const picture = png(1, 1);
    const content = [from('image', await upload('a.png', picture))];
    const { open, opened } = gate();
    const tools = [{ type: 'custom', name: 'look', description: 'Looks.', input_schema: { type: 'object' } }];
    const conversation = await cuttle.converse(
      async ({ messages }) =>
        messages.length > 1
          ? { text: 'Seen.' }
          : opened.then(() => ({ calls: [{ name: 'look', input: {} }] })),
      { tools },
      { initial_events: [{ type: 'user.message', content }] },
    );
    await expect.poll(conversation.requests).toHaveLength(1);
    await conversation.send({ type: 'user.message', content });
    expect((await conversation.history()).at(-1)).toMatchObject({ content, processed_at: null });
    open();
    const [call] = ofType(await conversation.until(), 'agent.custom_tool_use');
    await conversation.send({ type: 'user.custom_tool_result', custom_tool_use_id: call.id, content });
    expect(ofType(await conversation.until(), 'user.custom_tool_result')[0].content).toEqual(content);
    const { messages } = conversation.requests().at(-1);
    expect(messages[0].content).toMatchObject([image(picture)]);
    expect(messages[2].content).toMatchObject([{ content: [image(picture)] }, image(picture)]);
  });

  test("that is missing, another workspace's or unreadable is left out, and reported once", async () => {
    const foreign = await uploadTo(await newWorkspace(), 'a.png', png(1, 1));
    const binary = await upload('a.zip', Buffer.from([80, 75, 0, 255]));
    const conversation = await cuttle.converse();
    const events = await conversation.turn([
      ...text('See.'),
      from('image', foreign),
      from('document', binary),
    ]);
    const event_id = ofType(events, 'user.message')[0].id;
    expect(ofType(events, 'session.error').map(({ error }) => error)).toMatchObject([
      { type: 'file_not_found_error', event_id, content_index: 1 },
      { type: 'media_processing_failed_error', event_id, content_index: 2 },
    ]);
    expect(events.at(-1).stop_reason.type).toBe('end_turn');
    expect(ofType(await conversation.turn('Again.'), 'session.error')).toEqual([]);
  });

  test("is refused past the limits of a request, and to a worker's key", async () => {
    const large = from('document', await upload('large.txt', Buffer.alloc(2 ** 20, 'x')));
    const conversation = await cuttle.converse();
    const send = (count) =>
      conversation.send(message('Fine.'), { type: 'user.message', content: Array(count).fill(large) });
    await expectRefusal(send(25), 400, /^events\.1\.content\.24: .*24 MB.*Mount "large.txt"/);
    await expectRefusal(send(101), 400, /At most 100 documents/);
    expect(await conversation.history()).toEqual([]);

    const hosted = await cuttle.beta.environments.create({ name: 'own', config: { type: 'self_hosted' } });
    const { key } = await cuttle.client.post(`/v1/environments/${hosted.id}/keys`);
    const { id } = await cuttle.beta.sessions.create({
      agent: (await cuttle.agent()).id,
      environment_id: hosted.id,
    });
    const events = [{ type: 'user.tool_result', tool_use_id: 'sevt_1', content: [large] }];
    await expectRefusal(
      clientFor(cuttle.url, key).beta.sessions.events.send(id, { events }),
      403,
      'opens no file',
    );
  });
});

describe('a rubric in a file', () => {
  const RUBRIC = '# Größe\n- 短い\n';
  const marked = `\ufeff${RUBRIC.replaceAll('\n', '\r\n')}`;
  const define = async ({ id }) => {
    const conversation = await cuttle.converse();
    const rubric = { type: 'file', file_id: id };
    const [echo] = await conversation.send({ type: 'user.define_outcome', description: 'Write.', rubric });
    return { conversation, echo };
  };

  test.each([
    ['UTF-8', Buffer.from(RUBRIC)],
    ['UTF-8 with a mark and CRLF', Buffer.from(marked)],
    ['UTF-16LE', Buffer.from(marked, 'utf16le')],
    ['UTF-16BE', Buffer.from(marked, 'utf16le').swap16()],
  ])('in %s becomes text, which outlasts the file', async (_, bytes) => {
    const graded = [];
    const verdict = { name: 'report_outcome', input: { result: 'satisfied', explanation: 'Yes.' } };
    cuttle.scripts.set(
      '',
      ({ messages }) => graded.push(messages[0].content[0].text) && { calls: [verdict] },
    );
    const file = await upload('rubric.md', bytes);
    const { conversation, echo } = await define(file);
    await cuttle.beta.files.delete(file.id);
    expect(echo.rubric).toEqual({ type: 'text', content: RUBRIC });
    await conversation.until();
    expect(graded).toEqual([expect.stringContaining(`<rubric>\n${RUBRIC}\n</rubric>`)]);
  });

  test.each([
    [Buffer.from('Größe', 'latin1'), 'is not plain text in UTF-8'],
    [Buffer.from('Size', 'utf16le'), 'is not plain text in UTF-8'],
    ['\ufeff\r\n', 'is empty'],
    ['x'.repeat(262_145), 'is over 262,144 characters'],
  ])('that is unusable is refused (%#)', async (bytes, why) => {
    await expectRefusal(define(await upload('r.md', bytes)), 400, `events.0.rubric.file_id: "r.md" ${why}`);
  });

  test('that is missing is refused', () =>
    expectRefusal(define({ id: 'file_0' }), 404, /rubric\.file_id: No file/));
});

test("outputs are listed by the idle, follow the sandbox, and are each session's own", async () => {
  const { files, sessions } = cuttle.beta;
  const { bash, conversation } = await cuttle.workbench();
  const made =
    await bash(String.raw`cd /mnt/session/outputs; mkdir -p sub/dir; echo secret > /workspace/secret
    echo one > report.md; echo deep > sub/dir/report.md; : > empty; echo gone > gone; echo old > changed
    echo '<script>' > '報告 "é".html'; echo odd > $'a\r\nb: \e\\\xff'
    ln -s /workspace/secret link; ln -s /workspace folder; mkfifo pipe
    head -c 1500000 /dev/urandom > big; truncate -s 3500000 big; sha256sum < big`);
  const first = await outputsOf(cuttle, conversation.id);
  const [html, odd] = ['報告 "é".html', 'a__b: __\ufffd'];
  expect(Object.keys(first).sort()).toEqual([
    odd,
    'big',
    'changed',
    'empty',
    'gone',
    'report.md',
    'sub/dir/report.md',
    html,
  ]);
  expect(first['report.md']).toMatchObject({
    mime_type: 'text/markdown',
    size_bytes: 4,
    scope: { type: 'session', id: conversation.id },
  });
  expect(`${hash('sha256', await downloadFrom(cuttle, first.big.id))}  -`).toBe(made.text);
  for (const [name, bytes] of [
    ['sub/dir/report.md', 'deep\n'],
    ['empty', ''],
    [odd, 'odd\n'],
  ])
    expect(String(await downloadFrom(cuttle, first[name].id))).toBe(bytes);
  expect(Object.fromEntries((await files.download(first[html].id)).headers)).toMatchObject({
    'content-disposition': `attachment; filename="__ \\"_\\".html"; filename*=UTF-8''${encodeURIComponent(html)}`,
    'content-security-policy': expect.stringContaining('sandbox'),
    'content-length': '9',
  });

  await files.delete(first.empty.id);
  await bash('rm -r gone sub big a* *.html; echo new > changed; touch report.md');
  // The list of the whole workspace has them too, without anyone having asked for the session's.
  const newest = async () => (await files.list({ limit: 1 })).data[0];
  expect(await newest()).toMatchObject({ filename: 'changed', scope: { id: conversation.id } });
  const second = await outputsOf(cuttle, conversation.id);
  expect(second).toEqual({ 'report.md': first['report.md'], changed: await newest() });
  await expectRefusal(files.download(first.changed.id), 404, 'No file');
  expect(await outputsOf(await newWorkspace(), conversation.id)).toEqual({});

  const fork = await cuttle.client.post(`/v1/sessions/${conversation.id}/fork`, { body: {} });
  expect((await newest()).scope.id).toBe(fork.id);
  const copy = await imported(cuttle, await exportOf(cuttle, conversation.id));
  expect((await newest()).scope.id).toBe(copy.id);
  await sessions.delete(conversation.id);
  expect(await outputsOf(cuttle, conversation.id)).toEqual({});
  await expectRefusal(files.retrieveMetadata(second.changed.id), 404, 'No file');
  for (const { id } of [fork, copy])
    expect(String(await downloadFrom(cuttle, (await outputsOf(cuttle, id)).changed.id))).toBe('new\n');
});
