import { execFile } from 'node:child_process';
import { existsSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';
import { useDeployment } from '../support/deployment.js';
import { programPath, skipWithout } from '../support/programs.js';
import { ROOT } from '../support/server.js';
import { held, newFolder } from './command.js';
import { Editor, newProject } from './editor.js';

const cuttle = useDeployment();

const call = (name, input) => ({ calls: [{ name, input }] });
const bash = (command) => call('bash', { command });
const ASKING = {
  tools: [{ type: 'agent_toolset_20260401', default_config: { permission_policy: { type: 'always_ask' } } }],
};
const PIXEL =
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
const environment = () => ({ CUTTLE_URL: cuttle.url, CUTTLE_API_KEY: cuttle.key, HOME: newFolder() });
const lines = (text) => `${text.split(' ').join('\n')}\n`;

/** Its model plays whatever is put in `steps`. */
async function editing(files, agentParams = {}, opening = {}) {
  const steps = [];
  const agent = await cuttle.agent(() => steps.shift() ?? { text: 'Done.' }, agentParams);
  const [project, env] = [newProject(files), environment()];
  const start = () => new Editor(['-a', agent.id], env);
  const editor = await start().open(project.cwd, opening);
  const run = async (command, by = editor) => {
    steps.push(bash(command));
    expect(await by.prompt('Go')).toBe('end_turn');
    return by.calls.at(-1).content[0].content.text.slice(4, -4);
  };
  return { steps, agent, project, editor, start, run };
}

it.skipIf(skipWithout('acpx'))(
  'is driven by acpx, which approves an edit that then reaches the folder',
  async () => {
    const edit = call('edit', { file_path: 'a.txt', old_string: 'one', new_string: 'two' });
    const agent = await cuttle.agent([edit, { text: 'It is edited.' }], ASKING);
    const project = newProject({ 'a.txt': 'one\n' });
    const command = `"${process.execPath}" "${join(ROOT, 'dist/cli.js')}" acp -a ${agent.id}`;
    const { stdout } = await promisify(execFile)(
      process.execPath,
      [programPath('acpx'), '--agent', command, '--approve-all', 'exec', 'Edit it'],
      { cwd: project.cwd, env: { PATH: process.env.PATH, ...environment() } },
    );
    expect(stdout).toMatch(/edit a\.txt[\s\S]*It is edited\.[\s\S]*changed `a\.txt`[\s\S]*end_turn/);
    expect(project.read('a.txt')).toBe('two\n');
  },
);

it('shows calls with their kinds, local paths, diffs and output, and takes images and files', async () => {
  const mcpServers = [{ name: 'tracker', command: '/bin/false', args: [], env: [] }];
  const { steps, agent, project, editor } = await editing({ 'a b.txt': 'old\n' }, {}, { mcpServers });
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
    { type: 'resource', resource: { uri: `${uri}#L1:1`, text: 'old' } },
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
      expect.objectContaining({ text: '/workspace/a b.txt#L1:1:\n```\nold\n```' }),
      expect.objectContaining({ type: 'image' }),
    ]),
  );
});

it("keeps the folder and the copy in step, and never loses the person's edits", async () => {
  const files = { 'a.txt': lines('1 2 3 4 5'), 'old/deep/gone.txt': 'x', '.gitignore': '.env\n' };
  const { steps, project, editor, run } = await editing(files);
  await run('sed -i s/1/one/ a.txt; echo made > made.txt');
  expect([project.read('a.txt'), project.read('made.txt')]).toEqual([lines('one 2 3 4 5'), 'made\n']);

  // With no edit, nobody goes into the sandbox.
  await editor.prompt('Rest');
  const visits = await cuttle.client.get(`/v1/sessions/${editor.sessionId}/log?types=visit.opened`);
  expect([editor.said(), visits.data]).toEqual(['Done.', []]);

  project.write('a.txt', lines('uno 2 3 4 5'));
  project.write('-new é.sh', 'echo ran', 0o755);
  project.write('.env', 'SECRET');
  symlinkSync('a.txt', project.at('link'));
  for (const name of ['made.txt', 'old']) rmSync(project.at(name), { recursive: true });
  project.write('old', 'a file\n');
  const seen = await run(
    "head -1 link; './-new é.sh'; cat old; ls made.txt .env 2>/dev/null; sed -i s/uno/eins/ a.txt",
  );
  expect(seen).toBe('uno\nran\na file');
  expect([project.read('a.txt'), existsSync(project.at('made.txt'))]).toEqual([lines('eins 2 3 4 5'), false]);

  // The agent puts back just what the last turn left.
  project.write('a.txt', lines('un 2 3 4 5'));
  await run('sed -i s/un/eins/ a.txt');
  expect(project.read('a.txt')).toBe(lines('eins 2 3 4 5'));

  const during = async (command, text) => {
    steps.push(bash(command), {
      text: ['Do', 'ne.'],
      midStream: async () => project.write('a.txt', lines(text)),
    });
    await editor.prompt('Go');
  };
  await during('sed -i s/5/five/ a.txt', 'mine 2 3 4 5');
  expect(project.read('a.txt')).toBe(lines('mine 2 3 4 five'));
  await during('sed -i s/five/theirs/ a.txt', 'mine 2 3 4 ours');
  expect(project.read('a.txt')).toMatch(/^mine\n[\s\S]*<<<<<<<.*\nours\n=======\ntheirs\n/);
  expect(editor.said()).toContain('**conflict** `a.txt`');
  expect(await run('cat a.txt')).toBe(project.read('a.txt').trimEnd());
  expect(editor.said()).toBe('Done.');
});

it('asks before a call, remembers "always" for that tool alone, and can be cancelled at a question', async () => {
  const { steps, project, editor } = await editing({}, ASKING);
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
  const { steps, project, editor } = await editing({});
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
  const { steps, project, editor, start, run } = await editing({ 'a.txt': 'one\n' }, ASKING);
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
  // The model "scripted" spends one turn on the result of the interrupted call.
  await again.prompt('Go on');
  expect(await again.prompt('$ tr a-z A-Z < a > b')).toBe('end_turn');
  expect(project.read('b')).toBe('KEPT\n');
});
