import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { stripVTControlCharacters } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { Command } from '../cli/command.js';
import { cli } from '../support/cli.js';
import { bash } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { enter, sessionWithApp, startForward } from './rig.js';

const cuttle = useDeployment();
const envWith = (key = cuttle.key) => ({ CUTTLE_URL: cuttle.url, CUTTLE_API_KEY: key });

test('`ports` gives a link to each port, and a read-only key only the list', async () => {
  const { id } = await sessionWithApp(cuttle);
  const [first] = (await cli(envWith(), 'sessions', 'ports', id)).stdout.split('\n');
  const [hand, port, link] = first.split('\t');
  expect([hand, port]).toEqual(['main', '8000']);
  expect((await (await enter(cuttle, link)).get('/')).text).toContain('The app on 8000');

  const { key } = await cuttle.newKey({ role: 'read_only' });
  expect(await cli(envWith(key), 'sessions', 'ports', id)).toEqual({
    stdout: 'main\t8000\t\nmain\t8001\t\n',
    stderr: expect.stringContaining('read-only'),
  });
  await expect(cli(envWith(key), 'sessions', 'forward', id, '0:8000')).rejects.toMatchObject({ code: 4 });
  const headers = { authorization: `Bearer ${key}` };
  expect((await cuttle.raw('GET', `/v1/sessions/${id}/ports/connection?port=8000`, { headers })).status).toBe(
    403,
  );
});

function agentThatServes() {
  const serve = `node -e 'http.createServer((_, r) => r.end("Hello")).listen(3000, () => console.log("up"))'`;
  return cuttle.agent([{ calls: [bash(serve, { run_in_background: true, wait_for: 'up' })] }]);
}

test('`chat` prints a link when a port opens', async () => {
  const chat = new Command(['chat', '-a', (await agentThatServes()).id], {
    env: envWith(),
    inTerminal: true,
  });
  await chat.type('› ', 'Serve.\r');
  const printed = /Port 3000 is open. Open it at (http:[\w./:?=-]+)\W*\n/;
  await expect.poll(() => stripVTControlCharacters(chat.stdout)).toMatch(printed);
  const [, link] = printed.exec(stripVTControlCharacters(chat.stdout));
  expect((await (await enter(cuttle, link)).get('/')).text).toBe('Hello');
});

test('`run` says that a port has opened, and puts no link in a log', async () => {
  const agent = await agentThatServes();
  const { stderr } = await cli(envWith(), 'run', '--agent', agent.id, 'Serve.');
  expect(stderr.match(/Port \d+ is open.*/g)).toEqual([
    expect.stringMatching(/3000.*cuttle sessions ports sesn_/),
  ]);
});

test('`forward` says when a local port is taken, or nothing listens, and goes on listening', async () => {
  const { id, bash } = await sessionWithApp(cuttle);
  const taken = createServer().listen(0, '127.0.0.1');
  onTestFinished(() => void taken.close());
  await once(taken, 'listening');
  const refusals = [
    [`${taken.address().port}:8000`, 'is taken'],
    ['0:3128', 'own proxy'],
    ['eighty', 'LOCAL:REMOTE'],
  ];
  for (const [pair, words] of refusals)
    await expect(cli(envWith(), 'sessions', 'forward', id, '0:8001', pair)).rejects.toThrow(words);

  const forward = await startForward(cuttle.url, cuttle.key, id, '0:9000');
  onTestFinished(() => void forward.child.kill());
  await once(connect(forward.ports[0], '127.0.0.1').resume(), 'close');
  await expect
    .poll(() => forward.stderr)
    .toMatch(/port 9000 in the sandbox yet[\s\S]*Nothing listens on port 9000/);
  await bash('node app.mjs 9000', { run_in_background: true, wait_for: 'listening' });
  expect(await (await fetch(`http://127.0.0.1:${forward.ports[0]}`)).text()).toContain('The app on 9000');
  const hexPort = forward.ports[0].toString(16).toUpperCase().padStart(4, '0');
  expect(readFileSync('/proc/net/tcp', 'latin1'), 'it listens on 127.0.0.1').toContain(
    `0100007F:${hexPort} 00000000:0000 0A`,
  );
});
