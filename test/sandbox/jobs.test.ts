// Commands that run while the agent goes on.

import { expect, test } from 'vitest';
import { describeJobCall } from '../../src/wire/job-calls.js';
import { bash as bashCall, message, ofType } from '../support/conversation.js';
import { ownDeployment, useDeployment } from '../support/deployment.js';
import { noSandboxes, replaceSandbox, soleSandbox } from '../support/sandboxes.js';

const cuttle = useDeployment();
const UNTIL_GO = 'until [ -e /workspace/go ]; do sleep 0.02; done';
const TO_THE_END = { wait_ms: 50_000 };
const idIn = (text) => /job_\w+/.exec(text)[0];

async function jobBench(deployment = cuttle) {
  const bench = await deployment.workbench();
  const start = async (command, more = {}) => {
    const result = await bench.bash(command, { run_in_background: true, ...more });
    const id = idIn(result.text);
    return { ...result, id, attend: (input = {}) => bench.call('bash', { job: id, ...input }) };
  };
  return { ...bench, start };
}

test('a server is started, used, read and stopped', async () => {
  const { bash, start } = await jobBench();
  const server = `require('http').createServer((q, r) => { console.error(q.url); r.end('hi') }).listen(8123, '127.0.0.1', () => console.log('ready'));
    process.on('SIGTERM', () => { console.log('bye'); process.exit() })`;
  const { id, text, attend } = await start(`(setsid sleep 600 &); node -e "${server}"`, {
    wait_for: 'ready',
  });
  expect(text).toBe(`ready\n[${id} is running.]`);
  expect((await bash('curl -s 127.0.0.1:8123/one')).text).toBe('hi');
  expect((await attend({ wait_for: '/one' })).text).toBe(`/one\n[${id} is running.]`);
  expect((await attend({ wait_for: '/two', wait_ms: 0 })).text).toMatch(
    /^\(no new output\)\n.*running.*does not have/,
  );
  expect(await attend({ stop: true })).toMatchObject({ text: `bye\n[${id} was stopped.]`, isError: false });
  expect((await bash('pgrep -f "sleep 600|createServer" || echo none')).text).toBe('none');
});

test('a job can start with its stdin closed', async () => {
  const { start } = await jobBench();
  const { id, text } = await start('wc -c', { close_input: true, ...TO_THE_END });
  expect(text).toBe(`0\n[${id} ended with exit code 0.]`);
});

test("a job has a copy of the thread's shell, and reads what it is sent", async () => {
  const { bash, start } = await jobBench();
  await bash('mkdir app; cd app; name=cuttle; greet() { echo "hi $1 from $name in $PWD"; }');
  const { id, attend } = await start('read -r who; greet $who; cd /; name=other; sort', { wait_ms: 0 });
  expect((await attend({ input: 'you\n', wait_for: 'app' })).text).toMatch(
    /^hi you from cuttle in \/workspace\/app\n/,
  );
  expect((await attend({ input: 'b\na\n', close_input: true, ...TO_THE_END })).text).toBe(
    `a\nb\n[${id} ended with exit code 0.]`,
  );
  expect(await attend({ input: 'late\n' })).toMatchObject({
    isError: true,
    text: expect.stringContaining('not sent'),
  });
  expect((await bash('echo $name $PWD')).text).toBe('cuttle /workspace/app');
});

test('a job that ends is reported once, and keeps both ends of its output', async () => {
  const { bash, start } = await jobBench();
  const { id, attend } = await start(`{ ${UNTIL_GO}; seq 100000; } & (exit 3)`, { wait_ms: 0 });
  await expect
    .poll(async () => (await bash('touch go')).text)
    .toMatch(
      new RegExp(`\\[${id} \\(.*\\) ended with exit code 3. It has output that you have not read.\\]$`),
    );
  expect((await bash('echo next')).text).toBe('next');
  const { text, isError } = await attend();
  expect([isError, text.length < 30_300]).toEqual([true, true]);
  expect(text).toMatch(/^1\n2\n.*\[Cut here.*\n100000\n\[job_\w+ ended with exit code 3.\]$/s);
  expect((await bash(`seq 100000 | cmp - ${/\/tmp\/output-\w+\.txt/.exec(text)[0]}`)).isError).toBe(false);
});

test('what a plain & prints between calls comes with the next result, once', async () => {
  const { bash, call } = await jobBench();
  await bash(`{ ${UNTIL_GO}; seq 5000; touch done; } &`);
  await call('write', { file_path: 'go', content: '' });
  await expect.poll(async () => (await call('read', { file_path: 'done' })).isError).toBe(false);
  const { text } = await bash('echo mine');
  expect(text).toMatch(/^mine\n\[Background processes printed this between calls:\]\n1\n2\n.*\n5000$/s);
  expect(text.length).toBeLessThan(4300);
  expect((await bash('echo mine')).text).toBe('mine');
});

test("a job outlives its thread's shell, and ends at its own timeout or a restart", async () => {
  const { bash, call, start } = await jobBench();
  const { id, attend } = await start('echo up; sleep 600', { wait_for: 'up' });
  await bash('sleep 601', { timeout_ms: 100 });
  expect((await attend({ wait_ms: 0 })).text).toContain('is running');
  const stubborn = await start('trap "" TERM; sleep 602', { timeout_ms: 500, ...TO_THE_END });
  expect(stubborn).toMatchObject({ isError: true, text: expect.stringContaining('timed out after 500 ms') });
  await call('bash', { restart: true });
  expect((await attend(TO_THE_END)).text).toContain(`[${id} was ended by a restart of the shell.]`);
  expect((await bash('while pgrep sleep >/dev/null; do :; done; echo none')).text).toBe('none');
});

test('fields that cannot go together are refused, and empty ones are not', async () => {
  const { run } = await jobBench();
  const blank = {
    job: '',
    input: '',
    stop: false,
    close_input: false,
    wait_for: '',
    wait_ms: 0,
    timeout_ms: 0,
  };
  const inputs = [
    { command: 'ls', job: 'job_1' },
    { command: 'cat', input: 'x' },
    { command: 'ls', wait_for: 'x' },
    { command: 'echo fine', run_in_background: false, ...blank },
  ];
  const results = await run(...inputs.map((input) => ({ name: 'bash', input })));
  expect(results.map(({ text }) => text)).toEqual([
    expect.stringMatching(/command.*cannot go with job/),
    expect.stringMatching(/input.*needs job/),
    expect.stringMatching(/wait_for.*needs run_in_background or job/),
    'fine',
  ]);
});

test('an interrupt ends a job that is starting, but only the wait for an earlier one', async () => {
  const own = await ownDeployment();
  const script = [];
  const conversation = await own.converse(() => script.shift() ?? { text: 'Done.' });
  const resultOf = (events) => ofType(events, 'agent.tool_result')[0].content[0].text;
  const interrupted = async (input, file) => {
    script.push({ calls: [{ name: 'bash', input: { ...input, ...TO_THE_END } }] });
    await conversation.send(message('Go.'));
    await (await soleSandbox(own.server)).made(file);
    await conversation.send({ type: 'user.interrupt' });
    return resultOf(await conversation.until());
  };
  script.push({
    calls: [bashCall('while read -r name; do touch $name; done', { run_in_background: true, wait_ms: 0 })],
  });
  const job = idIn(resultOf(await conversation.turn('Go.')));
  expect(await interrupted({ command: 'touch one; sleep 600', run_in_background: true }, 'one')).toMatch(
    /interrupted.*was ended/,
  );
  expect(await interrupted({ job, input: 'two\n' }, 'two')).toBe(`(no new output)\n[${job} is running.]`);
});

test('a crash of the server neither repeats input nor loses output', async () => {
  const own = await ownDeployment();
  const { conversation, start } = await jobBench(own);
  const { id, attend } = await start(`while read -r line; do touch got; ${UNTIL_GO}; echo "<$line>"; done`, {
    wait_ms: 0,
  });
  // Its stream ends with the server.
  const broken = attend({ input: 'once\n', close_input: true, ...TO_THE_END }).catch(() => {});
  const sandbox = await soleSandbox(own.server);
  await sandbox.made('got');
  await own.server.stop('SIGKILL');
  sandbox.touch('go');
  await own.server.start();
  await expect
    .poll(async () => ofType(await conversation.history(), 'agent.tool_result')[1]?.content[0].text)
    .toBe(`<once>\n[${id} ended with exit code 0.]`);
  await broken;
});

test('a job keeps an idle sandbox, what it writes is saved, and a later sandbox does not know it', async () => {
  const own = await ownDeployment({ config: { sandboxes: { idle_seconds: 0.1 } } });
  const { bash, start } = await jobBench(own);
  const { id, attend } = await start('sleep 1.5; echo built > out', { wait_ms: 0 });
  await noSandboxes(own.server);
  expect((await bash('cat out')).text).toBe('built');

  const later = await start('sleep 600', { wait_ms: 0 });
  expect((await attend()).text).toMatch(
    new RegExp(`no job ${id} here.*sandbox was replaced.*Running: ${later.id} \\(sleep 600\\)`),
  );
  await replaceSandbox(own.server);
  expect(await later.attend()).toMatchObject({
    isError: true,
    text: expect.stringContaining('Running: none'),
  });
});

test('clients put a call about a job into a line', () => {
  expect(describeJobCall({ command: 'ls', job: '' })).toBeUndefined();
  expect(describeJobCall({ job: 'job_1' })).toBe('job_1: read its output');
  expect(describeJobCall({ job: 'job_1', input: 'y\n', wait_for: 'ok' })).toBe(
    'job_1: send "y\\n", wait for "ok"',
  );
  expect(describeJobCall({ job: 'job_1', stop: true })).toBe('job_1: stop');
});
