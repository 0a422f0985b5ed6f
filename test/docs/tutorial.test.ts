import { spawn } from 'node:child_process';
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import MarkdownIt from 'markdown-it';
import { expect, onTestFinished, test } from 'vitest';
import { freePorts } from '../support/ports.js';
import { ROOT, TestServer } from '../support/server.js';

/** `npm test` has run this already, and to build again would take `dist/` from under the other tests. */
const SETUP = 'node scripts/setup.mjs\n';
const STATUS = /\[exit (\d+)\]\n/;
/** A pipe is given these now and then, for a slow sandbox or a running command. The reader's terminal takes them back. */
const PROGRESS = /^(· | {2}.* ┆ ).*\n/gm;

/** What the page says is printed. A `…` is any text within a line, or by itself any number of lines. */
function patternOf(printed) {
  const literal = (text) => text.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&');
  const lines = printed
    .split(/(?<=\n)/)
    .map((line) => (line === '…\n' ? '(.*\n)*' : line.split('…').map(literal).join('.*')));
  return new RegExp(`^${lines.join('')}$`);
}

/** The reader's terminal, in a folder that looks like a built clone. */
function openTerminal(port) {
  const server = new TestServer();
  const clone = server.folder;
  const folder = join(clone, 'tutorial');
  for (const name of ['dist', 'node_modules']) symlinkSync(join(ROOT, name), join(clone, name));

  const env = { PATH: process.env.PATH, HOME: clone, CUTTLE_PORT: String(port) };
  const shell = spawn('bash', ['-O', 'expand_aliases'], { cwd: clone, env, detached: true });
  onTestFinished(async () => {
    process.kill(-shell.pid, 'SIGKILL');
    await Object.assign(server, { dataDir: join(folder, 'data') }).destroy();
  });
  let screen = '';
  shell.stdout.setEncoding('utf8').on('data', (text) => {
    screen += text;
  });
  shell.stdin.write('exec 2>&1\n');

  return {
    folder,
    /** Resolves once the commands have ended and the output, a background job's too, is what was promised. */
    async type(commands, printed) {
      screen = '';
      shell.stdin.write(`${commands}echo "[exit $?]"\n`);
      await expect.poll(() => screen, { message: commands }).toMatch(STATUS);
      if (printed === undefined) expect(screen, commands).toBe('[exit 0]\n');
      else
        await expect
          .poll(() => screen.replace(STATUS, '').replace(PROGRESS, ''), { message: commands })
          .toMatch(patternOf(printed));
      return screen;
    },
  };
}

test('the tutorial prints what it says', async () => {
  const [port] = await freePorts(1);
  const page = readFileSync(join(ROOT, 'docs/tutorial.md'), 'utf8').replaceAll(':4747', `:${port}`);
  const [setup, ...blocks] = new MarkdownIt().parse(page, {}).filter(({ type }) => type === 'fence');
  expect(setup.content).toBe(SETUP);
  expect(new Set(blocks.map(({ info }) => info))).toEqual(new Set(['sh', 'js', 'text']));

  const terminal = openTerminal(port);
  for (const [index, { info, content }] of blocks.entries()) {
    const next = blocks[index + 1];
    if (info === 'js') writeFileSync(join(terminal.folder, /^\/\/ (\S+)\n/.exec(content)[1]), content);
    if (info === 'sh') await terminal.type(content, next?.info === 'text' ? next.content : undefined);
    if (content === 'cuttle console\n') await expectCrashInTimeline(terminal, port);
  }
});

/** The console draws its timeline from this route. */
async function expectCrashInTimeline(terminal, port) {
  const [id] = /sesn_\w+/.exec(await terminal.type('echo $SESSION\n', 'sesn_…\n'));
  const headers = { 'x-api-key': readFileSync(join(terminal.folder, 'data/api-key'), 'utf8').trim() };
  const response = await fetch(`http://127.0.0.1:${port}/v1/sessions/${id}/timeline`, { headers });
  const { marks } = await response.json();
  expect(marks.filter(({ kind }) => kind === 'crash')).toHaveLength(1);
}
