import { expect, test } from 'vitest';
import { applyChanges } from '../../src/cli/folder/apply.js';
import { LocalFolder } from '../../src/cli/folder/local-folder.js';
import { all, bash } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { COMMIT, userOf } from './folders.js';

const cuttle = useDeployment();

const APPLY = ['--dir', '.', '--apply'];
const SNAPSHOT = "find . -printf '%y %m %p %l\\n' | sort; find . -type f -print0 | sort -z | xargs -0 md5sum";

test('without --apply the diff is shown, and the command that it names brings every kind of change', async () => {
  const user = userOf(
    cuttle,
    `mkdir old folder; for name in text gone moved run old/a file folder/a private; do echo $name > $name; done
    chmod 600 private; printf '\\0a' > binary; ln -s text link; ${COMMIT}`,
  );
  const work = `echo more | tee -a text private; rm -r gone old file folder; mv moved there; chmod +x run; printf '\\0b' > binary
    ln -sfn run link; mkdir -p file/deep; echo in > file/deep/a; echo flat > folder`;
  const expected = user.shell(
    `cp -a . ../expected; cd ../expected; rm -r .git; (${work}) > /dev/null; ${SNAPSHOT}`,
  );
  const run = await user.run(`${work}; git add -A; git commit -qm Work`);
  expect(run.code, run.stderr).toBe(0);
  expect(run.stdout).toContain(' text\n+more\n');
  expect(user.shell('git status --short')).toBe('');

  const applied = await user.command(/cuttle (sessions apply .*)/.exec(run.stderr)[1].split(' '));
  expect(applied.code, applied.stderr).toBe(0);
  expect(applied.stderr).toContain(
    'as uncommitted changes. Any commits that the agent made stay in the session.',
  );
  expect(user.shell(`git log --format=%s; rm -r .git; ${SNAPSHOT}`)).toBe(`First\n${expected}`);
});

test('what changed here meanwhile is merged or left with a conflict, and a second apply does nothing', async () => {
  const user = userOf(
    cuttle,
    `seq 9 | tee apart same mode i-delete it-deletes; printf '\\0' > binary; ${COMMIT}`,
  );
  const run = await user.run(
    `sed -i 1s/1/agent/ apart same mode i-delete; rm it-deletes; printf '\\0agent' > binary; echo agent > both`,
    {
      flags: [...APPLY, '--json'],
      meanwhile: `sed -i 9s/9/mine/ apart it-deletes; sed -i 1s/1/mine/ same; chmod +x mode; rm i-delete
        printf '\\0mine' > binary; echo mine > both`,
    },
  );
  const { applied, exit_code } = JSON.parse(run.stdout.trimEnd().split('\n').at(-1));
  expect([run.code, exit_code], run.stderr).toEqual([8, 8]);
  expect(Object.fromEntries(applied.map(({ path, result }) => [path, result]))).toEqual({
    apart: 'merged',
    mode: 'merged',
    ...Object.fromEntries(
      ['same', 'both', 'binary', 'i-delete', 'it-deletes'].map((path) => [path, 'conflict']),
    ),
  });
  expect(user.read('apart')).toMatch(/^agent\n2\n.*8\nmine\n$/s);
  expect(user.read('same')).toMatch(/^<{7} your folder\nmine\n={7}\nagent\n>{7} the agent\n2\n/);
  expect(user.read('both')).toMatch(/mine\n={7}\nagent/);
  expect([user.read('binary'), user.read('binary.agent')]).toEqual(['\0mine', '\0agent']);
  expect(
    user.shell('test -x mode; test ! -e i-delete; head -qn1 mode i-delete.agent; tail -1 it-deletes'),
  ).toBe('agent\nagent\nmine\n');

  const after = user.shell(SNAPSHOT);
  expect(await user.command(['sessions', 'apply', run.id, '--dir', '.'])).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('nothing new'),
  });
  expect(user.shell(SNAPSHOT)).toBe(after);
});

test('uncommitted work that the agent discards stays, and what it rewrites is copied first', async () => {
  const user = userOf(
    cuttle,
    `seq 9 | tee edited staged shortened reworked clean; printf '\\0' > binary; ${COMMIT}
    sed -i 9s/9/mine/ edited staged reworked; git add staged; sed -i 5d shortened; printf '\\0mine' > binary
    echo notes > untracked; echo draft > rewritten; echo travels > moved`,
  );
  const mine = 'md5sum edited staged shortened binary untracked';
  const before = user.shell(mine);
  const run = await user.run(
    `cd /workspace; mv moved /tmp; git reset -q --hard; git clean -qfd; mv /tmp/moved there
    sed -i 1s/1/agent/ reworked; echo agent > rewritten; rm clean`,
    { flags: [...APPLY, '--json'] },
  );
  expect(run.code, run.stderr).toBe(8);
  expect(user.shell(mine)).toBe(before);
  expect(user.shell('sed -n "1p;9p" reworked; cat rewritten there; test ! -e clean -a ! -e moved')).toBe(
    'agent\nmine\nagent\ntravels\n',
  );
  const { applied } = JSON.parse(run.stdout.trimEnd().split('\n').at(-1));
  expect(user.shell(`cat ${applied.find(({ path }) => path === 'rewritten').copy}`)).toBe('draft\n');
});

test('chat asks at a terminal, and a later apply brings only what is new', async () => {
  const user = userOf(cuttle, `seq 9 | tee a b; ${COMMIT}`);
  const { id } = await user.agent([
    'sed -i 1s/1/first/ a b; touch new',
    'sed -i s/first/second/ a; git checkout -q b; rm new',
  ]);
  const chat = user.start(['chat', '--agent', id, '--dir', '.'], { inTerminal: true });
  await chat.type('› ', 'Go\r');
  await chat.type('Done.', '/exit\r');
  await chat.shows('+first');
  await chat.type('[y/N]', 'y\r');
  expect(await chat.exited, chat.stdout).toBe(0);
  expect(user.shell('head -qn1 a b; ls; sed -i 9s/9/mine/ a')).toBe('first\nfirst\na\nb\nnew\n');

  const session = /sesn_\w+/.exec(chat.stdout)[0];
  const again = user.start(['chat', session, ...APPLY]);
  again.process.stdin.end('More\n');
  expect(await again.exited, again.stderr).toBe(0);
  expect(user.shell('git status --short; sed -n "1p;9p" a; git checkout -q a')).toBe(' M a\nsecond\nmine\n');

  await user.command(['sessions', 'apply', session, '--dir', '.', '--again']);
  expect(user.shell('head -1 a')).toBe('second\n');
});

test('what /undo takes back is taken back in the folder, and what was changed there stays', async () => {
  const user = userOf(cuttle, `seq 9 | tee a gone; ${COMMIT}`);
  const chat = async (args: string[], lines: string) => {
    const running = user.start(['chat', ...args, ...APPLY]);
    running.process.stdin.end(lines);
    expect(await running.exited, running.stderr).toBe(0);
    return /cuttle chat (sesn_\w+)/.exec(running.stderr)[1];
  };
  const { id } = await user.agent(['sed -i 1s/1/agent/ a', 'rm gone; touch new']);
  const session = await chat(['--agent', id], 'One\nTwo\n');
  expect(user.shell('ls; sed -i 9s/9/mine/ a')).toBe('a\nnew\n');

  const fork = await chat([session], '/undo\n');
  expect(user.shell('git status --short; sed -n "1p;9p" a')).toBe(' M a\nagent\nmine\n');
  await chat([fork], '/undo\n');
  expect(user.shell('sed -n "1p;9p" a')).toBe('1\nmine\n');
});

test('--apply holds back after work that failed, which can still be applied', async () => {
  const user = userOf(cuttle, `touch a; ${COMMIT}`);
  const { id } = await cuttle.agent([{ calls: [bash('touch half')] }, { error: { status: 400 } }]);
  const run = await user.command(['run', 'Go', '--agent', id, ...APPLY]);
  expect(run).toMatchObject({ code: 1, stderr: expect.stringContaining('--apply holds back') });
  expect(user.shell('ls')).toBe('a\n');
  await user.command(['sessions', 'apply', run.id, '--dir', '.']);
  expect(user.shell('ls')).toBe('a\nhalf\n');
});

test('detached work is applied later, and to another folder only if that is meant', async () => {
  const user = userOf(cuttle, `mkdir src; echo old > src/a; ${COMMIT}; git clone -q . ../second`);
  const { id, code } = await user.run('echo new > src/a', { flags: ['--dir', '.', '--detach'] });
  expect(code).toBe(0);
  await expect
    .poll(async () => (await cuttle.beta.sessions.events.list(id, { types: ['session.status_idle'] })).data)
    .not.toEqual([]);
  const apply = (...flags: string[]) => user.command(['sessions', 'apply', id, '--dir', ...flags]);

  expect(await apply('src')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`--dir ${user.root}\``),
  });
  expect(user.shell('git status --short')).toBe('');
  await Promise.all([apply('.'), apply('../second', '--elsewhere')]);
  expect([user.read('src/a'), user.read('../second/src/a')]).toEqual(['new\n', 'new\n']);
});

test('an ignored file stays as it is, even once the agent has stopped ignoring it', async () => {
  const user = userOf(cuttle, `echo .env > .gitignore; echo mine > .env; ${COMMIT}`);
  const run = await user.run(': > .gitignore; echo agent > .env', { flags: APPLY });
  expect(run.stderr).toMatch(/skipped +\.env: git ignores it/);
  await user.command(['sessions', 'apply', run.id, '--dir', '.']);
  expect([user.read('.gitignore'), user.read('.env')]).toEqual(['', 'mine\n']);
});

test('a new file that the agent has stopped ignoring comes at once, and so do later changes to it', async () => {
  const user = userOf(cuttle, `echo lib/ > .gitignore; mkdir lib; echo mine > lib/cache; ${COMMIT}`);
  const { id } = await user.agent([
    ': > .gitignore; mkdir lib; echo first | tee lib/cache lib/new',
    'echo second | tee lib/cache lib/new',
  ]);
  const run = await user.command(['run', 'Go', '--agent', id, ...APPLY]);
  expect(user.shell('cat lib/*')).toBe('mine\nfirst\n');
  const chat = user.start(['chat', run.id, ...APPLY]);
  chat.process.stdin.end('More\n');
  expect(await chat.exited, chat.stderr).toBe(0);
  expect(user.shell('cat lib/*')).toBe('mine\nsecond\n');
});

test("no list of changes can write outside the folder, through a link, or to what is git's", async () => {
  const user = userOf(
    cuttle,
    `git init -q ../library; (cd ../library; echo l > l; ${COMMIT}); mkdir ../outside scripts; echo safe | tee ../outside/file scripts/check
    ln -s ../outside out; ln -s ../outside/file leaf; echo '*.key' > .gitignore; echo safe > a.key; ${COMMIT}; git submodule -q add ../library lib
    git config core.hooksPath tools/hooks; git config include.path ../shared.config
    git -C lib config core.hooksPath hooks; mkdir lib/hooks; ln -s ../../scripts/check lib/hooks/pre-push`,
  );
  const file = (text: string) => ({ kind: 'file', content: Buffer.from(text) });
  const link = { kind: 'link', content: Buffer.from('../outside') };
  const change = (path, theirs = file('theirs\n'), base = file('safe\n')) => ({
    path,
    isDeletion: false,
    read: async () => ({ base, theirs }),
  });
  const refused = [
    ...[
      '../outside/file',
      `${user.outer}/outside/file`,
      'a/../../x',
      '',
      'nul\0',
      'out/file',
      'out/new',
      'made/file',
    ],
    ...[
      '.git/config',
      '.GIT/x',
      'a/.Git/x',
      '.git./x',
      'GIT~1/x',
      '.g\xe2\x80\x8cit/x',
      'lib/.git',
      'new/.git',
    ],
    ...['tools/hooks/pre-commit', 'TOOLS/Hooks/x', 'tools', 'lib/hooks/x', 'scripts/check', 'shared.config'],
  ];
  const changes = [
    { ...change('made'), read: async () => ({ base: undefined, theirs: link }) },
    ...[...refused, 'a.key', 'b.key', 'leaf'].map((path) => change(path)),
  ];
  const folder = await LocalFolder.open(user.root);
  const before = user.shell(SNAPSHOT, user.outer);

  const outcomes = await all(applyChanges(folder, changes));

  expect(outcomes.map(({ path, type }) => [path, type])).toEqual([
    ['made', 'added'],
    ...refused.map((path) => [path, 'not_applied']),
    ['a.key', 'ignored'],
    ['b.key', 'ignored'],
    ['leaf', 'conflict'],
  ]);
  expect(user.shell(`rm project/made project/leaf.agent; ${SNAPSHOT}`, user.outer)).toBe(before);
});
