import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { filler, worker } from '../context/worker.js';
import { forkOf, logOf, obey, run } from '../forks/forking.js';
import { TOOLSET } from '../support/client.js';
import { CODEX, command } from '../support/codex.js';
import { bash, Conversation, forever, message, ofType, text } from '../support/conversation.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';
import { image, png } from '../support/media.js';
import { ON_PI, PI_ENV, skipPi } from '../support/pi.js';
import { ASK, delegate, team } from '../support/team.js';
import { exportOf, imported, query, tamper } from '../transfer/archives.js';

const cuttle = useDeployment({
  env: { ...PI_ENV, CUTTLE_HARNESSES: join(import.meta.dirname, '../harness/modules/shouting.mjs') },
});

type Session = Pick<Conversation, 'id'>;

const at = ({ id }: Session, event) => `/v1/sessions/${id}/events/${event.id}`;
const requestAt = (session: Session, event) => cuttle.client.get(`${at(session, event)}/request`);

describe('the request at an event', () => {
  const startsOf = async ({ id }: Session) =>
    logOf({ id, client: cuttle.client }, { types: 'span.model_request_start', limit: 1000 });
  const rebuilt = async (session: Session) =>
    Promise.all((await startsOf(session)).map((start) => requestAt(session, start)));
  const shown = (answers) => answers.flatMap(({ request }) => request ?? []);
  const received = (requests) =>
    requests.map(({ model, system = [], tools = [], messages }) => ({
      model,
      system,
      tools: tools.map(({ eager_input_streaming, ...tool }) => tool),
      messages,
    }));

  test('is what the model received, through thinking, media, a change of tools and a fork to another agent', async () => {
    const script = () => ({ thinking: 'Hm.', text: 'Said.' });
    const parent = await cuttle.converse(script);
    await parent.turn([...text('One.\0'), image(png(8, 8))]);
    await parent.send(message('Two.'), { type: 'system.message', content: text('Be brief.') });
    await parent.until();
    await cuttle.beta.sessions.update(parent.id, { agent: { tools: [ASK] } });
    await parent.turn('Three.');
    await parent.turn('Four.');
    expect(JSON.stringify(parent.requests().at(-1))).toContain('"signature"');
    expect(shown(await rebuilt(parent))).toEqual(received(parent.requests()));

    const other = await cuttle.agent(script, { metadata: { 'cuttle.context.cache': '1h' } });
    const fork = await forkOf(parent, { agent: other.id });
    await fork.turn('Five.');
    expect(shown(await rebuilt(fork))).toEqual(received([...parent.requests(), ...other.requests()]));
  });

  test('is what the model received, through trims and summaries, and after an export', async () => {
    const { work, conversation, records } = await worker(cuttle);
    await work(Array(9).fill(filler(2000)), { reply: { thinking: 'Hm.' } });
    await work(Array(9).fill('ok'), { reply: { text: filler(2500), thinking: 'Hm.' } });
    expect(await records()).toEqual(expect.arrayContaining(['results', 'compacted']));
    const answers = await rebuilt(conversation);
    expect(shown(answers.filter(({ span }) => !span.is_aside))).toEqual(received(conversation.requests()));
    const [summary] = shown(answers.filter(({ span }) => span.is_aside));
    expect(summary.system[0].text).toContain('You write the notes');
    expect(summary.messages[0].content).toContain(filler(600));
    const copy = await imported(cuttle, await exportOf(cuttle, conversation.id));
    expect(shown(await rebuilt(copy))).toEqual(shown(answers));
  });

  test('is known for a summary of what was said beside an image', async () => {
    const { work, conversation } = await worker(cuttle);
    const words = Array.from({ length: 60 }, (_, index) => `word${index}`).join(' ');
    await conversation.turn([image(png(8, 8)), ...text(words)]);
    await work(Array(9).fill('ok'), { reply: { text: filler(2500) } });
    const [summary] = (await rebuilt(conversation)).filter(({ span }) => span.is_aside);
    expect(summary.unavailable).toBeNull();
    expect(summary.request.messages[0].content).toContain(words);
  });

  test("is that of the event's own thread", async () => {
    const helper = await cuttle.agent([{ text: 'Report.' }], { name: 'helper' });
    const { lead, conversation } = await team(cuttle, [helper]);
    await lead(delegate('helper'));
    const answers = await rebuilt(conversation);
    const ofLead = ({ span }) => span.thread_id === answers[0].span.thread_id;
    expect(shown(answers.filter(ofLead))).toEqual(received(conversation.requests()));
    expect(shown(answers.filter((each) => !ofLead(each)))).toEqual(received(helper.requests()));
    expect(helper.requests()).toHaveLength(1);
  });

  test('is the one that produced it, or else the latest, and says how it ended', async () => {
    const steps = [{ error: { status: 529 } }, { text: 'Hello.' }, { text: 'Slow', midStream: forever }];
    const session = await cuttle.converse(() => steps.shift());
    const events = await session.turn('Hi.');
    await session.send(message('Again.'));
    await session.until('span.model_request_start');
    const [failed, answered, slow] = await startsOf(session);
    const [inputs] = await logOf(session, { types: 'model.inputs' });

    expect(await requestAt(session, ofType(events, 'user.message')[0])).toMatchObject({
      span: null,
      unavailable: { code: 'no_request' },
      next_id: failed.id,
    });
    expect((await requestAt(session, inputs)).span).toMatchObject({ id: failed.id, status: 'failed' });
    expect(await requestAt(session, ofType(events, 'agent.message')[0])).toMatchObject({
      span: { id: answered.id, produced_event: true, usage: { output_tokens: expect.any(Number) } },
      previous_id: failed.id,
      next_id: slow.id,
    });
    expect((await requestAt(session, events.at(-1))).span).toMatchObject({
      id: answered.id,
      produced_event: false,
    });
    expect((await requestAt(session, slow)).span).toMatchObject({ status: 'unanswered', usage: null });
    expect(Object.keys(ofType(events, 'span.model_request_start')[0]).sort()).toEqual([
      'id',
      'processed_at',
      'type',
    ]);

    const [waiting] = await session.send(message('Later.'));
    await expectRefusal(requestAt(session, waiting), 400, 'has not taken up');
    await expectRefusal(requestAt(session, { id: 'nothing' }), 404, 'No event of this session');
  });

  test("is a harness's own, or has no messages if the version that logged it kept none", async () => {
    const session = await cuttle.converse([], { metadata: { 'cuttle.harness': 'shouting' } });
    const last = (await session.turn('Hi.')).at(-1);
    const [sent] = received(session.requests());
    expect(await requestAt(session, last)).toMatchObject({ request: sent, unavailable: null });

    const forget = (path) =>
      tamper(
        cuttle,
        `update events set body = json_remove(body, '${path}') where segment_id = '${session.id}'`,
      );
    await forget('$.sent.text');
    expect(await requestAt(session, last)).toMatchObject({
      request: { ...sent, messages: null },
      unavailable: { code: 'not_rebuildable' },
    });
    await forget('$.sent');
    expect((await requestAt(session, last)).unavailable.code).toBe('outside_conversation');
  });

  test("is Codex's, in the form that the model received", async () => {
    const session = await cuttle.converse([{ thinking: 'Hm.', calls: [command('seq 4000')] }], CODEX);
    await session.turn('Count.');
    expect(shown(await rebuilt(session))).toEqual(received(session.requests()));
    expect(JSON.stringify((await startsOf(session))[1]).length).toBeLessThan(2000);
  });

  test.skipIf(skipPi)("is pi's", async () => {
    const session = await cuttle.converse([{ thinking: 'Hm.', calls: [bash('seq 1500')] }], ON_PI);
    await session.turn('Count.');
    expect(shown(await rebuilt(session))).toEqual(received(session.requests()));
    expect(JSON.stringify((await startsOf(session))[1]).length).toBeLessThan(2000);
  });

  test("is Claude Code's, through its summary, a restart, a fork and an export, with no result stored twice", async () => {
    const steps = [
      { thinking: 'Hm.', calls: [bash('seq 1 4000')] },
      { calls: [bash('seq 4001 8000')] },
      { calls: [bash('seq 8001 12000')], usage: { input_tokens: 990_000 } },
      { text: '<summary>Counted.</summary>' },
    ];
    const model = () => steps.shift() ?? { text: 'Done.' };
    const parent = await cuttle.converse(model, { metadata: { 'cuttle.harness': 'claude-code' } });
    const picture = image(png(64, 64));
    await parent.turn([...text('Count.'), picture]);
    const fork = await forkOf(parent);
    await cuttle.server.stop();
    await cuttle.server.start();
    const resumed = await new Conversation(cuttle.client, fork.id).open();
    await resumed.turn('Again.');

    const answers = await rebuilt(fork);
    expect(answers.map(({ span }) => span.is_aside)).toEqual([false, false, false, true, false, false]);
    expect(shown(answers)).toEqual(received(parent.requests()));
    const copy = await imported(cuttle, await exportOf(cuttle, fork.id));
    expect(shown(await rebuilt(copy))).toEqual(shown(answers));
    const stored = JSON.stringify(await startsOf(fork));
    expect(stored).not.toContain(picture.source.data);
    expect(stored).not.toMatch(/n(2000|6000|10000)\\/);
    expect(JSON.stringify((await startsOf(fork))[2]).length).toBeLessThan(2000);
  });
});

describe('the files at an event', () => {
  const list = (session: Session, event, query = {}) =>
    cuttle.client.get(`${at(session, event)}/files`, { query: { path: '/workspace', ...query } });
  const open = (session: Session, event, path: string, more = {}) =>
    cuttle.client.get(`${at(session, event)}/files/content`, { query: { path, ...more } }).asResponse();
  const read = async (...given: Parameters<typeof open>) => (await open(...given)).text();

  test('have the changes of the calls that had a result, in a fork too, until they expire', async () => {
    const calls = [bash('echo 1 >> tally'), bash('echo 2 >> tally')];
    const parent = await cuttle.converse([{ calls }]);
    const history = await parent.turn('Count.');
    expect((await requestAt(parent, history.at(-1))).request.messages).toEqual(parent.requests()[1].messages);
    const fork = await forkOf(parent);
    await cuttle.beta.sessions.delete(parent.id);

    for (const [index, event] of history.entries()) {
      const done = ofType(history.slice(0, index + 1), 'agent.tool_result').length;
      if (done > 0) expect(await read(fork, event, '/workspace/tally')).toBe(['1\n', '1\n2\n'][done - 1]);
      else
        expect(await list(fork, event)).toMatchObject({ data: [], unavailable: { code: 'no_checkpoint' } });
    }
    expect(query(cuttle, `select generation from hands where made_for = '${fork.id}'`)).toMatchObject([
      { generation: 0 },
    ]);

    const [first] = ofType(history, 'agent.tool_result');
    await tamper(cuttle, `delete from checkpoints where id = '${(await list(fork, first)).checkpoint.id}'`);
    expect((await list(fork, first)).unavailable.code).toBe('files_expired');
    await expectRefusal(open(fork, first, '/workspace/tally'), 400, 'files_expired');
  });

  test('come by folder and page, keep odd names, follow no link, and are only ever a download', async () => {
    const session = await cuttle.converse(obey);
    const odd = String.raw`$'\xff\xfe' $'new\nline' '50%41' 'naïve "☃".html' __proto__ 'a+b&c'`;
    const event = await run(
      session,
      `mkdir odd zoo; for name in ${odd}; do printf %s "$name" > "odd/$name"; done; ln -s odd link; ln -s /etc/passwd out
      head -c 2500000 /dev/urandom > big; truncate -s 5000000 big; touch -d @-1 ~/old; sha256sum < big`,
    );
    expect((await list(session, event, { path: '/' })).data.map(({ path }) => path)).toEqual([
      '/workspace',
      '/mnt/session',
      '/home/agent',
    ]);
    expect((await list(session, event, { path: '/home/agent/' })).data).toContainEqual(
      expect.objectContaining({ name: 'old', modified_at: null }),
    );
    const first = await list(session, event, { limit: 3 });
    const second = await list(session, event, { limit: 3, page: first.next_page });
    expect([...first.data, ...second.data, second.next_page]).toMatchObject([
      { type: 'folder', name: 'odd' },
      { type: 'folder', name: 'zoo' },
      { type: 'file', path: '/workspace/big', size_bytes: 5_000_000, mode: 0o644 },
      { type: 'symlink', target: 'odd' },
      { type: 'symlink', target: '/etc/passwd' },
      null,
    ]);
    const big = Buffer.from(await (await open(session, event, '/workspace/big')).arrayBuffer());
    expect(event.text).toContain(createHash('sha256').update(big).digest('hex'));

    const { data } = await list(session, event, { path: '/workspace/odd' });
    expect(data).toHaveLength(6);
    for (const { name, path } of data) {
      const response = await open(session, event, path);
      expect(await response.text()).toBe(name);
      expect(Object.fromEntries(response.headers)).toMatchObject({
        'content-type': 'application/octet-stream',
        'content-disposition': expect.stringMatching(/^attachment;/),
        'x-content-type-options': 'nosniff',
      });
    }

    for (const [path, status, why] of [
      ['/workspace/out', 400, 'links are not followed'],
      ['/workspace/link/__proto__', 400, 'links are not followed'],
      ['/workspace/odd', 400, 'is a folder'],
      ['/workspace/odd/../big', 404, 'There was no'],
      ['/etc/passwd', 404, 'hold only what is in /workspace'],
      ['big', 400, 'Must start with'],
    ])
      await expectRefusal(open(session, event, path), status, why);
    await expectRefusal(list(session, event, { path: '/workspace/big' }), 400, 'is a file');
    await expectRefusal(
      list(session, event, { path: '/workspace/odd', page: first.next_page }),
      400,
      'cursor',
    );
  });

  test('before a call have the changes of the earlier calls of its response', async () => {
    const calls = [1, 2, 3].map((number) => bash(`echo ${number} >> tally`, { hand: 'spare' }));
    const session = await cuttle.converse([{ calls: [...calls, { name: 'ask', input: {} }] }], {
      tools: [TOOLSET, ASK],
    });
    const { environment_id } = await session.retrieve();
    await cuttle.client.post(`/v1/sessions/${session.id}/hands`, { body: { name: 'spare', environment_id } });
    const events = await session.turn('Go.');
    const startOf = (event) => cuttle.client.get(`${at(session, event)}/call_start`);
    const [first, , third] = await Promise.all(ofType(events, 'agent.tool_use').map(startOf));
    const [result] = await logOf(session, { types: 'agent.tool_result', order: 'desc', limit: 1 });
    expect(third).toMatchObject({ status: 'started', hand: 'spare', result_position: result.position });

    const query = { hand: 'spare' };
    expect((await list(session, { id: first.event_id }, query)).unavailable.code).toBe('no_checkpoint');
    expect(await read(session, { id: third.event_id }, '/workspace/tally', query)).toBe('1\n2\n');
    const fork = await forkOf(session, { event_id: third.event_id });
    expect(await read(fork, (await fork.history()).at(-1), '/workspace/tally', query)).toBe('1\n2\n');

    const [question] = ofType(events, 'agent.custom_tool_use');
    expect(await startOf(question)).toMatchObject({ status: 'waiting', hand: null, result_position: null });
    await session.send({
      type: 'user.custom_tool_result',
      custom_tool_use_id: question.id,
      content: text('Yes.'),
    });
    await session.until();
    const answered = await startOf(question);
    expect(answered).toMatchObject({ status: 'never_started', position: answered.result_position - 1 });
    await expectRefusal(startOf(result), 400, 'is not a tool call');
  });

  test('can be filtered by a part of their names, across the pages of a large folder', async () => {
    const session = await cuttle.converse(obey);
    const event = await run(session, "seq 3000 | xargs touch; mkdir z99; touch $'CAFE\\xcc\\x81'");
    const names = Array.from({ length: 3000 }, (_, index) => String(index + 1)).filter((name) =>
      name.includes('99'),
    );
    const first = await list(session, event, { name_contains: '99', limit: 30 });
    const second = await list(session, event, { name_contains: '99', page: first.next_page });
    expect([...first.data, ...second.data].map(({ name }) => name)).toEqual(['z99', ...names.sort()]);
    expect(second).toMatchObject({ total: names.length + 1, next_page: null });
    expect((await list(session, event, { name_contains: 'fé' })).total).toBe(1);
    expect((await list(session, event)).total).toBe(3002);
    await expectRefusal(list(session, event, { page: first.next_page }), 400, 'cursor');
  });

  test("are by hand, and a worker's are not here", async () => {
    const session = await cuttle.converse([{ calls: [bash('echo here > note', { hand: 'spare' })] }]);
    for (const [name, type] of Object.entries({ spare: 'cloud', office: 'self_hosted' })) {
      const { id } = await cuttle.beta.environments.create({ name, config: { type } });
      await cuttle.client.post(`/v1/sessions/${session.id}/hands`, { body: { name, environment_id: id } });
    }
    const event = (await session.turn('Go.')).at(-1);
    expect(await read(session, event, '/workspace/note', { hand: 'spare' })).toBe('here\n');
    expect(await list(session, event)).toMatchObject({
      hands: ['main', 'spare', 'office'],
      unavailable: { code: 'no_checkpoint' },
    });
    expect((await list(session, event, { hand: 'office' })).unavailable.code).toBe('files_on_worker');
    await expectRefusal(list(session, event, { hand: 'other' }), 404, 'It had main, spare, office');
  });
});
