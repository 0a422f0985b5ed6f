// The other tests of `cuttle acp` are in test/programs.

import { execSync } from 'node:child_process';
import { existsSync, rmSync, symlinkSync } from 'node:fs';
import { expect, it } from 'vitest';
import { useDeployment } from '../support/deployment.js';
import { bash, editing } from './editing.js';

const cuttle = useDeployment();
const lines = (text) => `${text.split(' ').join('\n')}\n`;

it("keeps the folder and the copy in step, and never loses the person's edits", async () => {
  const files = { 'a.txt': lines('1 2 3 4 5'), 'old/deep/gone.txt': 'x', '.gitignore': '.env\n' };
  const { steps, project, editor, run } = await editing(cuttle, files);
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

it('keeps uncommitted work that the agent discards, and lets the agent take back its own', async () => {
  const { project, editor, run } = await editing(cuttle, { 'a.txt': lines('1 2 3 4 5') });
  const commit = 'git add -A; git -c user.name=Tester -c user.email=tester@example.com commit -qm First';
  execSync(commit, { cwd: project.cwd });
  await run('sed -i s/1/agent/ a.txt; echo made > made.txt');
  project.write('a.txt', lines('agent 2 3 4 mine'));
  project.write('notes.txt', 'notes\n');
  await run('sed -i s/agent/1/ a.txt');
  await run('cd /workspace && git checkout -q . && git clean -qfd');
  expect([project.read('a.txt'), project.read('notes.txt')]).toEqual([lines('1 2 3 4 mine'), 'notes\n']);
  expect(existsSync(project.at('made.txt'))).toBe(false);
  expect(editor.said()).toContain('**conflict** `notes.txt`');
  expect(await run('tail -qn1 a.txt notes.txt')).toBe('mine\nnotes');
});
