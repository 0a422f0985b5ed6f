import { join } from 'node:path';
import { expect, test } from 'vitest';
import { useDeployment } from '../support/deployment.js';
import { COMMIT, userOf } from './folders.js';

const cuttle = useDeployment();

const VIEW =
  'git status --short --branch; git log --all --format="%H %D"; git diff; git diff --cached; git fsck';
const FILES = "find . -name .git -prune -o ! -type d -printf '%P\\n' | LC_ALL=C sort | xargs";

test('the copy has changes, history and submodules, and nothing that is ignored or secret', async () => {
  const user = userOf(
    cuttle,
    `git init -q ../library; (cd ../library; echo l > l; echo junk > .gitignore; ${COMMIT})
    mkdir ../outside swapped; echo SECRET > ../outside/key; echo x > swapped/key
    echo .env > .gitignore; for name in edited staged gone; do echo 1 > $name; done; ${COMMIT}
    git submodule -q add ../library lib; git commit -qm Second; git branch topic; git tag -am Tag v1
    echo SECRET > .env; git add -f .env; git rm -q --cached .env
    echo SECRET > edited; git stash -q
    echo 2 > edited; echo 2 > staged; git add staged; rm gone; echo new > untracked; echo 2 > lib/l
    echo SECRET | tee lib/junk excluded global .git/hooks/pre-commit .git/notes > /dev/null
    echo excluded > .git/info/exclude; echo global > ~/ignore; git config --global core.excludesFile ~/ignore
    rm -r swapped; ln -s ../outside swapped; ln -s ../outside/key link
    git remote add origin https://me:SECRET@git.example.com/a/b.git?token=SECRET
    git update-ref refs/remotes/origin/main HEAD~; git remote set-head origin main; git branch -qu origin/main
    git config branch.topic.remote https://SECRET@git.example.com/a/b
    git config http.extraheader "Authorization: SECRET"; git config credential.helper "!echo SECRET"
    git config url.https://SECRET@git.example.com/.insteadOf x:; git -C lib config http.extraheader SECRET
    mkdir data; echo SECRET > data/master-key; echo /data >> .git/info/exclude`,
  );
  const secrets = 'grep -rl SECRET .; git cat-file --batch-all-objects --batch | grep -ac SECRET';
  const rest =
    'git -C lib status --short; git remote get-url origin; git commit -qm Third; git log -1 --format="%an %ae"';
  const { said, code, stderr } = await user.run(`${VIEW}; ${FILES}; (set +e; ${secrets}; :); ${rest}`);

  expect(code, stderr).toBe(0);
  expect(said.replace(/^dangling.*\n/gm, '')).toBe(
    user.shell(VIEW.replace('--all', '--branches --tags --remotes').replace('; git fsck', '')) +
      [
        '.gitignore .gitmodules edited lib/.gitignore lib/l link staged swapped untracked',
        '0',
        ' M l',
        'https://git.example.com/a/b.git',
        'Tester tester@example.com',
      ].join('\n'),
  );
});

const ORIGIN = `git init -q ../origin; (cd ../origin; mkdir d; echo 1 | tee a > d/b; ${COMMIT}; echo 2 > a; git commit -qam Second
  git config uploadpack.allowFilter true)`;

test.for([
  ['a linked worktree', `${ORIGIN}; git -C ../origin worktree add -q --detach ../project`],
  ['a shallow clone', `${ORIGIN}; git clone -q --depth 1 file://$PWD/../origin .`],
  [
    'a sparse and partial clone',
    `${ORIGIN}; git clone -q --sparse --filter=blob:none file://$PWD/../origin .`,
  ],
  [
    'a clone with alternates and a split index',
    `${ORIGIN}; git clone -q --shared ../origin .; git update-index --split-index`,
  ],
  ['a repository with no commit', 'git init -q; echo 1 > a; git add a; echo 2 > b'],
])('%s stands alone in the sandbox', async ([, script]) => {
  const user = userOf(cuttle, script);
  const view = `git status --short --branch; git log --all --format=%H; ${FILES}`;
  const before = user.shell('find . -type f | sort | xargs md5sum');
  const { said, stderr } = await user.run(`${view}; git fsck > /dev/null 2>&1; echo sound`);
  expect(user.shell('find . -type f | sort | xargs md5sum')).toBe(before);
  expect(said, stderr).toBe(`${user.shell(view)}sound`);
});

test('a folder of a repository brings its own history, and nothing from around it', async () => {
  const user = userOf(
    cuttle,
    `mkdir app; echo SECRET > other; printf '*.log\\n/app/built\\n/b\\n' > .gitignore; echo 1 > app/a; ${COMMIT}
    echo SECRET >> other; git commit -qam Elsewhere; echo 2 > app/a; git commit -qam Second
    echo 3 > app/b; git add app/b; echo SECRET > app/x.log`,
  );
  const { said, code, stdout, stderr } = await user.run(
    'ls; touch y.log built; git log --format=%s; git status --short; git show HEAD~:a; git cat-file --batch-all-objects --batch | grep -ac SECRET || echo 4 > a',
    { flags: ['--dir', 'app', '--apply'] },
  );
  expect([code, said], stderr).toEqual([0, 'a\nb\nSecond\nFirst\nA  b\n1\n0']);
  expect(stdout.match(/^diff --git.*/gm)).toEqual(['diff --git a/a b/a']);
  expect(user.read('app/a')).toBe('4\n');
});

test("a folder with no repository is copied by its .gitignore, without Cuttle's data, whatever its names", async () => {
  const long = 'n'.repeat(200);
  const user = userOf(
    cuttle,
    `echo .env > .gitignore; echo 1 | tee .env $'caf\\xe9' ${long} ':(x) %41'; ln -s ${long} link; mkdir data; echo key > data/api-key`,
  );
  const { said, code, stderr } = await user.run(
    `LC_ALL=C ls -Ab; cat link; for name in caf* :*; do echo 2 > "$name"; done; echo 2 > ':!new'`,
    { flags: ['--dir', '.', '--apply'], env: { CUTTLE_DATA_DIR: join(user.root, 'data') } },
  );
  expect([code, said], stderr).toEqual([0, `.gitignore\n:(x)\\ %41\ncaf\\351\nlink\n${long}\n1`]);
  expect(user.shell('cat caf* :*; test ! -e .git')).toBe('2\n2\n2\n');
});

test('what was probably not meant is refused before there is a session', async () => {
  const user = userOf(cuttle, 'truncate -s 2G film; git init -q ../repository');
  const cases = [
    [['--dir', user.home], 'home folder'],
    [['--dir', '.'], 'over 50,000 files or 1 GB'],
    [['--dir', 'film'], 'is not a folder'],
    [['--dir', '../repository/.git'], "git's own folder"],
    [['--apply'], 'Add --dir'],
  ];
  for (const [flags, why] of cases)
    expect(await user.command(['run', 'Go', ...flags])).toMatchObject({
      code: 2,
      id: undefined,
      stderr: expect.stringContaining(why),
    });
});

test('a bare run in a project says that the workspace is empty', async () => {
  const user = userOf(cuttle, 'git init -q; echo 1 > a');
  const { said, stderr } = await user.run('ls -A | wc -l', { flags: [] });
  expect(said).toBe('0');
  expect(stderr).toContain('workspace is empty. To give it a copy of this folder, add --dir .');
});
