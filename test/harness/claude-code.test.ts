// The real Claude Code, against the stand-in model. What every harness must do is in suite.test.ts.

import {
  chmodSync,
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readlinkSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { forkOf } from '../forks/forking.js';
import {
  ASYNC,
  answer,
  ask,
  expectEachToExtendTheLast,
  opening,
  script,
  TOOLS,
  toldIn,
} from '../support/async-tools.js';
import { TOOLSET } from '../support/client.js';
import { bash, forever, gate, message, ofType, text } from '../support/conversation.js';
import { expectRefusal, ownDeployment, useDeployment } from '../support/deployment.js';
import { image, pdf, png } from '../support/media.js';
import { claudesOf, procFile, procFolder } from '../support/processes.js';
import { API_KEY, MODEL_KEY, ROOT } from '../support/server.js';
import { ASK, delegate, reportsIn, team } from '../support/team.js';
import { conductor, workflow } from '../support/workflows.js';

const metadata = { 'cuttle.harness': 'claude-code' };
const plain = (value) => JSON.stringify(value, (key, field) => (key === 'cache_control' ? undefined : field));
const scratch = () => mkdtempSync(join(process.env.CUTTLE_TEST_SCRATCH, 'claude-'));
const saidIn = (events) => ofType(events, 'agent.message').map(({ content }) => content[0].text);

const hasTranscript = (pid) => procFolder(pid, 'root/home/agent/.claude/projects/-workspace').length > 0;

describe('the claude-code harness', () => {
  const cuttle = useDeployment({ nodes: null });
  const claudes = () => claudesOf(cuttle.server.process.pid).filter(hasTranscript);

  it('answers a message while a call and a script are open, and hears of each later', async () => {
    const model = opening(ask('direct'), script('return tools.ask({})'));
    const conversation = await cuttle.converse(model, { ...TOOLS, metadata }, ASYNC);
    const [direct, inner] = ofType(await conversation.turn('Go.'), 'agent.custom_tool_use');
    expect(saidIn(await conversation.turn('Hello?')).at(-1)).toContain('Hello?');
    await conversation.send(answer(direct, 'One.'), answer(inner, 'Two.'));
    expect((await conversation.until()).at(-1).stop_reason.type).toBe('end_turn');
    expect(toldIn(conversation)).toMatch(/One\..*Two\./s);
    expectEachToExtendTheLast(conversation.requests());
  });

  it('goes on from the log in a new process after a turn and after a wait, and holds none while idle', async () => {
    const conversation = await cuttle.converse(
      [
        { thinking: 'First.', calls: [bash('echo once >> runs; pwd'), bash('exit 3'), bash('true')] },
        { thinking: 'Second.', text: 'One.' },
        { thinking: 'Third.', calls: [{ name: 'ask' }, bash('cat runs')] },
        { text: 'Two.' },
      ],
      { metadata, tools: [TOOLSET, ASK] },
    );
    expect(saidIn(await conversation.turn('Go.'))).toEqual(['One.']);
    await expect.poll(claudes).toEqual([]);
    const asked = await conversation.turn('Again.');
    expect(ofType(asked, 'agent.tool_result')[0].content).toEqual(text('once'));
    await expect.poll(claudes).toEqual([]);
    const [custom_tool_use_id] = asked.at(-1).stop_reason.event_ids;
    await conversation.send({ type: 'user.custom_tool_result', custom_tool_use_id, content: text('Yes.') });
    expect(saidIn(await conversation.until())).toEqual(['Two.']);

    const requests = conversation.requests();
    expect(requests).toHaveLength(4);
    expectEachToExtendTheLast(requests);
    const { system, tools, messages } = requests[3];
    expect(system[0].text).toContain('You are Claude Code');
    expect(tools.map(({ name }) => name)).toEqual(expect.arrayContaining(['bash', 'ask']));
    expect(plain(messages).match(/"thinking":"\w+/g)).toHaveLength(3);
    expect(plain(messages).match(/working directory: [/\w]+/g)).toEqual(['working directory: /workspace']);
    expect(plain(messages)).not.toContain('[cue');
    expect(plain(messages.at(-1))).toContain('Yes.');
    expect((await conversation.retrieve()).usage.output_tokens).toBeGreaterThan(0);
  });

  it('keeps a process ready that knows of no session, uses it for one run, and replaces one that dies', async () => {
    const own = await ownDeployment({ nodes: null });
    const all = () => claudesOf(own.server.process.pid);
    const used = [];
    const model = () => {
      used.push(...all().filter(hasTranscript));
      return { text: 'Noted.' };
    };
    const spare = async () => {
      await expect.poll(() => all().map(hasTranscript)).toEqual([false]);
      return all()[0];
    };
    await (await own.converse(model, { metadata })).turn('first-secret');
    const kept = await spare();
    expect(procFile(kept, 'environ') + procFile(kept, 'cmdline')).not.toMatch(/secret|sesn_/);

    const second = await own.converse(model, { metadata });
    await second.turn('Be second.');
    expect(used[1]).toBe(kept);
    expect(plain(second.requests())).toContain('Be second.');
    expect(plain(second.requests())).not.toContain('first-secret');

    const next = await spare();
    // The server knows that a jail has ended once it has reaped that jail's outermost process.
    const { pid } = own.server.process;
    const jail = procFile(pid, `task/${pid}/children`)
      .split(' ')
      .find((child) => claudesOf(child).includes(next));
    expect(jail).toBeDefined();
    process.kill(Number(next), 'SIGKILL');
    await expect.poll(() => procFile(jail, 'status')).toBe('');
    expect(saidIn(await second.turn('Again.'))).toEqual(['Noted.']);
    expect(new Set([...used, next]).size).toBe(4);
  });

  it('gives the process no file, key or network of the server, and takes prompts as they are', async () => {
    const canary = join(cuttle.server.folder, 'canary.txt');
    writeFileSync(canary, 'the-canary-sang');
    const [asked, held] = [gate(), gate()];
    const conversation = await cuttle.converse(
      () => {
        asked.open();
        return held.opened.then(() => ({ text: 'Seen.' }));
      },
      { metadata },
    );
    const prompt = `/context @${canary} @/proc/self/environ`;
    const turn = conversation.turn(prompt);
    await asked.opened;
    const [pid] = claudes();
    const given = procFile(pid, 'environ') + procFile(pid, 'cmdline');
    expect(given).toContain('ANTHROPIC_API_KEY=');
    for (const secret of [MODEL_KEY, API_KEY, cuttle.server.folder]) expect(given).not.toContain(secret);
    expect(existsSync(`/proc/${pid}/root/usr`)).toBe(true);
    for (const path of [canary, cuttle.server.dataDir, join(ROOT, 'package.json'), '/etc/passwd'])
      expect(existsSync(`/proc/${pid}/root${path}`), path).toBe(false);
    expect(readlinkSync(`/proc/${pid}/ns/net`)).not.toBe(readlinkSync('/proc/self/ns/net'));
    held.open();

    expect(saidIn(await turn)).toEqual(['Seen.']);
    const [sent] = conversation.requests();
    expect(sent.messages[0].content[0].text.trim()).toBe(prompt);
    expect(plain(sent)).not.toMatch(/the-canary-sang|ANTHROPIC_API_KEY/);
  });

  it('shows the model media, system messages, messages sent mid-turn and long results', async () => {
    const [asked, held] = [gate(), gate()];
    const midStream = () => {
      asked.open();
      return held.opened;
    };
    const conversation = await cuttle.converse(
      [
        { calls: [bash('true')], midStream },
        { calls: [bash('seq 1 12000'), { name: 'nonesuch' }] },
        { text: 'Read.' },
      ],
      { metadata },
    );
    const media = [image(png(8, 8)), pdf()];
    await conversation.send(
      { type: 'user.message', content: [...text('Look.'), ...media] },
      { type: 'system.message', content: text('Speak Welsh.') },
    );
    await asked.opened;
    await conversation.send(message('And hurry.'));
    held.open();
    const events = await conversation.until();

    const [first, second, third] = conversation.requests();
    expect(first.messages[0].content.slice(1, 3)).toMatchObject(media);
    expect(first.system[0].text).toContain('Speak Welsh.');
    expect(plain(second.messages.slice(2))).toContain('And hurry.');
    const long = ofType(events, 'agent.tool_result').find(({ content }) => content[0].text.includes('12000'));
    const [told, unknown] = third.messages.findLast(({ role }) => role === 'user').content;
    expect(told.content[0].text).toBe(long.content[0].text);
    expect(plain(unknown)).toContain('This agent has no tool named nonesuch');
    expect(saidIn(events)).toEqual(['Read.']);
  });

  it('continues what the native harness began, and the other way round', async () => {
    const script = [{ thinking: 'Hm.', calls: [bash('echo kept')] }, { text: 'One.' }, { text: 'Two.' }];
    const parent = await cuttle.converse(script);
    await parent.turn('First.');
    const [claude, native] = [await cuttle.agent(script, { metadata }), await cuttle.agent(script)];
    const fork = await forkOf(parent, { agent: claude.id });
    expect(saidIn(await fork.turn('Second.'))).toEqual(['Two.']);
    expect(plain(claude.requests())).toMatch(/You are Claude Code/);
    expect(plain(claude.requests()[0].messages)).toMatch(/First\..*kept.*One\..*Second\./);
    await (await forkOf(fork, { agent: native.id })).turn('Third.');
    expect(plain(native.requests()[0].messages)).toMatch(/First\..*Second\..*Two\..*Third\./);
  });

  it('runs a workflow whose agents run commands, and answer to a schema', async () => {
    const session = await conductor(
      cuttle,
      (request) => {
        const [, result] = /made-(\d)/.exec(plain(request.messages)) ?? [];
        const [, task] = /task-(\d)/.exec(plain(request.messages));
        return {
          calls: [result ? { name: 'submit_result', input: { result } } : bash(`echo made-$((${task} * 2))`)],
        };
      },
      { metadata },
    );
    await session.lead(
      workflow(`return Promise.all([1, 2].map((n) => agent('task-' + n, { schema: { type: 'integer' } })))`),
    );
    expect(plain(session.conversation.requests().at(-1))).toMatch(/You are Claude Code/);
    expect(plain(session.conversation.requests().at(-1).messages)).toMatch(/has completed.*\[2,4\]/);
  });

  it('leads a team, and hears its reports', async () => {
    const submit = { name: 'submit_result', input: { result: 'It is 42.' } };
    const member = await cuttle.agent([{ calls: [submit] }], { name: 'member', metadata });
    const { conversation, lead } = await team(cuttle, [member], { metadata });
    expect(reportsIn(await lead(delegate('member'), { name: 'wait_for_agents' }))).toEqual(['It is 42.']);
    expect([member.requests().length, conversation.requests().length]).toEqual([1, 2]);
    expect(plain(conversation.requests().at(-1).messages)).toMatch(/not from the user.*It is 42\./);
  });

  it.each([
    ['nearly full', { usage: { input_tokens: 990_000 } }, []],
    [
      'overflowed',
      {},
      [{ error: { status: 400, message: 'prompt is too long: 1000100 tokens > 1000000 maximum' } }],
    ],
  ])('has Claude Code summarise a window that is %s, unseen by the client', async (_, usage, refusals) => {
    const steps = [
      { calls: [bash('echo early; seq 5000')] },
      { calls: [bash('echo middle; seq 5000')] },
      { calls: [bash('echo late; seq 5000')], ...usage },
      ...refusals,
      { text: '<summary>Three echoes.</summary>' },
      { text: 'Finished.' },
    ];
    const conversation = await cuttle.converse(() => steps.shift(), { metadata });
    const events = await conversation.turn('Go.');
    expect(saidIn(events)).toEqual(['Finished.']);
    expect(ofType(events, 'agent.thread_context_compacted')).toHaveLength(1);
    const last = plain(conversation.requests().at(-1).messages);
    expect(last).toMatch(/Three echoes\..*echo late/);
    expect(last).not.toContain('echo early');
  });

  it("ends the turn with the model's own error", async () => {
    const conversation = await cuttle.converse([{ error: { status: 400, message: 'Not today.' } }], {
      metadata,
    });
    const events = await conversation.turn('Go.');
    expect(ofType(events, 'session.error')[0].error.message).toContain('Not today.');
    expect(conversation.requests()).toHaveLength(1);
  });

  it('dies with the server, and leaves nothing on its disk', async () => {
    const temporary = scratch();
    chmodSync(temporary, 0o777);
    const own = await ownDeployment({ nodes: null, ordinaryUser: true, env: { TMPDIR: temporary } });
    const conversation = await own.converse([{ text: 'Never.', midStream: forever }], { metadata });
    await conversation.send(message('Go.'));
    await conversation.until('span.model_request_start');
    const [pid] = claudesOf(own.server.process.pid);
    expect(procFile(pid, 'cmdline')).not.toBe('');
    await expect.poll(() => readdirSync(temporary)).toEqual([]);
    await own.server.stop('SIGKILL');
    await expect.poll(() => procFile(pid, 'cmdline')).toBe('');
  });

  it('refuses to run where bubblewrap cannot confine it', async () => {
    const bin = scratch();
    const own = await ownDeployment({ nodes: null, env: { PATH: `${bin}:${process.env.PATH}` } });
    const refusal = '#!/bin/sh\necho "bwrap: No permissions to create a new namespace" >&2\nexit 1\n';
    writeFileSync(join(bin, 'bwrap'), refusal, { mode: 0o755 });
    const conversation = await own.converse([], { metadata });
    const [{ error }] = ofType(await conversation.turn('Go.'), 'session.error');
    expect(error.message).toMatch(/needs bubblewrap.*No permissions/);
    expect(conversation.requests()).toEqual([]);
  });

  it('says what to install on a server without the package', async () => {
    const app = scratch();
    for (const name of ['dist', 'package.json'])
      cpSync(join(ROOT, name), join(app, name), { recursive: true });
    mkdirSync(join(app, 'node_modules/@anthropic-ai'), { recursive: true });
    for (const name of [...readdirSync(join(ROOT, 'node_modules')), '@anthropic-ai/sdk'])
      if (name !== '@anthropic-ai')
        symlinkSync(join(ROOT, 'node_modules', name), join(app, 'node_modules', name));
    const wrapper = ['sh', '-c', 'exec "$1" "$0" serve', join(app, 'dist/cli.js')];
    const own = await ownDeployment({ nodes: null, wrapper });
    await expectRefusal(own.agent([], { metadata }), 400, 'npm install @anthropic-ai/claude-agent-sdk');
    const { data } = await own.client.get('/v1/harnesses');
    expect(data.find(({ name }) => name === 'claude-code').unavailable).toMatch(
      /^"claude-code" needs a package/,
    );
  });
});
