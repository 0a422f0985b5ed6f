// The file tools, in real sandboxes of both kinds.

import { describe, expect, test } from 'vitest';
import { ownDeployment, useDeployment } from '../support/deployment.js';
import { INSIDE, replaceSandbox } from '../support/sandboxes.js';
import { ON_HOST } from '../support/server.js';

const ok = (text) => expect.objectContaining({ text, isError: false });
const failed = (text) => expect.objectContaining({ text: expect.stringContaining(text), isError: true });

/** Gives a way to make a sandbox, and fill its workspace with a script. */
function useSandbox(options?) {
  const cuttle = useDeployment(options);
  return async (script: string) => {
    const bench = await cuttle.workbench();
    const made = await bench.bash(`${INSIDE} (set -e\n${script}\n)`);
    expect(made.isError, made.text).toBe(false);
    const text = async (name, input) => {
      const result = await bench.call(name, input);
      expect(result.isError, result.text).toBe(false);
      return result.text.replaceAll('/workspace/', '').trimEnd();
    };
    return { ...bench, text };
  };
}

describe.each([
  ['its own system', undefined],
  ["the host's programs", { env: ON_HOST }],
])('on %s', (_, options) => {
  const given = useSandbox(options);

  test("what write makes is like the shell's, and what it changes keeps its mode, links and inode", async () => {
    const { call, bash } = await given(
      'mkdir shell; echo x > shell/f; echo old > a; chmod 751 a; ln a twin; ln -s a link; ln -s made dangling',
    );
    const stat = async (names) => (await bash(`stat -c '%a %u %g %h' ${names}`)).text;
    await call('write', { file_path: 'tool/f', content: 'x' });
    expect(await stat('tool tool/f')).toBe(await stat('shell shell/f'));
    const look = async () => (await bash("stat -c '%a %u %g %h %i %F' a link")).text;
    const before = await look();
    await call('write', { file_path: 'link', content: 'much longer' });
    await call('edit', { file_path: 'link', old_string: 'much longer', new_string: 'new' });
    await call('write', { file_path: 'dangling', content: '!' });
    expect(await look()).toBe(before);
    expect(await bash('cat twin made')).toEqual(ok('new!'));
  });

  test('the tools see the files that the shell sees, through any link', async () => {
    const { call, bash, text } = await given(
      'ln -s /etc/passwd users; ln -s /usr/lib lib; ln -s loop loop; ln -s /dev/stdin in; ln -s /proc/self self',
    );
    const users = (await bash('cat /etc/passwd')).text;
    for (const file_path of ['users', '../../../etc/passwd', 'lib/../../etc/passwd'])
      expect(await text('read', { file_path })).toBe(users);
    expect(await text('read', { file_path: '/usr/lib/os-release' })).toBe(
      (await bash('cat lib/os-release')).text,
    );
    expect(await text('grep', { pattern: '^agent', path: 'users' })).toMatch(/^\/etc\/passwd:\d+:agent:/);
    expect(await call('read', { file_path: 'loop' })).toEqual(failed('too many symbolic links'));
    for (const file_path of ['in', 'self/environ', 'self/root/etc/passwd'])
      expect(await call('read', { file_path })).toEqual(failed('Use bash'));
    expect(await call('write', { file_path: '/dev/null', content: '' })).toEqual(
      failed('not a regular file'),
    );
    for (const file_path of ['/run/cuttle/new', '/opt/cuttle/new', '/usr/lib/new']) {
      const { isError } = await bash(`${INSIDE} touch ${file_path}.shell`);
      expect((await call('write', { file_path, content: '' })).isError, file_path).toBe(isError);
    }
  });
});

test('a full /tmp costs a file nothing, and searches work once there is room', async () => {
  const cuttle = await ownDeployment({ config: { sandboxes: { memory_mb: 256 } } });
  const { call, bash } = await cuttle.workbench();
  await bash(`${INSIDE} echo needle | tee a > /tmp/kept && head -c 200M /dev/zero > /tmp/full`);
  const content = 'x'.repeat(10_000);
  expect(await call('write', { file_path: '/tmp/kept', content })).toEqual(failed('no space left'));
  expect(await call('read', { file_path: '/tmp/kept' })).toEqual(ok('needle\n'));
  expect(await call('grep', { pattern: 'needle' })).toEqual(failed('could not be put in /tmp'));
  await bash('rm /tmp/full');
  expect(await call('grep', { pattern: 'needle' })).toEqual(ok('/workspace/a:1:needle\n'));
});

test('what the tools change in the system outlasts the sandbox', async () => {
  const cuttle = await ownDeployment();
  const { call, bash } = await cuttle.workbench();
  await bash('true');
  await call('write', { file_path: '/etc/app/settings', content: 'new\n' });
  await call('edit', { file_path: '/etc/shells', old_string: '# ', new_string: '# edited ' });
  await replaceSandbox(cuttle.server);
  expect((await bash('cat /etc/app/settings; head -c 8 /etc/shells')).text).toBe('new\n# edited');
});

describe('in detail', () => {
  const given = useSandbox();

  test("no link leads to the runner's own folders, even one that a job swaps in", async () => {
    const { run, bash } = await given(
      'mkdir real; echo mine > real/runner.cjs; ln -s /opt/cuttle away; ln -s /changes changes; ln -s /layers layers',
    );
    await bash(
      '(while :; do for name in real away; do mv -T $name it; mv -T it $name; done; done) & swapper=$!',
    );
    const reads = await run(...Array(30).fill({ name: 'read', input: { file_path: 'it/runner.cjs' } }));
    await bash('kill $swapper; wait');
    expect(reads.filter(({ isError, text }) => !isError && text !== 'mine\n')).toEqual([]);
    const others = await run(
      { name: 'read', input: { file_path: '/opt/cuttle/runner.cjs' } },
      { name: 'grep', input: { pattern: '.', path: 'changes' } },
      { name: 'glob', input: { pattern: '*', path: 'layers' } },
    );
    expect(others).toEqual(Array(3).fill(failed('no such file')));
  });

  test("searches do not need the system's ripgrep", async () => {
    const { text } = await given('echo needle > a; sudo rm /usr/bin/rg');
    expect(await text('grep', { pattern: 'needle' })).toBe('a:1:needle');
  });

  test('a field that a tool does not take is refused, and a null is left out', async () => {
    const { run, call, bash } = await given('echo x > a');
    const inputs = {
      bash: { command: 'touch b' },
      read: { file_path: 'a' },
      write: { file_path: 'b', content: '' },
      edit: { file_path: 'a', old_string: 'x', new_string: 'y' },
      glob: { pattern: '*' },
      grep: { pattern: 'x' },
    };
    const calls = Object.entries(inputs).map(([name, input]) => ({ name, input: { ...input, cwd: '/tmp' } }));
    expect(await run(...calls)).toEqual(Array(6).fill(failed('does not take cwd. It takes ')));
    expect(await bash('cat *')).toEqual(ok('x'));
    expect(await call('read', { file_path: 'a', view_range: null, offset: null })).toEqual(ok('x\n'));
  });

  test('paths work as people write them, or the error shows the near miss', async () => {
    const { call, run, bash } =
      await given(String.raw`mkdir -p repo/src; cd repo; echo x > src/server.ts; echo y > 'a b'
      touch $'Shot 1\xe2\x80\xafPM.png' $'cafe\xcc\x81.md'`);
    await call('write', { file_path: '~/.apprc', content: 'home' });
    expect(await bash('cat ~/.apprc; ls')).toEqual(ok('homerepo'));
    expect(await call('read', { file_path: '$HOME/.apprc' })).toEqual(ok('home'));
    expect(await call('glob', { pattern: '~/.app*' })).toEqual(ok('/home/agent/.apprc'));
    expect(await call('read', { file_path: 'file:///workspace/repo/a%20b' })).toEqual(ok('y\n'));
    expect(await call('write', { file_path: '$TMPDIR/a', content: '' })).toEqual(failed('Only ~ and $HOME'));
    expect(await call('write', { file_path: 'new/', content: '' })).toEqual(failed('names a folder'));
    expect(await call('read', { file_path: 'repo' })).toEqual(failed('use glob'));
    const server = [
      'src/server.ts',
      '/repo/src/server.ts',
      'repo\\src\\server.ts',
      '@repo/src/server.ts:12:3',
      'Repo/src/sever.ts',
      'workspace/repo/src/server.ts',
    ];
    const misses = [
      ...server.map((path) => [path, 'src/server.ts']),
      ['repo/Shot 1 PM.png', 'Shot 1\u202fPM.png'],
      ['repo/café.md', 'cafe\u0301.md'],
    ];
    expect(await run(...misses.map(([file_path]) => ({ name: 'read', input: { file_path } })))).toEqual(
      misses.map(([, meant]) => failed(`Did you mean "/workspace/repo/${meant}"?`)),
    );
  });

  test('read pages through a large file, and says how to go on', async () => {
    const { text, call } = await given("seq 300000 > log; printf 'a\\n%0200000d\\nb' 7 > wide");
    const read = (view_range, more = {}) => text('read', { file_path: 'log', view_range, ...more });
    expect(await read([])).toMatch(/^1\t1\n.*\n2000\t2000\n\[The file is 1988895 bytes.*\[2001, 0\]\.\]$/s);
    expect(await read([299999, -1])).toBe('299999\t299999\n300000\t300000');
    expect(await read([0, 2], { line_numbers: false })).toBe('1\n2');
    expect(await read([300001, 0])).toBe('[The file has only 300000 line(s).]');
    expect(await call('read', { file_path: 'log', view_range: [5, 2] })).toEqual(failed('ends before'));
    expect(await text('read', { file_path: 'wide' })).toMatch(
      /^1\ta\n2\t0{2000}… \[200000 bytes in this line\]\n3\tb\n\[/,
    );
    expect(await text('edit', { file_path: 'log', old_string: '299999\n', new_string: '' })).toContain(
      '1 rep',
    );
    expect(await read([299999, 0])).toBe('299999\t300000');
  });

  test('UTF-16, Latin-1 and CRLF are read, searched and edited as text', async () => {
    const { text, call, bash } = await given(String.raw`printf 'café\r\ngreen\r\n' > crlf
      iconv -f utf8 -t utf16 crlf > wide; mkdir old; iconv -f utf8 -t latin1 crlf > old/latin; cp /usr/bin/true program`);
    expect(await text('grep', { pattern: 'green$' })).toBe('crlf:2:green\nold/latin:2:green\nwide:2:green');
    expect(await text('grep', { pattern: 'café', path: 'old' })).toMatch(/^old\/latin:1:café\n/);
    for (const [file_path, encoding] of [
      ['crlf', 'utf8'],
      ['wide', 'utf16'],
      ['old/latin', 'latin1'],
    ]) {
      expect(await text('read', { file_path })).toMatch(/^café\r\ngreen/);
      expect(await text('read', { file_path, line_numbers: true })).toMatch(/^1\tcafé\n2\tgreen/);
      await text('edit', { file_path, old_string: 'café\ngreen', new_string: 'café\nthé\ngreen' });
      const same = await bash(
        String.raw`printf 'café\r\nthé\r\ngreen\r\n' | iconv -f utf8 -t ${encoding} | cmp - ${file_path}`,
      );
      expect(same.isError, same.text).toBe(false);
    }
    await call('write', { file_path: 'mac', content: 'a\rb\rc\r' });
    expect(await text('read', { file_path: 'mac', view_range: [2, 2] })).toBe('2\tb');
    expect(await call('read', { file_path: 'program' })).toEqual(failed('binary'));
  });

  test('"no matches" is said only when it is so', async () => {
    const { text } =
      await given(String.raw`git init -q; mkdir -p .github dist node_modules/p; echo dist > .gitignore
      echo hidden both > .github/ci.yml; echo built both > dist/out.js; echo package > node_modules/p/i.js
      printf '\0blob' > data; echo outside > /tmp/far; ln -s /tmp/far near`);
    expect(await text('grep', { pattern: 'both' })).toBe('.github/ci.yml:1:hidden both');
    expect(await text('grep', { pattern: 'both', include_ignored: true, files_only: true })).toBe(
      '.github/ci.yml\ndist/out.js',
    );
    for (const [pattern, path] of Object.entries({
      built: 'dist/out.js',
      package: 'node_modules/p/i.js',
      blob: 'data',
      outside: 'near',
    }))
      expect(await text('grep', { pattern })).toMatch(new RegExp(`^${path}:.*\n\\[These are ignored`));
    expect(await text('grep', { pattern: 'repositoryformatversion' })).toBe('no matches');
    expect(await text('grep', { pattern: 'both', glob: '*.a,*.b' })).toContain('No file matches the glob');
    expect(await text('glob', { pattern: '**/*.yml' })).toBe('.github/ci.yml');
    expect(await text('glob', { pattern: 'dist/*' })).toBe('dist/out.js');
    expect(await text('glob', { pattern: '**/out.js' })).toMatch(/^dist\/out.js\n\[These are ignored/);
    expect(await text('glob', { pattern: '*.yml' })).toBe(
      'no matches\n[**/*.yml also looks in folders, and finds .github/ci.yml]',
    );
    expect(await text('glob', { pattern: 'github/*' })).toContain('Did you mean .github?');
  });

  test('grep takes a filter, context and a limit, and shows a long line in short', async () => {
    const { text, call } =
      await given(String.raw`mkdir src; printf 'a\nHit\n--pre=x\n' | tee src/a.ts > b.md; seq 500 > n
      printf 'é%099999dneedle%099999d\n' 0 0 > min.js`);
    for (const more of [
      { glob: '*.ts' },
      { glob: '!*.md' },
      { glob: 'src/*.{js,ts}' },
      { glob: 'src/*.ts', path: 'src' },
    ])
      expect(await text('grep', { pattern: 'Hit', ...more })).toBe('src/a.ts:2:Hit');
    expect(await text('grep', { pattern: 'hit', path: 'b.md', ignore_case: true, context: 1 })).toBe(
      'b.md-1-a\nb.md:2:Hit\nb.md-3---pre=x',
    );
    for (const pattern of ['--pre=x', '=x', '(?<=pre)='])
      expect(await text('grep', { pattern, path: 'b.md' })).toBe('b.md:3:--pre=x');
    expect(await text('grep', { pattern: '.', path: 'n' })).toMatch(
      /\nn:100:100\n\[There are more.*raise limit\.\]$/,
    );
    expect(await text('grep', { pattern: '^50', path: 'n', limit: 2 })).toBe('n:50:50\nn:500:500');
    expect(await text('grep', { pattern: 'needle' })).toMatch(
      /^min.js:1:…0{100}needle0{294}… \[200005 characters/,
    );
    expect(await call('grep', { pattern: 'f(' })).toEqual(failed('unclosed group'));
    expect(await call('grep', { pattern: 'a\\nHit' })).toEqual(failed('cannot span lines'));
  });

  test('glob takes the patterns that models write', async () => {
    const { text } = await given(
      "mkdir -p 'app/(shop)/[id]'; touch 'app/(shop)/[id]/page.tsx'; touch -d 2001-01-01 app/a.ts",
    );
    for (const pattern of [
      'app/(shop)/[id]/page.tsx',
      '**/(shop)/**',
      '/workspace/app/**/*.tsx',
      './app/../app/*/*/p*',
      'app\\**\\*.tsx',
      '**/[!a]*.{js,tsx}',
    ])
      expect(await text('glob', { pattern }), pattern).toBe('app/(shop)/[id]/page.tsx');
    expect(await text('glob', { pattern: 'app/', limit: 1 })).toMatch(/^app.*page.tsx\n\[There are more/);
  });
});
