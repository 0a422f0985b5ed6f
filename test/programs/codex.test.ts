// The real Codex, against the stand-in model.

import { cpSync, mkdirSync, mkdtempSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { harnessSuite } from '../../src/testing/index.js';
import { forkOf } from '../forks/forking.js';
import { TOOLSET } from '../support/client.js';
import {
  ASKING,
  allowing,
  CODE_MODE,
  CODEX,
  callsIn,
  command,
  patch,
  patchText,
  resultsIn,
  script,
  toldIn,
} from '../support/codex.js';
import { bash, gate, message, ofType, text } from '../support/conversation.js';
import { expectRefusal, ownDeployment, useDeployment } from '../support/deployment.js';
import { descendantsNamed, procFile } from '../support/processes.js';
import { ROOT } from '../support/server.js';
import { ASK } from '../support/team.js';

const cuttle = useDeployment({ nodes: null });
const DONE = { text: 'Done.' };
const saidIn = (events) => ofType(events, 'agent.message').map(({ content }) => content[0].text);
const lastSent = (conversation) => JSON.stringify(conversation.requests().at(-1).messages);
const containing = (...parts) => parts.map((part) => expect.stringContaining(part));

async function told(calls, agent = CODEX) {
  const conversation = await cuttle.converse([{ calls }, DONE], agent);
  const events = await allowing(conversation);
  expect([ofType(events, 'session.error'), saidIn(events)]).toEqual([[], ['Done.']]);
  return toldIn(conversation);
}

describe('the harness suite', () => {
  test.each(harnessSuite({ harness: 'codex' }))('$name', ({ run }) => run());
});

test.for(['gpt-6.3-astra', 'gpt-5.6-luna', 'local/qwen3:8b'])(
  'a turn of %s with no call makes none, and asks nobody',
  async (model) => {
    const conversation = await cuttle.converse([DONE], { ...CODEX, ...ASKING, model });
    const events = await conversation.turn('Go.');
    expect([saidIn(events), callsIn(events)]).toEqual([['Done.'], []]);
  },
);

test('a model that is named with its vendor has the tools that it was trained with', async () => {
  const conversation = await cuttle.converse([DONE], { ...CODEX, model: 'openai/gpt-6.1-sol' });
  await conversation.turn('Go.');
  const offered = conversation.requests()[0].tools.map(({ name }) => name);
  expect(offered).toContain('exec');
  expect(offered).not.toContain('exec_command');
});

test('a command outlasts its yield, approvals and its turn, and takes input', async () => {
  const typing = (chars) => (request) => {
    const session_id = Number(/session ID (\d+)/.exec(resultsIn(request)[0])[1]);
    return { calls: [{ name: 'write_stdin', input: { session_id, chars, yield_time_ms: 30_000 } }] };
  };
  const steps = [
    () => ({ calls: [command('read -r who; echo "hi $who"; exit 4', { tty: true, yield_time_ms: 1 })] }),
    () => DONE,
    typing('you\n'),
    typing('late\n'),
    () => ({ calls: [{ name: 'write_stdin', input: { session_id: 7 } }, command('')] }),
    () => DONE,
  ];
  const conversation = await cuttle.converse((request) => steps.shift()(request), { ...CODEX, ...ASKING });
  await allowing(conversation);
  await allowing(conversation);
  expect(toldIn(conversation)).toEqual(
    containing('Process running', 'code 4\nOutput:\nhi you', 'input was not sent', 'no job session 7', 'cmd'),
  );
});

test('a command in a folder that is not there does not run', async () => {
  const [missed, listed] = await told([
    command('true\ntouch /workspace/ran', { workdir: 'none' }),
    command('ls'),
  ]);
  expect(missed).toMatch(/code 1.*No such file/s);
  expect(listed).toMatch(/code 0\nOutput:\n$/);
});

test('a patch changes only its lines, in a large, a Latin-1 or a CRLF file, and can move and delete', async () => {
  const results = await told([
    command(
      String.raw`seq 40000 > big; printf 'caf\xe9\nold\n' > latin; printf 'a\r\nb\r\n' > dos; echo x | tee gone > from; touch empty`,
    ),
    patch(
      ...['*** Update File: big', '@@', '-39000', '+changed'],
      ...['*** Update File: latin', '@@', '-old', '+new'],
      ...['*** Update File: dos', '@@', '-b', '+c'],
      ...['*** Update File: from', '*** Move to: sub/to', '@@', '-x', '+y'],
      ...['*** Update File: empty', '@@', '+full'],
      '*** Delete File: gone',
    ),
    command('seq 40000 | diff - big; cat -v latin dos sub/to empty; ls'),
    patch('*** Update File: latin', '*** Move to: other', '@@', '-new', '+newer'),
    patch('*** Update File: none', '@@', '-a', '+b'),
    command(`${patch('*** Add File: z', '+z').input.cmd}\necho more`),
  ]);
  expect(results[2].split('Output:\n')[1]).toBe(
    '39000c39000\n< 39000\n---\n> changed\ncafM-i\nnew\na^M\nc^M\ny\nfull\nbig\ndos\nempty\nlatin\nsub',
  );
  expect(results.slice(3)).toEqual(containing('Use mv or rm', 'no such file', 'a command by itself'));
});

test('a change that is denied is not made, and the model is told why', async () => {
  const tools = [{ ...TOOLSET, configs: [{ name: 'write', permission_policy: { type: 'always_ask' } }] }];
  const conversation = await cuttle.converse(
    [{ calls: [patch('*** Add File: a', '+a'), command('ls')] }, DONE],
    { ...CODEX, tools },
  );
  const [tool_use_id] = (await conversation.turn('Go.')).at(-1).stop_reason.event_ids;
  await conversation.send({
    type: 'user.tool_confirmation',
    tool_use_id,
    result: 'deny',
    deny_message: 'Not that.',
  });
  await conversation.until();
  expect(toldIn(conversation)).toEqual([
    expect.stringContaining('Not that.'),
    expect.stringMatching(/Output:\n$/),
  ]);
});

test('a model with a patch tool uses it, and sees an image', async () => {
  const pixel =
    'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==';
  const calls = [
    { name: 'apply_patch', input: { input: patchText('*** Add File: text', `+${pixel}`) } },
    command('base64 -d text > a.png'),
    { name: 'view_image', input: { path: 'a.png' } },
  ];
  expect(await told(calls, { ...CODEX, model: 'gpt-5.5' })).toEqual(
    containing('A text', 'code 0', '<image>'),
  );
});

test('a script that does not repeat its calls after a wait runs none twice', async () => {
  const calls = [
    script('await tools.exec_command({ cmd: "echo >> runs " + Math.random() })'),
    script('text((await tools.exec_command({ cmd: "wc -l runs" })).output)'),
  ];
  const [first, second] = await told(calls, { ...CODE_MODE, ...ASKING });
  expect(first).toMatch(/did not repeat its calls.*first run of this script called bash/s);
  expect(second).toContain('1 runs');
});

test('after an interrupt, the model is told what a script had finished', async () => {
  const source = `await tools.exec_command({ cmd: 'expr 40 + 2' }); await tools.exec_command({ cmd: 'sleep 600', yield_time_ms: 30000 })`;
  const conversation = await cuttle.converse([{ calls: [script(source)] }, DONE], CODE_MODE);
  await conversation.send(message('Go.'));
  await conversation.until('agent.tool_result');
  await conversation.until('agent.tool_use');
  await conversation.send({ type: 'user.interrupt' });
  await conversation.until();
  expect(callsIn(await conversation.turn('Well?'))).toEqual([]);
  expect(toldIn(conversation)[0]).toMatch(/expr 40 \+ 2.*42.*sleep 600/s);
});

test.for([CODEX, CODE_MODE])(
  "the agent's other tools, system messages and mid-turn messages work: %o",
  async (agent) => {
    const [asked, held] = [gate(), gate()];
    const midStream = () => {
      asked.open();
      return held.opened;
    };
    const conversation = await cuttle.converse(
      [
        { calls: [{ name: 'web_fetch' }, { name: 'nonesuch' }], midStream },
        { calls: [{ name: 'ask' }] },
        DONE,
      ],
      { ...agent, tools: [TOOLSET, ASK] },
    );
    await conversation.send(message('Go.'), { type: 'system.message', content: text('Be brief.') });
    await asked.opened;
    await conversation.send(message('And this.'));
    held.open();
    const [custom_tool_use_id] = (await conversation.until()).at(-1).stop_reason.event_ids;
    await conversation.send({ type: 'user.custom_tool_result', custom_tool_use_id, content: text('Yes.') });
    expect(saidIn(await conversation.until())).toEqual(['Done.']);
    expect(lastSent(conversation)).toMatch(
      /Be brief\..*tool_result.*url.*no tool named nonesuch.*And this\..*Yes\./,
    );
  },
);

test("a fork of the native harness's session keeps its history and files, and starts commands in /workspace", async () => {
  const model = [
    { calls: [bash('echo kept > file; mkdir deep; cd deep')] },
    DONE,
    { calls: [script("text((await tools.exec_command({ cmd: 'cat file' })).output)")] },
    DONE,
  ];
  const native = await cuttle.converse(model);
  await native.turn('Go.');
  const agent = await cuttle.agent(model, CODE_MODE);
  const fork = await forkOf(native, { agent: agent.id });
  await fork.turn('Again.');
  expect(resultsIn(agent.requests().at(-1))).toEqual([
    expect.any(String),
    expect.stringMatching(/\nkept\n\[This session is a fork/),
  ]);
});

describe('Codex summarises', () => {
  const full = { usage: { input_tokens: 990_000 } };
  const tooLong = { error: { status: 400, message: 'prompt is too long: 1000001 tokens > 1000000 maximum' } };
  const [early, late] = ['early', 'late'].map((word) => ({ calls: [command(`echo ${word}`)] }));
  const summary = { text: 'Two echoes.' };

  test.for([
    ['when a response fills the window', [early, { ...late, ...full }, summary, DONE]],
    ['when the last turn filled it', [early, { text: 'late', ...full }, summary, DONE]],
    [
      'when a request is too long, and so is all of its conversation',
      [early, early, early, late, tooLong, tooLong, summary, DONE],
    ],
  ])('%s', async ([, given]) => {
    const steps = [...given];
    const conversation = await cuttle.converse(() => steps.shift(), CODEX);
    const events = await conversation.turn('The task.');
    if (steps.length > 0) events.push(...(await conversation.turn('More.')));
    expect(saidIn(events).at(-1)).toBe('Done.');
    expect(ofType(events, 'agent.thread_context_compacted')).toHaveLength(1);
    expect(JSON.stringify(conversation.requests().at(-2).messages)).toMatch(
      /The task\..*early.*CHECKPOINT COMPACTION/,
    );
    expect(lastSent(conversation)).toMatch(/Two echoes\..*late/);
    expect(lastSent(conversation)).not.toContain('The task.');
  });
});

test("the model's own error ends the turn, and so does a tool that has the name of one of Codex's", async () => {
  const errorOf = async (...given) =>
    ofType(await (await cuttle.converse(...given)).turn('Go.'), 'session.error')[0].error.message;
  expect(await errorOf([{ error: { status: 400, message: 'Not today.' } }], CODEX)).toContain('Not today.');
  expect(await errorOf([], { ...CODEX, tools: [TOOLSET, { ...ASK, name: 'view_image' }] })).toContain(
    'its own tool named view_image',
  );
});

test("an agent with no bash is offered none of Codex's tools", async () => {
  const conversation = await cuttle.converse([DONE], { ...CODE_MODE, tools: [ASK] });
  await conversation.turn('Go.');
  expect(conversation.requests()[0].tools.map(({ name }) => name)).toEqual(['ask']);
});

test('with several hands, a command runs on the one that the model names', async () => {
  const calls = [bash('echo there > a', { hand: 'build' }), bash('cat a'), bash('cat a', { hand: 'build' })];
  const conversation = await cuttle.converse([{ calls }, DONE], CODEX);
  const { environment_id } = await conversation.retrieve();
  await cuttle.client.post(`/v1/sessions/${conversation.id}/hands`, {
    body: { name: 'build', environment_id },
  });
  await conversation.turn('Go.');
  expect(conversation.requests()[0].tools.map(({ name }) => name)).not.toContain('exec_command');
  expect(toldIn(conversation).slice(1)).toEqual(containing('No such file', 'there'));
});

test('a custom tool with the name of a built-in one is offered, and is sent no patch', async () => {
  const tools = [
    { ...TOOLSET, configs: [{ name: 'write', enabled: false }] },
    { ...ASK, name: 'write' },
  ];
  const conversation = await cuttle.converse([DONE], { ...CODEX, tools });
  await conversation.turn('Go.');
  const offered = conversation.requests()[0].tools.map(({ name }) => name);
  expect(offered.filter((name) => ['write', 'exec_command'].includes(name))).toEqual(['write']);
});

test('idle sessions hold no process, and the one kept ready ends with the server', async () => {
  const own = await ownDeployment({ nodes: null });
  const codexes = () => descendantsNamed('codex', own.server.process.pid);
  const turn = async () => (await own.converse([DONE], CODEX)).turn('Go.');
  await Promise.all([turn(), turn()]);
  await expect.poll(codexes).toHaveLength(1);
  const [ready] = codexes();
  await turn();
  await expect.poll(() => codexes().map((pid) => pid === ready)).toEqual([false]);
  const [next] = codexes();
  await own.server.stop('SIGKILL');
  await expect.poll(() => procFile(next, 'cmdline')).toBe('');
});

test('an agent cannot be saved on a server without the package, or with another version', async () => {
  const app = mkdtempSync(join(process.env.CUTTLE_TEST_SCRATCH, 'codex-'));
  for (const name of ['dist', 'package.json']) cpSync(join(ROOT, name), join(app, name), { recursive: true });
  mkdirSync(join(app, 'node_modules/@openai/codex'), { recursive: true });
  for (const name of readdirSync(join(ROOT, 'node_modules')))
    if (name !== '@openai') symlinkSync(join(ROOT, 'node_modules', name), join(app, 'node_modules', name));
  const wrapper = ['sh', '-c', 'exec "$1" "$0" serve', join(app, 'dist/cli.js')];
  const own = await ownDeployment({ nodes: null, wrapper });
  await expectRefusal(own.agent([], CODEX), 400, 'this server lacks');
  writeFileSync(join(app, 'node_modules/@openai/codex/package.json'), '{"version": "0.1.0"}');
  await expectRefusal(own.agent([], CODEX), 400, 'this server has 0.1.0');
});
