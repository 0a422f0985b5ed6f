import { expect, test } from 'vitest';
import { userOf } from '../folder/folders.js';
import { reachingMirrors } from '../packages/mirrors.js';
import { bash } from '../support/conversation.js';
import { ownDeployment } from '../support/deployment.js';
import { commitProject, PROJECT } from '../support/project.js';

test('a real project goes through install, a failing test, an edit, a passing test and a rebase, and comes back', async () => {
  const cuttle = await ownDeployment({ env: reachingMirrors() });
  const user = userOf(cuttle, '');
  commitProject(user.root);
  user.shell(
    'git branch work; git rm -q README.md; git commit -qm "Drop the README"; git checkout -q work; echo mine > notes',
  );
  const calls = [
    bash(PROJECT.install),
    bash(`${PROJECT.test} > /dev/null; echo $?`),
    { name: 'edit', input: PROJECT.fix },
    bash(`${PROJECT.test} > /dev/null; echo $?`),
    bash(
      'git commit -qam "Count by one" && git rebase -q main && git log --format="%an: %s" && git status --short',
    ),
  ];
  const agent = await cuttle.agent(calls.map((call) => ({ calls: [call] })));

  const run = await user.command(['run', 'Fix the test', '--agent', agent.id, '--dir', '.', '--apply']);

  expect(run.code, run.stderr).toBe(0);
  const [, failing, , passing, rebased] = agent
    .requests()
    .slice(1)
    .map(({ messages }) => messages.at(-1).content[0].content[0].text.trim());
  expect([failing, passing]).toEqual(['1', '0']);
  expect(rebased).toBe('Tester: Count by one\nTester: Drop the README\nTester: Project\n?? notes');
  expect(user.shell('git log --format=%s; git status --short --ignored')).toBe(
    `Project\n D README.md\n M ${PROJECT.fix.file_path}\n?? notes\n`,
  );
  expect(user.read(PROJECT.fix.file_path)).toContain(PROJECT.fix.new_string);
}, 120_000);
