import { describe, expect, test } from 'vitest';
import { useDeployment } from '../support/deployment.js';
import { image, png } from '../support/media.js';
import { INSIDE } from '../support/sandboxes.js';

const cuttle = useDeployment();
const ok = (text) => expect.objectContaining({ text, isError: false });
const failed = (text) => expect.objectContaining({ text: expect.stringMatching(text), isError: true });

test('a sandbox is made by the first call that needs one, and no sooner', async () => {
  const count = async () => (await cuttle.server.usedSandboxes()).length;
  const before = await count();
  const { conversation, bash, call } = await cuttle.workbench();
  await conversation.turn('Just talk.');
  expect(await call('read', { file_path: 7 })).toEqual(failed(/^read: input\.file_path: /));
  expect(await count()).toBe(before);
  await bash('true');
  await bash('true');
  expect(await count()).toBe(before + 1);
  await cuttle.beta.sessions.archive(conversation.id);
  expect(await count()).toBe(before);
});

describe('bash', () => {
  test('keeps its directory, variables, functions and jobs between calls, until restarted', async () => {
    const { bash, call } = await cuttle.workbench();
    await bash(
      'cd /tmp; name=cuttle; greet() { echo "hi $name"; }; sleep 600 & until pgrep sleep; do :; done',
    );
    expect(await bash('pwd; greet; pgrep -c sleep')).toEqual(ok('/tmp\nhi cuttle\n1'));
    expect(await call('bash', { restart: true, command: null })).toEqual(ok('The shell was restarted.'));
    expect(await bash('pwd; echo "[$name]"; while pgrep sleep >/dev/null; do :; done')).toEqual(
      ok('/workspace\n[]'),
    );
  });

  test('gives stdout and then stderr; on failure stderr first, and the exit code', async () => {
    const { bash } = await cuttle.workbench();
    expect(await bash('echo out; echo err >&2')).toEqual(ok('out\nerr'));
    expect(await bash('echo out; echo err > /dev/stderr; (exit 3)')).toEqual(
      failed(/^err\nout\n\[exit code 3\]$/),
    );
    expect(await bash('true')).toEqual(ok('(no output)'));
    expect(await bash("printf '\\e[31mred\\e[0m \\xff\\n\\n'")).toEqual(ok('red \ufffd'));
  });

  test('takes any text as a command, and survives one that is broken', async () => {
    const { bash } = await cuttle.workbench();
    await bash('kept=yes');
    expect(await bash(`cat <<'END'\nit's "$HOME" \\n 🦑 !!\nEND`)).toEqual(ok(`it's "$HOME" \\n 🦑 !!`));
    for (const broken of [
      "echo 'open",
      'echo "open',
      'echo $(',
      'if true; then',
      'echo `',
      'case x in',
      ')',
      '[[ a',
    ]) {
      expect(await bash(broken), broken).toEqual(failed(/syntax error|unexpected/));
    }
    for (const odd of [
      'exec >/dev/null 2>&1',
      'exec 3>/dev/null',
      '# a comment',
      'cat <<END',
      'echo() { :; }',
    ]) {
      expect(await bash(odd), odd).toEqual(ok(expect.any(String)));
    }
    expect(await bash('a\0b')).toEqual(failed('NUL'));
    expect(await bash('printf $kept')).toEqual(ok('yes'));
  });

  test('returns when the command exits, though a child holds its pipes or it reads stdin', async () => {
    const { bash } = await cuttle.workbench();
    expect(await bash('sleep 600 & echo started')).toEqual(ok('started'));
    expect(await bash('cat; read -r line; echo "eof $?"')).toEqual(ok('eof 1'));
  });

  test('a timeout ends all that the call started, even what left its group, and nothing else', async () => {
    const { bash } = await cuttle.workbench();
    await bash('sleep 601 &');
    const escaping =
      'echo so far; (setsid env -i sleep 602 &); (trap "" TERM; while :; do sleep 603; done) & sleep 604';
    expect(await bash(escaping, { timeout_ms: 1500 })).toEqual(
      failed(/^so far\n\[The command timed out after 1500 ms/),
    );
    expect(
      await bash("until [ $(pgrep -c 'sleep|bash') -le 3 ]; do :; done; pgrep -a sleep | cut -d' ' -f2-"),
    ).toEqual(ok('sleep 601'));
  });

  test('recovers by itself after exit', async () => {
    const { bash } = await cuttle.workbench();
    expect(await bash('cd /tmp; echo bye; exit 7')).toEqual(
      failed(/^bye\n\[The shell ended with exit code 7\. .*new shell/),
    );
    expect(await bash('pwd')).toEqual(ok('/workspace'));
  });

  test('without set -e, a failure ends no function, sourced file or command', async () => {
    const { bash } = await cuttle.workbench();
    const command = `inner() { false; echo inner; }; outer() { eval 'false; inner'; false; echo outer; }; outer
      echo 'false; echo sourced' > script; . ./script; false; echo last`;
    expect(await bash(command)).toEqual(ok('inner\nouter\nsourced\nlast'));
  });

  test('set -e ends a command where it would end a script, and the shell lives', async () => {
    const { bash, run } = await cuttle.workbench();
    const { text: pid } = await bash('set -euo pipefail; cd /tmp; kept=yes; sleep 600 & echo $$');
    const failures = [
      ['grep x /dev/null; echo never', 1],
      ['[ -f missing ] && echo never', 1],
      [
        'inner() { for i in 1 2; do (exit 3); echo never; done; }; outer() { inner; echo never; }; outer\necho never',
        3,
      ],
      ['echo "(exit 5); echo never" > script; . ./script; echo never', 5],
      ['while :; do false | cat; echo never; done', 1],
      ['value=$(false); echo never', 1],
      ['(false; echo never); echo never', 1],
    ];
    const results = await run(...failures.map(([command]) => ({ name: 'bash', input: { command } })));
    expect(results.map(({ text }) => text)).toEqual(failures.map(([, code]) => `[exit code ${code}]`));
    expect(await bash('false || echo $$ $PWD $kept; kill %1')).toEqual(ok(`${pid} /tmp yes`));
  });

  test('a shell that ends unasked comes back as it was before the command', async () => {
    const { bash } = await cuttle.workbench();
    await bash('set -eu; cd /tmp; kept=yes');
    for (const command of ['echo $unknown', `echo \${unknown:?}`, "trap 'echo own' ERR; false", 'if then']) {
      expect(await bash(command), command).toEqual(failed(/The shell ended .* that this one had before/));
      expect(await bash('echo $PWD $kept')).toEqual(ok('/tmp yes'));
    }
  });

  test('a progress bar shows its last state, and line endings hide nothing', async () => {
    const { bash } = await cuttle.workbench();
    const bar = String.raw`echo start; for i in {1..2000}; do printf '\r\e[K%0100d' $i; done; printf '\r\n'; echo end`;
    expect(await bash(bar)).toEqual(ok(`start\n${'2000'.padStart(100, '0')}\r\nend`));
    expect(await bash(String.raw`printf '1%%\r2%%\r' >&2; ls /tmp`)).toEqual(ok('2%'));
    expect(await bash(String.raw`printf 'a\r\nb\e[41m\r\e[m\nc'`)).toEqual(ok('a\r\nb\r\nc'));
  });

  test('output that goes through a filter of its own is in the result', async () => {
    const { bash } = await cuttle.workbench();
    expect(await bash('exec > >(tee log); echo one; echo two')).toEqual(ok('one\ntwo'));
    expect(await bash('cat log > >(sort -r | tr a-z A-Z)')).toEqual(ok('TWO\nONE'));
    expect(await bash(`bash -c 'exec 2> >(cat >&2); echo inner >&2'`)).toEqual(ok('inner'));
    expect(await bash("echo slow > >(timeout 0.7 sh -c 'while :; do :; done'; cat)")).toEqual(ok('slow'));
    expect(await bash('exec > >(tee log); echo last; exit 2')).toEqual(failed(/^last\n/));
  });

  test('a command that has exited does not time out while its result waits for a busy filter', async () => {
    const { bash, call } = await cuttle.workbench();
    await bash('kept=yes');
    const command = "echo up; : > >(exec -a busy bash -c 'while :; do :; done')";
    expect(await call('bash', { command, timeout_ms: 2500 })).toEqual(ok('up'));
    expect(await bash(`${INSIDE} pkill -cf ^busy; echo $kept`)).toEqual(ok('1\nyes'));
  });

  test('git takes the default where it would ask a person, or says at once what it lacks', async () => {
    const { bash } = await cuttle.workbench();
    const commit = (text, file = text) => `echo ${text} > ${file}; git add .; git commit -qm ${text}`;
    await bash(
      `git init -qb main; ${commit('a')}; git checkout -qb topic; ${commit('b', 'a')}; git checkout -q main; ${commit('c', 'a')}`,
    );
    const subject = (command) => bash(`{ ${command}; } &>/dev/null && git log -1 --format=%s`);
    expect(await subject('git commit --amend')).toEqual(ok('c'));
    expect(await subject('git rebase main topic; echo b > a; git add a; git rebase --continue')).toEqual(
      ok('b'),
    );
    expect(await subject('git rebase -i --root')).toEqual(ok('b'));
    expect(await subject('git checkout main; git merge --no-ff --edit topic')).toEqual(
      ok("Merge branch 'topic'"),
    );
    expect(await subject(`git -c core.editor='sed -i 1s/.*/mine/' commit --amend`)).toEqual(ok('mine'));
    expect(await bash('git tag -a v1')).toEqual(failed('no tag message'));
    expect(await bash('git commit --allow-empty')).toEqual(failed('empty commit message'));
    expect(await bash('git -p log -1 --format=%s | $PAGER')).toEqual(ok('mine'));
    expect(await bash('echo url=https://git.invalid | git credential fill')).toEqual(
      failed('prompts disabled'),
    );
    // That is where ssh, gpg and sudo ask.
    expect(await bash('read -r < /dev/tty')).toEqual(failed('/dev/tty'));
  });

  test('timeout_ms may ask for an hour, and no more', async () => {
    const { bash } = await cuttle.workbench();
    expect(await bash('echo fine', { timeout_ms: 3_600_000 })).toEqual(ok('fine'));
    expect(await bash('echo fine', { timeout_ms: 3_600_001 })).toEqual(failed(/timeout_ms.*3600000/));
  });

  test.each([10_000, 1_000_000])(
    'output of %i lines keeps both ends, and the whole is in a file',
    async (lines) => {
      const { bash } = await cuttle.workbench();
      const { text } = await bash(`seq ${lines}; echo warning >&2`);
      expect(text.length).toBeLessThan(30_300);
      expect(text).toMatch(new RegExp(`^1\n2\n.*\n${lines}\nwarning$`, 's'));
      const [path] = /\/tmp\/output-\w+\.txt/.exec(text);
      expect(await bash(`seq ${lines} | cmp - ${path} && echo same`)).toEqual(ok('same'));
    },
  );

  test('a cut never parts a character', async () => {
    const { bash } = await cuttle.workbench();
    const { text } = await bash(`node -e 'console.log("a" + "🦑".repeat(100000) + "b")'`);
    expect(text).toMatch(/^a(🦑)+\n\[Cut here.*\]\n(🦑)+b$/u);
  });

  test('an agent that ends its node processes keeps its sandbox', async () => {
    const { bash } = await cuttle.workbench();
    await bash(`kept=yes; ${INSIDE} pkill node`);
    expect(await bash('echo $kept')).toEqual(ok('yes'));
  });
});

describe('file tools', () => {
  test('write, read and edit', async () => {
    const { call } = await cuttle.workbench();
    const file_path = 'deep/é.txt';
    const edit = (old_string, more = {}) =>
      call('edit', { file_path, old_string, new_string: '$&', ...more });
    expect(await call('write', { file_path, content: '\ufeffone\r\ntwo\r\ntwo' })).toEqual(
      ok(`wrote 16 bytes to ${file_path}`),
    );
    expect(await call('read', { file_path, view_range: [2, 0] })).toEqual(ok('2\ttwo\n3\ttwo'));
    expect(await edit('two')).toEqual(failed('2 times'));
    expect(await edit('three')).toEqual(failed('not found'));
    expect(await edit('two', { replace_all: true })).toEqual(ok(`edited ${file_path} (2 replacement(s))`));
    expect(await call('read', { file_path: `/workspace/${file_path}` })).toEqual(ok('\ufeffone\r\n$&\r\n$&'));
    expect(await call('read', { file_path: 'missing' })).toEqual(failed(/^read: /));
  });

  test.each(['/mnt/session/outputs', '/tmp', '/home/agent'])('reach %s', async (folder) => {
    const { call, bash } = await cuttle.workbench();
    await call('write', { file_path: `${folder}/a.txt`, content: 'here' });
    expect(await bash(`cat ${folder}/a.txt`)).toEqual(ok('here'));
  });

  test('glob lists newest first, and grep gives path, line and text', async () => {
    const { call, bash } = await cuttle.workbench();
    await bash('mkdir src; echo needle > src/old.ts; touch -d 2001-01-01 src/old.ts; touch new.ts other.md');
    expect(await call('glob', { pattern: '**/*.ts' })).toEqual(
      ok('/workspace/new.ts\n/workspace/src/old.ts'),
    );
    expect((await call('grep', { pattern: 'ne+dle' })).text.trim()).toBe('/workspace/src/old.ts:1:needle');
    expect(await call('grep', { pattern: 'hay' })).toEqual(ok('no matches'));
  });

  test('read gives an image to the model as an image', async () => {
    const { call, bash, conversation } = await cuttle.workbench();
    await bash(`echo ${png(2, 2).toString('base64')} | base64 -d > shot.png`);
    expect((await call('read', { file_path: 'shot.png' })).content).toEqual([image(png(2, 2))]);
    expect(conversation.requests().at(-1).messages.at(-1).content[0].content).toEqual([image(png(2, 2))]);
  });

  test('read does not hang on a named pipe', async () => {
    const { call, bash } = await cuttle.workbench();
    await bash('mkfifo pipe');
    expect(await call('read', { file_path: 'pipe' })).toEqual(failed(/^read: /));
  });
});
