import { execFile, execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';
import { held, newFolder } from '../cli/command.js';
import { bash, call, editing, environmentFor } from '../cli/editing.js';
import { Editor, newProject } from '../cli/editor.js';
import { useDeployment } from '../support/deployment.js';
import { pdf } from '../support/media.js';
import { programPath, skipWithout } from '../support/programs.js';
import { ROOT } from '../support/server.js';
import { workflow } from '../support/workflows.js';

const cuttle = useDeployment();

const ASKING = {
  tools: [{ type: 'agent_toolset_20260401', default_config: { permission_policy: { type: 'always_ask' } } }],
};
const PIXEL =
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';

async function acpx(agent, project) {
  const command = `"${process.execPath}" "${join(ROOT, 'dist/cli.js')}" acp -a ${agent.id}`;
  const { stdout } = await promisify(execFile)(
    process.execPath,
    [programPath('acpx'), '--agent', command, '--approve-all', 'exec', 'Edit it'],
    { cwd: project.cwd, env: { PATH: process.env.PATH, ...environmentFor(cuttle) } },
  );
  return stdout;
}

it.skipIf(skipWithout('acpx'))(
  'is driven by acpx, which approves an edit that then reaches the folder',
  async () => {
    const edit = call('edit', { file_path: 'a.txt', old_string: 'one', new_string: 'two' });
    const agent = await cuttle.agent([edit, { text: 'It is edited.' }], ASKING);
    const project = newProject({ 'a.txt': 'one\n' });
    const stdout = await acpx(agent, project);
    expect(stdout).toMatch(/edit a\.txt[\s\S]*It is edited\.[\s\S]*changed `a\.txt`[\s\S]*end_turn/);
    expect(project.read('a.txt')).toBe('two\n');
  },
);

it('shows calls with their kinds, local paths, diffs and output, and takes images and files', async () => {
  const mcpServers = [{ name: 'tracker', command: '/bin/false', args: [], env: [] }];
  const { steps, agent, project, editor } = await editing(cuttle, { 'a b.txt': 'old\n' }, {}, { mcpServers });
  steps.push(
    call('write', { file_path: '/workspace/a b.txt', content: 'new\n' }),
    call('write', { file_path: 'b.txt', content: 'made\n' }),
    call('read', { file_path: '/nowhere' }),
    bash("echo '```'"),
  );
  const uri = pathToFileURL(project.at('a b.txt')).href;
  await editor.prompt(
    'Look at ',
    { type: 'resource_link', name: 'a b.txt', uri },
    ' and',
    { type: 'resource', resource: { uri: `${uri}#L1:1`, text: 'old\r\n\f ' } },
    { type: 'image', mimeType: 'image/png', data: PIXEL },
  );
  const [path, made] = [project.at('a b.txt'), project.at('b.txt')];
  expect(editor.calls).toMatchObject([
    {
      kind: 'edit',
      title: 'write a b.txt',
      status: 'completed',
      locations: [{ path }],
      content: [{ type: 'diff', path, oldText: 'old\n', newText: 'new\n' }],
    },
    { content: [{ type: 'diff', path: made, oldText: null, newText: 'made\n' }] },
    { kind: 'read', status: 'failed', locations: [] },
    { kind: 'execute', title: "echo '```'", content: [{ content: { text: '````\n```\n````' } }] },
  ]);
  expect(editor.said()).toContain('MCP servers are not used: `tracker`');
  expect(editor.said('user_message_chunk')).toBe('');
  expect(agent.requests()[0].messages[0].content).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ text: 'Look at /workspace/a b.txt and /workspace/a b.txt#L1:1' }),
      expect.objectContaining({ text: '/workspace/a b.txt#L1:1:\n```\nold\r\n\f \n```' }),
      expect.objectContaining({ type: 'image' }),
    ]),
  );
});

it('asks before a call, remembers "always" for that tool alone, and can be cancelled at a question', async () => {
  const { steps, project, editor } = await editing(cuttle, {}, ASKING);
  const answers = ['deny', 'always', 'allow'];
  editor.answer = () => ({ outcome: 'selected', optionId: answers.shift() });
  const write = (name) => call('write', { file_path: name, content: 'x' });
  steps.push(bash('touch a'), bash('touch b'), bash('touch c'), write('d'));
  await editor.prompt('Go');
  expect(editor.questions.map(({ toolCall }) => toolCall.title)).toEqual(['touch a', 'touch b', 'write d']);
  expect(editor.calls.map(({ status }) => status)).toEqual(['failed', 'completed', 'completed', 'completed']);

  editor.answer = () => editor.cancel().then(() => ({ outcome: 'cancelled' }));
  steps.push(write('e'));
  expect(await editor.prompt('Again')).toBe('cancelled');
  expect(await editor.prompt('Rest')).toBe('end_turn');
  expect(readdirSync(project.cwd).sort()).toEqual(['.git', 'b', 'c', 'd']);
});

it('streams, brings the changes of a cancelled turn, and says why a turn or a request fails', async () => {
  const { steps, project, editor } = await editing(cuttle, {});
  steps.push(bash('echo half > a'), held('Half', ' way').step);
  const turn = editor.prompt('Go');
  await expect.poll(() => editor.said()).toBe('Half');
  await editor.cancel();
  expect([await turn, project.read('a')]).toEqual(['cancelled', 'half\n']);

  steps.push({ error: { status: 400, message: 'No such luck' } });
  await expect(editor.prompt('Go')).rejects.toThrow('No such luck');
  steps.push({ text: 'No.', stopReason: 'refusal' });
  expect(await editor.prompt('Go')).toBe('refusal');
  await expect(editor.prompt(' ')).rejects.toThrow('The prompt is empty');
  await expect(editor.prompt({ type: 'audio', mimeType: 'audio/wav', data: '' })).rejects.toThrow(
    'not audio/wav',
  );
  const oddImage = { type: 'image', mimeType: `image/${'x'.repeat(300)}`, data: PIXEL };
  await expect(editor.prompt(oddImage)).rejects.toThrow('media_type');
  expect(await editor.prompt('Go')).toBe('end_turn');
  await expect(editor.open('here')).rejects.toThrow('absolute path');
  await expect(editor.open(project.at('gone'))).rejects.toThrow(/^\/.*gone does not exist/);
  await editor.request('session/close', { sessionId: editor.sessionId });
  await expect(editor.prompt('Go')).rejects.toThrow('is not open');
});

it('lists and loads a session after a restart, and takes up the question that it had left open', async () => {
  const { steps, project, editor, start, run } = await editing(cuttle, { 'a.txt': 'one\n' }, ASKING);
  const { sessionId } = editor;
  await run('echo two >> a.txt');
  editor.answer = () => new Promise(() => {});
  steps.push(bash('echo late > b.txt'));
  editor.prompt('More').catch(() => {});
  await expect.poll(() => editor.questions).toHaveLength(2);
  expect(await editor.quit()).toBe(0);
  project.write('a.txt', 'three\n');

  const again = await start().open(project.cwd);
  const { sessions } = await again.request('session/list', { cwd: project.cwd });
  expect(sessions).toMatchObject([{ sessionId, cwd: project.cwd, title: 'Go' }]);
  await expect(again.open(newProject().cwd, { sessionId })).rejects.toThrow(`has a copy of ${project.cwd}`);
  await again.open(project.cwd, { sessionId });
  expect(again.said('user_message_chunk')).toBe('GoMore');
  expect(again.said()).toMatch(/^Done\.\s+The last turn has not ended/);
  expect(again.calls.map(({ status }) => status)).toEqual(['completed', 'pending']);
  steps.push({ text: 'That was the old turn.' });
  expect(await run('cat a.txt b.txt', again)).toBe('three\nlate');
  expect(project.read('b.txt')).toBe('late\n');
});

it('works with no server running, and interrupts its turn when the editor quits', async () => {
  const [project, env] = [newProject(), { HOME: newFolder() }];
  const editor = await new Editor([], env).open(project.cwd);
  await editor.prompt('$ echo kept > a');
  expect(editor.said()).toContain('This is the model "scripted"');
  editor.prompt('$ sleep 600').catch(() => {});
  await expect.poll(() => editor.calls).toHaveLength(1);
  expect(await editor.quit()).toBe(0);

  const again = await new Editor([], env).open(project.cwd, { sessionId: editor.sessionId });
  expect(again.calls.map(({ status }) => status)).toEqual(['completed', 'failed']);
  expect(await again.prompt('$ tr a-z A-Z < a > b')).toBe('end_turn');
  expect(project.read('b')).toBe('KEPT\n');
});

it.skipIf(skipWithout('acpx'))('keeps awkward names and CRLF in a project with history', async () => {
  const names = ['-rf', 'a "b" $c.txt', '100%41.txt', 'é/日本 語.md', 'line\nbreak', 'back\\slash', '[x]*'];
  const project = newProject(Object.fromEntries(names.map((name) => [name, 'one\r\ntwo\r\n'])));
  const git = (...args) => execFileSync('git', args, { cwd: project.cwd, encoding: 'utf8' });
  git('add', '.');
  git('-c', 'user.name=test', '-c', 'user.email=test@example.com', 'commit', '-qm', 'Begin');
  const edit = (file_path) => call('edit', { file_path, old_string: 'one\ntwo', new_string: 'one\n2\ntwo' });
  await acpx(await cuttle.agent(names.map(edit)), project);
  expect(names.map(project.read)).toEqual(names.map(() => 'one\r\n2\r\ntwo\r\n'));
  expect(git('status', '--porcelain').match(/^../gm)).toEqual(names.map(() => ' M'));
});

it("leaves the person's files alone when the copy ignores them, and still takes back what the agent does", async () => {
  const { project, run } = await editing(cuttle, { '.gitignore': '*.log\n', 'old.txt': 'old\n' });
  await run('mkdir -p a/b c; echo x > a/b/f; echo x > c/f; echo kept > made.txt');
  project.write('é 100%41/keys.txt', 'mine\n');
  project.write('forced.log', 'first\n');
  execFileSync('git', ['add', '--force', 'forced.log'], { cwd: project.cwd });
  await run('echo "*.txt" >> .gitignore; rm -r a c; echo file > c');
  expect([project.read('é 100%41/keys.txt'), project.read('made.txt')]).toEqual(['mine\n', 'kept\n']);
  expect(project.read('old.txt')).toBe('old\n');
  expect([existsSync(project.at('a')), project.read('c')]).toEqual([false, 'file\n']);

  project.write('forced.log', 'second\n');
  expect(await run('cat forced.log')).toBe('second');
  expect(project.read('forced.log')).toBe('second\n');
});

it('saves what the agent delivers outside the project, and links it once', async () => {
  const { project, editor, run, start } = await editing(cuttle, {});
  const linked = () => readFileSync(new URL(/\(<(file:.*)>\)/.exec(editor.said())[1]), 'utf8');
  await run("echo one > '/mnt/session/outputs/a (1)>.md'");
  expect(linked()).toBe('one\n');
  await run("echo two > '/mnt/session/outputs/a (1)>.md'");
  expect(linked()).toBe('two\n');
  expect(readdirSync(project.cwd)).toEqual(['.git']);
  const again = await start().open(project.cwd, { sessionId: editor.sessionId });
  expect(again.said()).toBe('Done.Done.');
});

it('says that an edit is of every match when it asks', async () => {
  const { steps, editor } = await editing(cuttle, { a: 'x x' }, ASKING);
  steps.push(call('edit', { file_path: 'a', old_string: 'x', new_string: 'y', replace_all: true }));
  await editor.prompt('Go');
  expect(editor.questions[0].toolCall.title).toBe('edit every match in a');
});

it('takes a PDF, fails a custom tool, and obeys --yes and --budget', async () => {
  const lookup = {
    type: 'custom',
    name: 'lookup',
    description: 'Looks up.',
    input_schema: { type: 'object' },
  };
  const [tools, flags] = [
    [...ASKING.tools, lookup],
    ['--yes', '--budget', '0.05'],
  ];
  const { steps, agent, project, editor } = await editing(cuttle, {}, { tools }, { flags });
  const { source } = pdf();
  steps.push(call('lookup', {}), bash('echo late > a'), { ...bash('true'), text: 'word '.repeat(8000) });
  const resource = { uri: 'file:///spec.pdf', mimeType: source.media_type, blob: source.data };
  await expect(editor.prompt('Read', { type: 'resource', resource })).rejects.toThrow(
    /budget of \$0\.05.*cuttle chat \w+ --budget/,
  );
  expect(agent.requests()[0].messages[0].content).toContainEqual(expect.objectContaining({ source }));
  expect(JSON.stringify(agent.requests()[1].messages)).toContain('an editor that cannot run it');
  expect([editor.questions, project.read('a')]).toEqual([[], 'late\n']);
});

it("asks for the calls of a workflow's agents, and brings their changes", async () => {
  cuttle.scripts.set('', ({ messages }) =>
    messages.length === 1 ? bash('echo child > a') : { text: 'Did it.' },
  );
  const multiagent = { type: 'multiagent_20261001' };
  const { steps, project, editor } = await editing(cuttle, {}, { ...ASKING, multiagent });
  steps.push({ calls: [workflow("await agent('write');")] });
  expect(await editor.prompt('Go')).toBe('end_turn');
  expect(editor.questions.map(({ toolCall }) => toolCall.title)).toContain('echo child > a');
  expect(project.read('a')).toBe('child\n');
  expect(editor.calls.filter(({ status }) => status !== 'completed')).toEqual([]);
});
