import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join, relative } from 'node:path';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { createIn } from '../../src/cli/agent/outputs.js';
import { findingsFrom } from '../../src/cli/demo/evidence.js';
import { safe, safeJson } from '../../src/cli/safe-text.js';
import { addressIn } from '../../src/cli/server-address.js';
import { clientFor } from '../support/client.js';
import { useDeployment } from '../support/deployment.js';
import { gitHost } from '../support/git.js';
import { REACHING } from '../support/upstream.js';
import { Command, held, newFolder } from './command.js';

const cuttle = useDeployment({ env: { ...REACHING, CUTTLE_API_KEY: undefined } });
beforeAll(() => {
  cuttle.client = clientFor(cuttle.url, readFileSync(join(cuttle.server.dataDir, 'api-key'), 'utf8').trim());
});

const local = (more = {}) => ({ CUTTLE_DATA_DIR: cuttle.server.dataDir, ...more });
const bash = (command: string) => ({ calls: [{ name: 'bash', input: { command } }] });
const ASKING = {
  type: 'agent_toolset_20260401',
  default_config: { permission_policy: { type: 'always_ask' } },
};
const LOOKUP = { type: 'custom', name: 'lookup', description: 'Looks up.', input_schema: { type: 'object' } };
const HOSTILE = '\x1b]0;title\x07\x9b2J\rover\u202eflip';
const sessionIn = (text: string) => /sesn_\w+/.exec(text)[0];

async function listener(handle: Parameters<typeof createServer>[1], port = 0) {
  const server = createServer(handle).listen(port, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

describe('cuttle run', () => {
  it('takes a task from stdin and a file, and saves outputs beside what is there', async () => {
    const agent = await cuttle.agent(
      [
        bash('tr a-z A-Z < "/mnt/session/uploads/my notes.txt" > /mnt/session/outputs/loud.txt'),
        { text: 'Shouted.' },
      ],
      { name: 'shouter' },
    );
    const cwd = newFolder();
    writeFileSync(join(cwd, 'my notes.txt'), 'hello');
    mkdirSync(join(cwd, 'outputs'));
    writeFileSync(join(cwd, 'outputs/loud.txt'), 'mine');
    const run = new Command(['run', 'Shout', '-', '-a', 'shouter', '-f', 'my notes.txt'], {
      env: local(),
      cwd,
    });
    run.process.stdin.end('\ufeffone\r\ntwo\r\n');

    expect(await run.exited, run.stderr).toBe(0);
    expect(run.stdout).toBe('Shouted.\n');
    expect(run.stderr).toContain('● bash tr a-z A-Z');
    expect(agent.requests()[0].messages[0].content[0].text).toBe(
      'Shout\n\none\ntwo\n\nAttached: /mnt/session/uploads/my notes.txt',
    );
    expect(readFileSync(join(cwd, 'outputs/loud.txt'), 'utf8')).toBe('mine');
    expect(readFileSync(join(cwd, 'outputs/loud-2.txt'), 'utf8')).toBe('HELLO');
  });

  it('does not follow a link that stands in place of ./outputs', async () => {
    const agent = await cuttle.agent([bash('echo made > /mnt/session/outputs/a.txt'), { text: 'Made.' }]);
    const [cwd, outside] = [newFolder(), newFolder()];
    symlinkSync(outside, join(cwd, 'outputs'));
    const run = new Command(['run', 'Go', '-a', agent.id], { env: local(), cwd });
    expect(await run.exited, run.stderr).toBe(0);
    expect(readdirSync(outside)).toEqual([]);
    expect(readFileSync(join(cwd, 'outputs-2/a.txt'), 'utf8')).toBe('made\n');
  });

  it('prints every event once across a crash, and keeps the key from whatever takes the old port', async () => {
    const { step, release } = held('Before ', HOSTILE);
    const agent = await cuttle.agent([step]);
    const run = new Command(['run', 'Go', '-a', agent.id, '--json'], { env: local() });
    await run.shows('span.model_request_start');
    const { port } = new URL(cuttle.server.url);
    await cuttle.server.stop('SIGKILL');
    const overheard = [];
    await listener((request, response) => response.end(void overheard.push(request.headers)), Number(port));
    const stranger = new Command(['console'], { env: local() });
    expect(await stranger.exited).toBe(3);
    cuttle.server.url = '';
    release();
    await cuttle.server.start();
    cuttle.client = cuttle.client.withOptions({ baseURL: cuttle.server.url });

    expect(await run.exited, run.stderr).toBe(0);
    const [result, ...events] = run.lines.reverse();
    expect(result).toMatchObject({ type: 'result', stop_reason: 'end_turn', exit_code: 0, outputs: [] });
    expect(events.reverse()).toEqual((await cuttle.beta.sessions.events.list(result.session_id)).data);
    expect(run.stdout).not.toMatch(/[^\P{Cc}\n]|\u202e/u);
    expect(overheard).toEqual([]);
  });

  it('streams to a terminal with no control sequence of the agent, and no colour under NO_COLOR', async () => {
    const { step, release } = held('Early \x1b', ']0;title\x07 a\r', '\nb \ud83d', `\ude00 ${HOSTILE}`);
    const agent = await cuttle.agent(
      [{ calls: [{ name: 'bash', input: { command: `echo '${HOSTILE}'` } }] }, step],
      { name: 'x\u202ey' },
    );
    const run = new Command(['run', 'Go', '-a', agent.id], {
      env: local({ NO_COLOR: '1' }),
      inTerminal: true,
    });
    await run.shows('Early ␛');
    release();

    expect(await run.exited).toBe(0);
    // biome-ignore lint/suspicious/noControlCharactersInRegex: these are the footer's own
    const screen = run.stdout.replace(/(\x1b\[\d+A)?\r\x1b\[J/g, '').replaceAll('\r\n', '\n');
    expect(await run.screen()).toContain('Early ␛]0;title␇ a\nb 😀 ␛]0;title␇<U+009B>2J␍over<U+202E>flip\n');
    expect(screen).not.toMatch(/[^\P{Cc}\n]|\u202e/u);
  });

  it('clones the branch that is named, with the token, and fails if a repository is missing', async () => {
    const app = (await gitHost()).repository('team/app', 'the-token');
    app.git('switch', '-c', 'topic');
    app.commit('on the branch');
    app.git('switch', 'main');
    const agent = await cuttle.agent([], { tools: [ASKING] });
    const repos = ['-r', `${app.url}#topic`, '-r', `${app.url}2`];
    const run = new Command(
      ['run', '$ cat app/README', '-a', agent.id, '-m', 'scripted', '--yes', ...repos],
      {
        env: local({ CUTTLE_REPO_TOKEN: 'the-token' }),
      },
    );
    expect(await run.exited, run.stderr).toBe(1);
    expect(run.stdout).toContain('on the branch');
    expect(run.stderr).toContain('Finished without its repository');
  });

  it('exits with 1 when the model fails, and says why', async () => {
    const agent = await cuttle.agent([{ error: { status: 400, message: `No${HOSTILE}` } }]);
    const run = new Command(['run', 'Go', '-a', agent.id], { env: local() });
    expect(await run.exited).toBe(1);
    expect(run.stderr).toMatch(/✗ .*400.*■ Failed/s);
    expect(run.stderr).not.toMatch(/[^\P{Cc}\n]|\u202e/u);
  });

  it('interrupts the agent and ends quietly when its reader goes away', async () => {
    const agent = await cuttle.agent([held('Never ', 'ends').step]);
    const run = new Command(['run', 'Go', '-a', agent.id, '--json'], { env: local() });
    run.process.stdout.destroy();
    expect(await run.exited).toBe(141);
    expect(run.stderr).not.toContain('EPIPE');
    const types = async () =>
      (await cuttle.beta.sessions.events.list(sessionIn(run.stderr))).data.map(({ type }) => type);
    await expect.poll(types).toEqual(expect.arrayContaining(['user.interrupt', 'session.status_idle']));
  });

  it('starts a server if none runs, and takes over when the command that started it ends', async () => {
    const dataDir = join(newFolder(), 'data');
    const env = {
      CUTTLE_DATA_DIR: dataDir,
      CUTTLE_MODEL_BASE_URL: cuttle.model.url,
      CUTTLE_MODEL_API_KEY: 'dummy',
    };
    const { step, release } = held('Still ', 'here.');
    cuttle.scripts.set('', [step]);
    const first = new Command(['chat'], { env });
    await expect.poll(() => first.stderr).toContain('default · claude-sonnet-5-6');
    const asked = cuttle.model.requests.length;
    const second = new Command(['run', 'Go'], { env });
    await expect.poll(() => cuttle.model.requests.length).toBeGreaterThan(asked);
    first.process.kill('SIGKILL');
    await expect.poll(() => cuttle.model.requests.length).toBe(asked + 2);
    release();

    expect(await second.exited, second.stderr).toBe(0);
    expect(second.stdout).toBe('Still here.\n');
    expect(addressIn(dataDir)).toBeUndefined();

    const list = new Command(['sessions', 'list', '--json'], { env });
    expect(await list.exited, list.stderr).toBe(0);
    expect(JSON.parse(list.stdout)).toMatchObject([{ title: 'Go' }, { title: null }]);
  });

  it('saves and ends its sandbox when its temporary server stops', async () => {
    const env = { CUTTLE_DATA_DIR: join(newFolder(), 'data') };
    const first = new Command(['run', '$ echo kept > file'], { env });
    expect(await first.exited, first.stderr).toBe(0);
    expect(readdirSync(join(env.CUTTLE_DATA_DIR, 'sandboxes'))).toEqual([]);

    const second = new Command(['chat', sessionIn(first.stderr)], { env });
    second.process.stdin.end('$ tr a-z A-Z < file\n');
    expect(await second.exited, second.stderr).toBe(0);
    expect(second.stdout).toContain('KEPT');
  });

  it('refuses bad input before it starts anything', async () => {
    const run = new Command(['run', 'Go', '--file', 'gone\x1b.csv']);
    expect(await run.exited).toBe(2);
    expect(run.stderr).toBe('cuttle: --file: gone␛.csv does not exist.\n');
    expect(readdirSync(run.folder)).toEqual([]);
  });
});

describe('cuttle chat', () => {
  it('answers what a run left waiting, and takes denials, results, pastes and Ctrl-C in a terminal', async () => {
    const { step } = held('Rambling ', 'on');
    const lookup = { calls: [{ name: 'lookup', input: { word: 'cuttle' } }] };
    const steps = [bash('echo $((6*7))'), bash('echo second'), lookup, { text: 'All answered.' }, step];
    const agent = await cuttle.agent(steps, { tools: [ASKING, LOOKUP] });
    const run = new Command(['run', 'Go', '-a', agent.id], { env: local() });
    expect(await run.exited).toBe(6);

    const id = sessionIn(run.stderr);
    const chat = new Command(['chat', 'last'], { env: local(), inTerminal: true });
    await chat.shows(id);
    await chat.shows('› Go');
    await chat.type('[y/a/n]', 'y\r');
    await chat.shows('│ 42');
    await chat.shows('echo second');
    await chat.type('[y/a/n]', 'n not twice\r');
    await chat.type('result:', 'a mollusc\r');
    await chat.shows('All answered.');
    await chat.screenMatches(/All answered.\n\n›$/);
    chat.press('\x1b[200~one\rtwo\x1b[201~\r');
    await chat.type('Rambling', '\x03');
    await chat.shows('Interrupted');
    await chat.screenMatches(/Interrupted\n\n›$/);
    chat.press('\x04');

    expect(await chat.exited).toBe(0);
    const { data } = await cuttle.beta.sessions.events.list(id);
    expect(data.filter(({ type }) => type.startsWith('user.'))).toMatchObject([
      { type: 'user.message' },
      { result: 'allow' },
      { result: 'deny', deny_message: 'not twice' },
      { type: 'user.custom_tool_result', content: [{ text: 'a mollusc' }], is_error: false },
      { content: [{ text: 'one\ntwo' }] },
      { type: 'user.interrupt' },
    ]);
  });

  it('takes no early key for an approval, and makes way when another client answers', async () => {
    const { step, release } = held('Pondering ', 'hard');
    const agent = await cuttle.agent([{ ...step, ...bash('true') }, { text: 'Refused, then.' }], {
      tools: [ASKING],
    });
    const chat = new Command(['chat', '-a', agent.id], { env: local(), inTerminal: true });
    await chat.type('› ', 'Go\r');
    await chat.type('Pondering', 'y\r');
    const { events } = cuttle.beta.sessions;
    const id = sessionIn(chat.stdout);
    await expect.poll(async () => (await cuttle.beta.sessions.retrieve(id)).title).toBe('Go');
    await expect.poll(async () => (await events.list(id, { types: ['user.message'] })).data).toHaveLength(2);
    release();
    await chat.shows('[y/a/n]');
    const [call] = (await events.list(id, { types: ['agent.tool_use'] })).data;
    await events.send(id, {
      events: [{ type: 'user.tool_confirmation', tool_use_id: call.id, result: 'deny' }],
    });
    await chat.shows('Refused, then.');
    await chat.type('› ', '/exit\r');

    expect(await chat.exited).toBe(0);
    expect(agent.requests().at(-1).messages.at(-1).content).toContainEqual(
      expect.objectContaining({ text: 'y' }),
    );
  });
});

describe('finding a server', () => {
  it('prints a sign-in link of the local server, also where CUTTLE_URL names it', async () => {
    const CUTTLE_URL = `${cuttle.server.url.replace('127.0.0.1', 'localhost')}/`;
    const command = new Command(['console'], { env: local({ CUTTLE_URL }) });
    expect(await command.exited, command.stderr).toBe(0);
    expect(new URL(command.stdout.trim()).origin).toBe(cuttle.server.url);
  });

  it('sends another server neither the saved key nor ANTHROPIC_*, and follows no redirect', async () => {
    const requests = [];
    const CUTTLE_URL = await listener((request, response) => {
      requests.push(request.headers);
      response.writeHead(307, { location: '/elsewhere' }).end();
    });
    const env = local({
      CUTTLE_URL,
      ANTHROPIC_API_KEY: 'canary',
      ANTHROPIC_AUTH_TOKEN: 'canary',
      ANTHROPIC_CUSTOM_HEADERS: 'x-secret: canary',
      ANTHROPIC_BASE_URL: `${CUTTLE_URL}/canary`,
    });
    const [keyless, keyed] = [env, { ...env, CUTTLE_API_KEY: 'given' }].map(
      (env) => new Command(['console'], { env }),
    );
    expect([await keyless.exited, await keyed.exited]).toEqual([4, 3]);
    expect(requests).toHaveLength(1);
    expect(JSON.stringify(requests)).toContain('given');
    expect(JSON.stringify(requests)).not.toContain('canary');
  });
});

describe('cuttle demo', () => {
  it('proves its claims, and leaves nothing behind', async () => {
    const TMPDIR = newFolder();
    const demo = new Command(['demo'], { env: { TMPDIR, CUTTLE_URL: 'http://127.0.0.1:1' }, cwd: TMPDIR });
    expect(await demo.exited, demo.stdout + demo.stderr).toBe(0);
    expect(demo.stdout).toContain('reserve ×1, charge ×1, ship ×1, receipt ×1');
    expect(readdirSync(TMPDIR)).toEqual([]);
  });

  it('ends its sandbox on a Ctrl-C that comes while its server is dead', async () => {
    const TMPDIR = newFolder();
    const demo = new Command(['demo'], { env: { TMPDIR }, cwd: TMPDIR });
    await demo.shows('kill -9');
    const sandboxes = join(TMPDIR, readdirSync(TMPDIR)[0], 'sandboxes');
    const info = readFileSync(join(sandboxes, readdirSync(sandboxes)[0], 'info.json'), 'utf8');
    const root = `/proc/${/"child-pid": (\d+)/.exec(info)[1]}/root/workspace`;
    expect(existsSync(root)).toBe(true);
    demo.process.kill('SIGINT');
    expect(await demo.exited).toBe(130);
    expect(readdirSync(TMPDIR)).toEqual([]);
    await expect.poll(() => existsSync(root)).toBe(false);
  });

  it('claims nothing that the records do not show', () => {
    const shopRequests = ['reserve', 'charge', 'charge', 'ship', 'receipt'];
    const findings = findingsFrom({
      log: [],
      streamed: [],
      listed: [],
      shopRequests,
      receipt: '',
      lengthAtKill: 0,
    });
    expect(findings.filter(({ holds }) => holds)).toEqual([]);
    expect(findings[0].seen).toContain('charge ×2');
  });
});

it('keeps an output in its folder, whatever its name and whatever links are there', async () => {
  const [root, outside] = [newFolder(), newFolder()];
  symlinkSync(outside, join(root, 'linked'));
  symlinkSync(join(outside, 'dangling'), join(root, 'a.txt'));
  const paths = [];
  for (const name of [
    '../up',
    '/etc/x',
    'linked/in',
    'a.txt',
    '.GIT/config',
    'a\u202eb',
    `${'é'.repeat(200)}.md`,
  ]) {
    const { path, file } = await createIn(root, name);
    await file.close();
    paths.push(relative(root, path));
  }
  expect(paths).toEqual([
    '__/up',
    'etc/x',
    'linked-2/in',
    'a-2.txt',
    '_GIT/config',
    'a_b',
    `${'é'.repeat(118)}.md`,
  ]);
  expect(readdirSync(outside)).toEqual([]);
});

it('leaves no control character in text or JSON, and keeps the rest', () => {
  const controls = String.fromCharCode(
    ...Array(160).keys(),
    0x61c,
    0x200e,
    0x200f,
    0x202a,
    0x202e,
    0x2066,
    0x2069,
  );
  expect(safe(controls) + safeJson(controls)).toMatch(/^[\t\n -~␀-␟]+$/);
  expect(JSON.parse(safeJson(controls))).toBe(controls);
  expect(safe('naïve\tשלום 👩‍🔬\r\n')).toBe('naïve\tשלום 👩‍🔬\n');
});
