import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { opening, script, TOOLS } from '../support/async-tools.js';
import { useDeployment } from '../support/deployment.js';
import { Command, held, newFolder } from './command.js';

const cuttle = useDeployment();

const call = (name, input) => ({ calls: [{ name, input }] });
const bash = (command) => call('bash', { command });
const ASKING = {
  type: 'agent_toolset_20260401',
  default_config: { permission_policy: { type: 'always_ask' } },
};
const sessionIn = (text) => /sesn_\w+/.exec(text)[0];
const start = (args, more = {}) =>
  new Command(args, { env: { CUTTLE_URL: cuttle.url, CUTTLE_API_KEY: cuttle.key }, ...more });

async function messagesOf(id) {
  const { data } = await cuttle.beta.sessions.events.list(id, { types: ['user.message'] });
  return data.map(({ content }) => content[0].text);
}

async function chatWith(script, more, ...args) {
  const agent = await cuttle.agent(script, more);
  const chat = start(['chat', '-a', agent.id, ...args], { inTerminal: true });
  await chat.shows('› ');
  return { chat, id: sessionIn(chat.stdout) };
}

async function piped(args, lines) {
  const command = start(args);
  command.process.stdin.end(lines.map((line) => `${line}\n`).join(''));
  await command.exited;
  return command;
}

it('with async tools, shows a script, asks while its command runs, and sends a message before the answer', async () => {
  const source = `tools.bash({command: 'sleep 600'});\nthrow 'It is ' + await tools.ask({})`;
  const { chat, id } = await chatWith(opening(script(source)), TOOLS, '--async-tools');
  chat.press('Go\r');
  await chat.screenMatches(/● script_\d+ tools\.bash[\s\S]*What is the result of ask\?[\s\S]*result:$/);
  chat.press('> Hello there\r');
  await chat.screenMatches(/› Hello there\n\n[\s\S]*Hello there\n[\s\S]*result:$/);
  chat.press('sunny\r');
  await chat.screenMatches(/○ script_\d+ has \w+\n.*It is sunny/);
  expect(await messagesOf(id)).toEqual(['Go', 'Hello there']);
  expect((await chat.screen()).match(/What is the result/g)).toHaveLength(1);
  chat.press('\x1b');
  await chat.shows('Interrupted');
  chat.press('\x04');
  await chat.exited;
});

it('with async tools, a prompt names its call, since others are shown below the question', async () => {
  const source = `return Promise.allSettled(['a', 'b'].map((word) => tools.bash({command: 'echo ' + word})))`;
  const { chat } = await chatWith(opening(script(source)), { tools: [ASKING] }, '--async-tools');
  chat.press('Go\r');
  await chat.screenMatches(/● bash echo b[\s\S]*bash echo a \[y\/a\/n\]$/);
  chat.press('n\r');
  await chat.screenMatches(/bash echo b \[y\/a\/n\]$/);
  chat.press('y\r');
  await chat.screenMatches(/has ended[\s\S]*"rejected"[\s\S]*"value":"b"/);
  chat.press('\x04');
  await chat.exited;
});

it('`run --async-tools --yes` allows each call of a script once, and ends when the script has', async () => {
  const source = `return Promise.all(['a', 'b'].map((word) => tools.bash({command: 'echo ' + word})))`;
  const agent = await cuttle.agent(opening(script(source)), { tools: [ASKING] });
  const run = await piped(['run', 'Go', '-a', agent.id, '--async-tools', '--yes'], []);
  expect([await run.exited, run.stdout]).toEqual([0, expect.stringContaining('["a","b"]')]);
});

describe('the screen of a chat', () => {
  it('keeps a line editable below a streaming answer, and sends it during the turn', async () => {
    const { step, release } = held('# Plan\n\n- **one**\n- tw', 'o\n\nThe end.');
    const { chat, id } = await chatWith([step, { text: 'Noted.' }]);
    chat.press('Go\r');
    await chat.screenMatches(/› Go\n\nPlan\n\n• one\n• tw\n. Thinking.*\n\n›$/);
    chat.press('use tbs\x1b[D\x1b[Da');
    await chat.screenMatches(/• tw\n. Thinking.*\n\n› use tabs$/);
    chat.press('\r/undo\rhalf a thou');
    await chat.screenMatches(/still at work[\s\S]*› use tabs \(waiting\)\n\n› half a thou$/);
    await expect.poll(() => messagesOf(id)).toContain('use tabs');
    release();
    await chat.screenMatches(/• two\n\nThe end.\n\n› use tabs\n\nNoted.\n\n› half a thou$/);
    expect((await chat.screen()).match(/• one|half a/g)).toEqual(['• one', 'half a']);
    chat.press('\x03\x04');
    expect(await chat.exited).toBe(0);
  });

  it('renders Markdown alike in pieces and whole, lets no control through, and leaves it raw in a pipe', async () => {
    const code = Array.from({ length: 40 }, (_, line) => `line ${line}`);
    const text = [
      'See [docs](https://example.com/a) and `x` &#x202e;&#13;\x1b[2J.',
      '1. first\n   - inner\n\n2. second',
      '> quoted',
      `\`\`\`\n${code.join('\n')}\n\`\`\``,
      '| a | long |\n|---|---|\n| wide | *b* |',
    ].join('\n\n');
    const shown = [
      'See docs (https://example.com/a) and x <U+202E>␍␛[2J.',
      '1. first\n   • inner\n\n2. second',
      '│ quoted',
      code.map((line) => `  ${line}`).join('\n'),
      'a     long\n────  ────\nwide  b',
    ].join('\n\n');
    const { chat, id } = await chatWith([{ text: text.match(/.{1,3}/gs) }]);
    chat.press('Go\r');
    await expect.poll(() => chat.screen()).toContain(`› Go\n\n${shown}\n\n›`);
    const [again, raw] = [true, false].map((inTerminal) => start(['sessions', 'tail', id], { inTerminal }));
    await Promise.all([again.exited, raw.exited]);
    expect(await again.screen()).toContain(shown);
    expect(raw.stdout).toContain(text.replace('\x1b', '␛'));
  });

  it('shows a write and an edit as diffs, and never takes a half-written message for the answer', async () => {
    const lines = Array.from({ length: 12 }, (_, line) => `line ${line}\n`).join('');
    const { step, release } = held('Writing', '.');
    const { chat, id } = await chatWith(
      [
        { ...step, ...call('write', { file_path: 'a.txt', content: lines }) },
        call('write', { file_path: 'a.txt', content: lines.replace('line 11', 'last\x1b') }),
        call('edit', { file_path: 'a.txt', old_string: 'line 1\nline 2', new_string: 'line 1\ntwo' }),
        { text: 'Edited.' },
      ],
      { tools: [ASKING] },
    );
    chat.press('Go\rn');
    await chat.screenMatches(/Writing\n[\s\S]*› n$/);
    release();
    await chat.screenMatches(/\+line 11\n.*\nTo answer, first send.*\n› n$/);
    chat.press('o tabs\r');
    await chat.screenMatches(/› no tabs \(waiting\)\n {2}\[y\/a\/n\]$/);
    chat.press('y\r');
    await chat.screenMatches(
      /@@ -9,4 \+9,4 @@\n {3}line 8\n.*\n.*\n {2}-line 11\n {2}\+last␛\n.*\n {2}\[y\/a\/n\]$/,
    );
    chat.press('y\r');
    await chat.screenMatches(/file_path: a.txt\n {3}line 1\n {2}-line 2\n {2}\+two\n.*\n {2}\[y\/a\/n\]$/);
    chat.press('y\r');
    await chat.screenMatches(/Edited.\n\n›$/);
    expect(await messagesOf(id)).toEqual(['Go', 'no tabs']);
  });

  it('sends a paste and a path, keeps an unknown command from the model, and interrupts on Esc', async () => {
    const { chat, id } = await chatWith([{ text: 'One.' }, { text: 'Two.' }, held('Rambling', ' on').step]);
    chat.press('/undo\r/dif\r/help\r');
    await chat.screenMatches(/nothing to undo[\s\S]*no command \/dif,[\s\S]*\/cost +Show/);
    chat.press('\x1b[200~a\r\tb\r\x1b[201~c\nd');
    await chat.screenMatches(/› a\n +b\n {2}c\n {2}d$/);
    chat.press('\x1b[A!\r');
    await chat.screenMatches(/One.\n\n›$/);
    chat.press('/etc/hosts is odd\r');
    await chat.screenMatches(/Two.\n\n›$/);
    chat.press(' /tmp is full\r');
    await chat.screenMatches(/Rambling/);
    chat.press('\x1b');
    await chat.screenMatches(/Rambling\n\n■ Interrupted\n\n›$/);
    expect(await messagesOf(id)).toEqual(['a\n\tb\nc!\nd', '/etc/hosts is odd', '/tmp is full']);
  });
});

describe('the commands of a chat', () => {
  it('leaves during a turn, and the agent works on', async () => {
    const { chat, id } = await chatWith([held('Rambling', ' on').step]);
    chat.press('Go\r');
    await chat.type('Rambling', '/exit\r');
    expect(await chat.exited).toBe(0);
    expect(await chat.screen()).toMatch(/still at work.\nCarry on with: cuttle chat \w+$/);
    expect(await cuttle.beta.sessions.retrieve(id)).toMatchObject({ status: 'running' });
  });

  it('undoes one turn after another, with their files, and leaves the original whole', async () => {
    const chat = await piped(
      ['chat', '-m', 'scripted'],
      [
        '$ touch a',
        '$ touch b',
        '$ touch c',
        '/undo',
        '/undo',
        '$ echo has:$(ls)',
        '/diff',
        '/undo',
        '/undo',
        '$ echo then:$(ls).',
      ],
    );
    expect(await chat.exited, chat.stderr).toBe(0);
    expect(chat.stdout).toMatch(/│ has:a\n[\s\S]*│ then:\.\n/);
    expect(chat.stdout.match(/^diff --git .*/gm)).toEqual(['diff --git a/a b/a']);
    expect(await messagesOf(sessionIn(chat.stderr))).toHaveLength(3);
    expect(await messagesOf(/cuttle chat (sesn_\w+)/.exec(chat.stderr)[1])).toEqual(['$ echo then:$(ls).']);
  });

  it('stops a script at an unknown command', async () => {
    const chat = await piped(['chat', '-m', 'scripted'], ['/nope', 'Hello']);
    expect(await chat.exited).toBe(2);
    expect(await messagesOf(sessionIn(chat.stderr))).toEqual([]);
  });
});

describe('the flags of run and chat', () => {
  it('attaches vaults and memory stores by name or id, and detaches', async () => {
    const vault = await cuttle.beta.vaults.create({ display_name: 'keys' });
    const store = await cuttle.beta.memoryStores.create({ name: 'notes' });
    const { step, release } = held('Still ', 'here.');
    const agent = await cuttle.agent([step]);
    const flags = ['-a', agent.id, '--vault', 'keys', '--vault', vault.id, '--memory', 'notes', '--detach'];
    const [run, chat] = [start(['run', 'Go', ...flags]), start(['chat', ...flags])];
    const missing = start(['run', 'Go', '-a', agent.id, '--memory', 'nope']);
    for (const command of [run, chat]) {
      expect(await command.exited, command.stderr).toBe(0);
      expect(command.stderr).toContain(`cuttle chat ${command.stdout}`);
      expect(await cuttle.beta.sessions.retrieve(command.stdout.trim())).toMatchObject({
        status: command === run ? 'running' : 'idle',
        vault_ids: [vault.id],
        resources: [{ memory_store_id: store.id }],
      });
    }
    release();
    expect((await piped(['chat', run.stdout.trim()], [])).stdout).toContain('Still here.');
    expect(await missing.exited).toBe(5);
    expect(missing.stderr).toContain('No memory store has the name or id "nope"');
  });

  it('leaves no work on a temporary server', async () => {
    const env = { CUTTLE_DATA_DIR: join(newFolder(), 'data') };
    const chat = new Command(['chat', '-m', 'scripted'], { env });
    await expect.poll(() => chat.stderr).toContain('sesn_');
    const run = new Command(['run', 'Go', '--detach'], { env });
    expect(await run.exited).toBe(3);
    expect(run.stderr).toMatch(/ends with the command.*cuttle serve/);
  });

  it('stops at a budget, says how to go on, and goes on when it is raised', async () => {
    const dear = { usage: { output_tokens: 100_000 } };
    const agent = await cuttle.agent([
      { ...bash('true'), ...dear },
      { ...bash('true'), usage: { output_tokens: 900_000 } },
      { text: 'Paid.' },
    ]);
    const run = start(['run', 'Go', '-a', agent.id, '--budget', '$0.29']);
    expect(await run.exited, run.stderr).toBe(1);
    expect(run.stderr).toContain('of its budget of $0.29.');
    const advised = /cuttle (chat \S+ --budget \d+)/.exec(run.stderr)[1].split(' ');
    const chat = await piped(advised, ['/budget 100', '/cost', '/undo']);
    expect(await chat.exited, chat.stderr).toBe(0);
    expect(chat.stderr).toMatch(/raise that: \/budget \d+[\s\S]*of \$100.00.\nTokens: .* 1,000,\d+ out/);
    expect(chat.stdout).toContain('Paid.');

    const [parent, fork] = await Promise.all(
      [advised[1], /the fork (sesn_\w+)/.exec(chat.stderr)[1]].map((id) => cuttle.beta.sessions.retrieve(id)),
    );
    expect(Number(fork.budget.max_list_cost.amount)).toBe(10_000 - Number(parent.usage.list_cost.amount));
  });

  it.each([
    ['satisfied', 0, 'finds the rubric met'],
    ['needs_revision', 7, 'no revision is left'],
  ])('shows the verdicts on a rubric that ends as %s, and exits with %i', async (last, code, words) => {
    const graded = [];
    cuttle.scripts.set('', (request) => {
      const result = graded.push(JSON.stringify(request.messages)) > 1 ? last : 'needs_revision';
      return call('report_outcome', { result, explanation: 'It rhymes.' });
    });
    const agent = await cuttle.agent([]);
    const cwd = newFolder();
    writeFileSync(join(cwd, 'rubric.md'), 'It must scan.');
    const run = start(['run', 'Go', '-a', agent.id, '--rubric', code ? 'It must scan.' : 'rubric.md'], {
      cwd,
    });
    expect(await run.exited, run.stderr).toBe(code);
    expect(run.stderr).toMatch(new RegExp(`asks for a revision: It rhymes.*${words}`, 's'));
    expect(graded[0]).toContain('It must scan.');

    graded.length = 0;
    const chat = await piped(['chat', '-a', agent.id, '--rubric', 'It must scan.'], ['Oops', '/undo', 'Go']);
    expect(await chat.exited, chat.stderr).toBe(code);
    expect(chat.stdout).toMatch(/Outcome: Oops.*Outcome: Go/s);
  });

  it.each([
    [['--budget', '0.001'], 2, 'not an amount of dollars'],
    [['--rubric', 'rubrik.md'], 2, '--rubric: rubrik.md does not exist'],
    [['--detach', '--yes'], 2, 'cannot go with --detach'],
    [['--detach'], 3, 'cuttle serve'],
  ])('refuses %j before it starts anything', async (flags, code, words) => {
    const run = new Command(['run', 'Go', ...flags]);
    expect(await run.exited).toBe(code);
    expect(run.stderr).toContain(words);
    expect(readdirSync(run.folder)).toEqual([]);
  });
});
