// The ways by which a running command's output travels, and how the command line shows it.

import { writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { OutputTail } from '../../src/runner/output-tail.js';
import { lastLines } from '../../src/wire/call-output.js';
import { Command } from '../cli/command.js';
import { clientFor } from '../support/client.js';
import { bash, message } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { releaser, until, watch } from '../support/live-output.js';
import { skipPostgres } from '../support/postgres.js';
import { childrenIn, delegate, doing, team } from '../support/team.js';
import { appears, cable, site } from '../worker/site.js';

const TWO_STEPS = `echo one; ${until('a')}; echo two; ${until('b')}`;

async function throughWorker(cuttle) {
  const [office, link] = [await site(cuttle), await cable(cuttle.url)];
  const worker = await office.worker({ url: link.url });
  const session = await office.session();
  const reader = await watch(cuttle.client, session.conversation.id);
  await session.begin(bash(TWO_STEPS));
  await reader.sees('one\n');
  link.cut();
  writeFileSync(worker.path('a'), '');
  link.mend();
  await reader.sees('one\ntwo\n');
  writeFileSync(worker.path('b'), '');
  expect((await session.finish()).text).toBe('one\ntwo');
}

describe.skipIf(skipPostgres)('on a cluster', () => {
  const cuttle = useDeployment({ nodes: ['api', 'api,harness', 'hands'] });

  test('a late reader has it from either api node', async () => {
    const conversation = await cuttle.converse([{ calls: [bash(TWO_STEPS)] }]);
    await conversation.send(message('Go.'));
    const readers = [];
    for (const { url } of cuttle.cluster.withRole('api')) {
      readers.push(await watch(clientFor(url), conversation.id));
      await readers.at(-1).sees('one\n');
    }
    const release = await releaser(cuttle, conversation.id);
    await release('a');
    for (const reader of readers) await reader.sees('one\ntwo\n');
    await release('b');
    await conversation.until();
  });

  test("a worker's goes on after a lost link", () => throughWorker(cuttle));
});

describe('on one server', () => {
  const cuttle = useDeployment();
  const command = (args: string[], inTerminal = false) =>
    new Command(args, { inTerminal, env: { CUTTLE_URL: cuttle.url, CUTTLE_API_KEY: cuttle.key } });

  test("a worker's goes on after a lost link", () => throughWorker(cuttle));

  test('a command prints on while its reader is frozen, which then gets the latest lines', async () => {
    const office = await site(cuttle);
    const worker = await office.worker();
    const session = await office.session();
    const reader = await watch(cuttle.client, session.conversation.id);
    await session.begin(bash(`echo one; ${until('a')}; seq 2000000; touch printed; ${until('b')}`));
    await reader.sees('one\n');
    worker.process.kill('SIGSTOP');
    writeFileSync(worker.path('a'), '');
    await appears(() => worker.path('printed'));
    worker.process.kill('SIGCONT');
    await expect.poll(() => reader.text().slice(-16)).toBe('1999999\n2000000\n');
    writeFileSync(worker.path('b'), '');
    await session.finish();
  });

  test("a child's names its thread", async () => {
    const child = await cuttle.agent(doing(bash(TWO_STEPS)), { name: 'child' });
    const { conversation, plan } = await team(cuttle, [child]);
    const reader = await watch(cuttle.client, conversation.id);
    plan(delegate('child'));
    await conversation.send(message('Go.'));
    await reader.sees('one\n');
    expect(reader.outputs().map(({ thread_id }) => thread_id)).toEqual(childrenIn(reader.items));
    await conversation.send({ type: 'user.interrupt' });
  });

  test('`run` shows it on stderr, and `chat` and `tail` do when they come late, until the result replaces it', async () => {
    const printing = String.raw`printf '\033]0;title\007\033[31mred\033[0m\n%s\r%s' $((5*2))% $((5*10))%`;
    const agent = await cuttle.agent([{ calls: [bash(`${printing}; ${until('a')}`)] }]);
    const run = command(['run', 'Go.', '-a', agent.id]);
    await expect.poll(() => run.stderr).toMatch(/ {2}[\d.]+s ┆ red\n {2}[\d.]+s ┆ 50%\n/);
    const [id] = /sesn_\w+/.exec(run.stderr);
    const watchers = [command(['chat', id], true), command(['sessions', 'tail', id], true)];
    const json = command(['sessions', 'tail', id, '--json']);
    for (const watcher of watchers) await watcher.screenMatches(/┆ red\n {2}┆ 50%\n. Running( bash)? \d+s/);
    await (await releaser(cuttle, id))('a');

    await Promise.all([run.exited, json.exited]);
    for (const watcher of watchers) {
      await watcher.screenMatches(/^[^┆]*│ red\n {2}│ 50%[^┆]*Done\.[^┆]*$/);
      for (const sequence of ['\x1b]0;', '\x1b[31mred']) expect(watcher.stdout).not.toContain(sequence);
    }
    expect(run.stdout).toBe('Done.\n');
    expect(run.stderr).not.toContain('\u001b');
    expect(json.lines.map(({ type }) => type)).not.toContain('call.output');
  });
});

test.for([
  ['a\r\nb\r\n', ['a', 'b']],
  ['10%\r50%\r', ['50%']],
  ['10%\r\x1b[K', ['10%']],
  ['\x1b[1;31mred\x1b(B\x1b[m\x1b[3', ['red']],
  ['\x1b]8;;https://example.com\x1b\\link\x1b]8;;\x07\x9b', ['link']],
  ['wait |\b/\b-', ['wait -']],
  ['1\n2\n3\n4\n', ['…', '3', '4']],
])('%j is shown as %j', ([text, lines]) => {
  expect(lastLines({ text, offset: 0 }, 3)).toEqual(lines);
});

test('a client that reconnects keeps each part once, and never joins the two sides of a gap', () => {
  const tail = new OutputTail();
  for (const text of ['one\n', 'one\ntwo\n', 'one\n']) tail.add({ text, offset: 0 });
  expect(lastLines(tail, 8)).toEqual(['one', 'two']);
  tail.add({ text: 'nine\n', offset: 40 });
  expect(lastLines(tail, 8)).toEqual(['…', 'nine']);
});
