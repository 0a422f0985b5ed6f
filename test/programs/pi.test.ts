// The real pi, against the stand-in model.

import { existsSync } from 'node:fs';
import { describe, expect, it, onTestFinished } from 'vitest';
import { harnessSuite } from '../../src/testing/index.js';
import { forkOf } from '../forks/forking.js';
import { ASYNC, script } from '../support/async-tools.js';
import { MODEL, TOOLSET } from '../support/client.js';
import { bash, gate, message, ofType, text } from '../support/conversation.js';
import { ownDeployment, useDeployment } from '../support/deployment.js';
import { gitHost } from '../support/git.js';
import { image, pdf, png } from '../support/media.js';
import { ON_PI, PI_ENV, pisOf, resultsIn, skipPi } from '../support/pi.js';
import { skipPostgres, startPostgres } from '../support/postgres.js';
import { procFile } from '../support/processes.js';
import { API_KEY, MODEL_KEY } from '../support/server.js';
import { delegate, reportsIn, team } from '../support/team.js';
import { REACHING } from '../support/upstream.js';

const plain = (value) => JSON.stringify(value);
const saidIn = (events) => ofType(events, 'agent.message').map(({ content }) => content[0].text);
const read = (path: string, more = {}) => ({ name: 'read', input: { path, ...more } });
const write = (path: string, content: string) => ({ name: 'write', input: { path, content } });
const edit = (path: string, ...pairs: string[][]) => ({
  name: 'edit',
  input: { path, edits: pairs.map(([oldText, newText]) => ({ oldText, newText })) },
});
const configured = (...configs) => ({ tools: [{ ...TOOLSET, configs }] });
const asking = (name: string) => configured({ name, permission_policy: { type: 'always_ask' } });
const OVERFLOW = { error: { status: 400, message: 'prompt is too long: 40100 tokens > 40000 maximum' } };

async function ownPostgres() {
  const { url, stop } = await startPostgres();
  onTestFinished(stop);
  return url;
}

describe.skipIf(skipPi)('the suite for harnesses, on pi', () => {
  const newDatabase = skipPostgres ? undefined : ownPostgres;
  it.each(harnessSuite({ harness: 'pi', env: PI_ENV, newDatabase }))('$name', ({ run }) => run());
});

describe.skipIf(skipPi)('the pi harness', () => {
  const cuttle = useDeployment({ nodes: null, env: { ...PI_ENV, ...REACHING } });

  /** What the model is told of these calls, made in one response. */
  async function resultsOf(...calls) {
    const conversation = await cuttle.converse([{ calls }], ON_PI);
    await conversation.turn('Go.');
    return resultsIn(conversation.requests().at(-1));
  }
  const textsOf = async (...calls) => (await resultsOf(...calls)).map((result) => result.text);

  it('runs each command afresh, with one stream of output and a timeout in seconds', async () => {
    const results = await resultsOf(
      bash('cd /tmp; export KEPT=1; echo a; echo b >&2; echo c # a comment'),
      bash('pwd; echo "[$KEPT]"; exit 3'),
      bash('echo begun; sleep 60', { timeout: 3.5 }),
      bash('seq 100000'),
      { name: 'bash', input: {} },
    );
    expect(results).toMatchObject([
      { text: 'a\nb\nc', isError: false },
      { text: '/workspace\n[]\n\nCommand exited with code 3', isError: true },
      { text: 'begun\n\nCommand timed out after 3.5 seconds', isError: true },
      { text: expect.stringMatching(/The whole output is in \/tmp\/.*\n100000$/s) },
      { text: expect.stringContaining('Validation failed'), isError: true },
    ]);
  });

  it('reads parts of files of any size, and says where to go on', async () => {
    const [, ...texts] = await textsOf(
      bash('seq 30000 > some; seq 300000 > many; touch empty'),
      read('some'),
      read('some', { offset: 25000, limit: 2 }),
      read('some', { offset: 40000 }),
      read('many', { offset: 250000, limit: 2 }),
      read('many', { offset: 299999 }),
      read('many', { offset: 400000 }),
      read('empty'),
      read('absent'),
    );
    expect(texts).toEqual([
      expect.stringMatching(
        /^1\n2\n.*\n2000\n\n\[Showing lines 1-2000 of 30001. Use offset=2001 to continue.\]$/s,
      ),
      '25000\n25001\n\n[5000 more lines in file. Use offset=25002 to continue.]',
      'Offset 40000 is beyond end of file (30001 lines total)',
      '250000\n250001\n\n[Showing lines 250000-250001. Use offset=250002 to continue.]',
      '299999\n300000',
      'Offset 400000 is beyond end of file',
      '(no output)',
      expect.stringContaining('no such file'),
    ]);
  });

  it('shows an image, scaled down by pi, and refuses a PDF', async () => {
    const [, picture, document] = await resultsOf(
      bash(
        `python3 -c "from PIL import Image; Image.new('RGB', (4000, 40)).save('wide.png')"; echo %PDF-1.4 > a.pdf`,
      ),
      read('wide.png', { offset: 1 }),
      read('a.pdf'),
    );
    expect(picture.text).toMatch(/Read image file wide.png.*4000x40.*2000x20/s);
    expect(picture.content[1]).toMatchObject({ type: 'image' });
    expect(document).toMatchObject({ text: expect.stringContaining('is a PDF'), isError: true });
  });

  it('matches edits against the original, makes all or none, and keeps every other byte', async () => {
    const texts = await textsOf(
      write('new/a', 'left\r\nright\nsay “hi”\n'),
      edit('new/a', ['left', 'right'], ['right', 'left']),
      edit('new/a', ['left', 'lost'], ['absent', 'x']),
      edit('new/a', ['say "hi"', 'say bye']),
      read('new/a'),
      bash(String.raw`printf 'caf\351\none\ntwo\n' > latin; seq 300000 > many`),
      edit('latin', ['one', '1'], ['two', '2']),
      edit('many', ['299998', 'x'], ['299999', 'y']),
      edit('many', ['299999', 'y']),
      bash('cat -v latin; tail -3 many'),
    );
    expect(texts[0]).toBe('Successfully wrote to new/a');
    expect(texts[2]).toContain('Could not find edits[1]');
    expect(texts[4]).toBe('right\r\nleft\nsay bye\n');
    expect(texts[7]).toContain('give one edit a call');
    expect(texts[9]).toBe('cafM-i\n1\n2\n299998\ny\n300000');
  });

  it('tells the model of a denial, and offers no tool that the agent has disabled', async () => {
    const tools = configured(...['bash', 'glob', 'grep'].map((name) => ({ name, enabled: false })), {
      name: 'write',
      permission_policy: { type: 'always_ask' },
    });
    const conversation = await cuttle.converse([{ calls: [write('a', 'b'), bash('true'), read('a')] }], {
      ...ON_PI,
      ...tools,
    });
    const [tool_use_id] = (await conversation.turn('Go.')).at(-1).stop_reason.event_ids;
    await conversation.send({
      type: 'user.tool_confirmation',
      tool_use_id,
      result: 'deny',
      deny_message: 'Not there.',
    });
    await conversation.until();
    const request = conversation.requests().at(-1);
    expect(resultsIn(request).map((result) => result.text)).toEqual([
      expect.stringContaining('Not there.'),
      'This agent has no tool named bash.',
      expect.stringContaining('no such file'),
    ]);
    const names = request.tools.map(({ name }) => name);
    expect(names).toContain('write');
    expect(names).not.toContain('bash');
  });

  it('keeps a search behind the change before it, for an agent with no bash', async () => {
    const tools = configured(
      { name: 'bash', enabled: false },
      { name: 'write', permission_policy: { type: 'always_ask' } },
    );
    const calls = [
      { name: 'write', input: { file_path: 'a', content: 'needle' } },
      { name: 'grep', input: { pattern: 'needle' } },
    ];
    const conversation = await cuttle.converse([{ calls }], { ...ON_PI, ...tools });
    const [tool_use_id] = (await conversation.turn('Go.')).at(-1).stop_reason.event_ids;
    await conversation.send({ type: 'user.tool_confirmation', tool_use_id, result: 'allow' });
    await conversation.until();
    expect(resultsIn(conversation.requests().at(-1))[1].text).toContain('a:1:needle');
  });

  it('says after an interrupt what had finished, and what had not', async () => {
    const calls = [bash('echo $((6 * 7))'), write('a', 'b')];
    const conversation = await cuttle.converse([{ calls }], { ...ON_PI, ...asking('write') });
    await conversation.turn('Go.');
    await conversation.send({ type: 'user.interrupt' }, message('Stop.'));
    await conversation.until('agent.message');
    const [finished, cut] = resultsIn(conversation.requests().at(-1));
    expect(finished.text).toBe('42');
    expect(plain(cut.content)).toMatch(/cut short.*write.*interrupted/);
  });

  it('shows the model media, system messages and messages sent mid-turn', async () => {
    const [asked, held] = [gate(), gate()];
    const midStream = () => {
      asked.open();
      return held.opened;
    };
    const conversation = await cuttle.converse([{ calls: [bash('true')], midStream }], ON_PI);
    const media = [image(png(8, 8)), pdf()];
    await conversation.send(
      { type: 'user.message', content: [...text('Look.'), ...media] },
      { type: 'system.message', content: text('Speak Welsh.') },
    );
    await asked.opened;
    await conversation.send(message('And hurry.'));
    held.open();
    await conversation.until();
    const [first, second] = conversation.requests();
    expect(first.messages[0].content.slice(1, 3)).toMatchObject(media);
    expect(plain(first)).toContain('Speak Welsh.');
    expect(plain(second.messages.at(-1))).toContain('And hurry.');
  });

  it("shows the model a project's AGENTS.md, beside the file that it read", async () => {
    const app = (await gitHost()).repository('team/app');
    app.commit('second', { 'AGENTS.md': 'Use tabs.', notes: 'Some notes.' });
    const conversation = await cuttle.converse([{ calls: [read('app/notes')] }], ON_PI, {
      resources: [app.resource],
    });
    await conversation.turn('Go.');
    const [{ content }] = resultsIn(conversation.requests().at(-1));
    expect(content.map((block) => block.text)).toEqual(['Some notes.', expect.stringContaining('Use tabs.')]);
  });

  it('runs a call on the hand that the model names', async () => {
    const calls = [
      { name: 'write', input: { path: 'a', content: 'b', hand: 'build' } },
      read('a'),
      read('a', { hand: 'build' }),
    ];
    const conversation = await cuttle.converse([{ calls }], ON_PI);
    const { environment_id } = await conversation.retrieve();
    await cuttle.client.post(`/v1/sessions/${conversation.id}/hands`, {
      body: { name: 'build', environment_id },
    });
    await conversation.turn('Go.');
    const request = conversation.requests().at(-1);
    expect(request.tools[0].input_schema.properties.hand.enum).toEqual(['main', 'build']);
    expect(resultsIn(request)).toMatchObject([{ isError: false }, { isError: true }, { text: 'b' }]);
  });

  it('continues what the native harness began, and the other way round', async () => {
    const steps = [
      { thinking: 'Hm.', calls: [bash('echo kept > a; cd /usr')] },
      { text: 'One.' },
      { calls: [bash('cat a')] },
    ];
    const parent = await cuttle.converse(steps);
    await parent.turn('First.');
    const [pi, native] = [await cuttle.agent(steps, ON_PI), await cuttle.agent(steps)];
    const fork = await forkOf(parent, { agent: pi.id });
    await fork.turn('Second.');
    expect(resultsIn(pi.requests().at(-1))[0].text).toBe('kept');
    await (await forkOf(fork, { agent: native.id })).turn('Third.');
    expect(plain(native.requests()[0].messages)).toMatch(/First\..*One\..*Second\..*"kept".*Third\./);
  });

  it('leads a team, and runs scripts', async () => {
    const submit = { name: 'submit_result', input: { result: 'It is 42.' } };
    const member = await cuttle.agent([{ calls: [bash('true')] }, { calls: [submit] }], {
      name: 'member',
      ...ON_PI,
    });
    const { conversation, lead } = await team(cuttle, [member], ON_PI);
    expect(reportsIn(await lead(delegate('member'), { name: 'wait_for_agents' }))).toEqual(['It is 42.']);
    expect(plain(conversation.requests().at(-1).messages)).toMatch(/not from the user.*It is 42\./);

    const calls = [
      bash('echo $((5 * 5))'),
      script(`return tools.bash({ command: 'echo $((9 * 9))pieces' })`),
    ];
    const scripted = await cuttle.converse([{ calls }], ON_PI, ASYNC);
    await scripted.turn('Go.');
    expect(plain(scripted.requests().at(-1).messages)).toMatch(/"25".*81pieces/);
  });

  describe('with a small window', () => {
    const small = useDeployment({
      nodes: null,
      env: PI_ENV,
      config: { models: { [MODEL]: { window: 40_000 } } },
    });
    const long = (word: string) => ({ calls: [bash(`echo ${word} | tee -a runs; seq 5000`)] });

    async function converse(steps) {
      small.scripts.set('', () => ({ text: 'The notes.' }));
      return small.converse(() => steps.shift(), ON_PI);
    }

    it.each([
      ['nearly full', { usage: { input_tokens: 35_000 } }, []],
      ['overflowed', {}, [OVERFLOW]],
    ])('has pi summarise one that is %s', async (_, usage, refusals) => {
      const last = [{ calls: [bash('cat runs')] }, { text: 'Finished.' }];
      const conversation = await converse([
        long('early'),
        long('middle'),
        { ...long('late'), ...usage },
        ...refusals,
        ...last,
      ]);
      const events = await conversation.turn('Go.');
      expect(saidIn(events)).toEqual(['Finished.']);
      expect(ofType(events, 'agent.thread_context_compacted')).toHaveLength(1);
      const request = conversation.requests().at(-1);
      expect(plain(request.messages)).toMatch(/The notes\..*echo late/);
      expect(plain(request.messages)).not.toContain('echo early');
      expect(resultsIn(request)[0].text).toBe('early\nmiddle\nlate');
      expect(request.tools.map(({ name }) => name)).toContain('get_events');
    });

    it('summarises at the start of the next turn, and keeps the message that starts it', async () => {
      const conversation = await converse([
        { text: 'One.', usage: { input_tokens: 35_000 } },
        { text: 'Two.' },
      ]);
      expect(ofType(await conversation.turn('First.'), 'agent.thread_context_compacted')).toEqual([]);
      expect(saidIn(await conversation.turn(`Second. ${'word '.repeat(9000)}`))).toEqual(['Two.']);
      const told = plain(conversation.requests().at(-1).messages);
      expect(told).toMatch(/The notes\..*Second\./);
      expect(told).not.toContain('First.');
    });

    it('cuts a message that no window could hold', async () => {
      const conversation = await converse([OVERFLOW, { text: 'Read.' }]);
      expect(saidIn(await conversation.turn('word '.repeat(60_000)))).toEqual(['Read.']);
      expect(plain(conversation.requests().at(-1).messages)).toContain('Cut here');
    });
  });

  it("ends the turn with the model's own error", async () => {
    const conversation = await cuttle.converse([{ error: { status: 400, message: 'Not today.' } }], ON_PI);
    expect(ofType(await conversation.turn('Go.'), 'session.error')[0].error.message).toContain('Not today.');
    expect(conversation.requests()).toHaveLength(1);
  });

  it('keeps one process ready for all sessions, which has no key or file of the server', async () => {
    const own = await ownDeployment({ nodes: null, env: PI_ENV });
    const pis = () => pisOf(own.server.process.pid);
    expect(pis()).toEqual([]);
    await (await own.converse([], ON_PI)).turn('Go.');
    await expect.poll(pis).toHaveLength(1);
    const [ready] = pis();
    const given = procFile(ready, 'environ') + procFile(ready, 'cmdline');
    for (const secret of [MODEL_KEY, API_KEY]) expect(given).not.toContain(secret);
    expect(['/usr', own.server.dataDir].map((path) => existsSync(`/proc/${ready}/root${path}`))).toEqual([
      true,
      false,
    ]);

    let during = [];
    const noting = () => {
      during = pis();
      return { text: 'Hi.' };
    };
    await (await own.converse(noting, ON_PI)).turn('Go.');
    expect(during).toEqual([ready]);
    await expect.poll(pis).toHaveLength(1);
    const [next] = pis();
    expect(next).not.toBe(ready);
    await own.server.stop();
    await expect.poll(() => procFile(next, 'cmdline')).toBe('');
  });
});
