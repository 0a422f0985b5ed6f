// The host's own programs, in a bubblewrap sandbox.

import { chmodSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { shownInEtc } from '../../src/hands/sandbox/bubblewrap/host-programs.js';
import { NAMING, named } from '../egress/names.js';
import { sandbox } from '../egress/sandbox.js';
import { forkOf, obey, run } from '../forks/forking.js';
import { registry } from '../packages/registry.js';
import { useDeployment } from '../support/deployment.js';
import { skipWithout } from '../support/programs.js';
import { ON_HOST } from '../support/server.js';

const cuttle = useDeployment({ env: { ...NAMING, ...ON_HOST } });

test.skipIf(skipWithout('pip3'))('pip installs a wheel, and `python` imports it', async () => {
  const wheel = (await registry()).wheel('1.0.0');
  const { sh } = await sandbox(cuttle);
  await sh(`curl -sO ${wheel} && pip install --no-index ./*.whl`);
  expect(await sh('salute; python -c "import salute; salute.main()"')).toBe('1.0.0\n1.0.0');
});

test.skipIf(skipWithout('chromium', 'fc-match'))(
  'fontconfig has its rules, and Chromium shows a page',
  async () => {
    const { sh } = await sandbox(cuttle);
    expect(await sh('fc-match monospace')).toMatch(/^[^\n]*Mono[^\n]*$/);
    // Its own requests go to a closed port of the sandbox's.
    const chromium = 'chromium --headless --proxy-server=127.0.0.1:1';
    const page = 'data:text/html,<script>document.write(6*7)</script>';
    expect(await sh(`${chromium} --dump-dom '${page}' 2>/dev/null`)).toContain('<body>42</body>');
  },
);

test("of Java's and Maven's files in /etc, none that may hold a secret is shown", () => {
  const etc = mkdtempSync(join(tmpdir(), 'cuttle-etc-'));
  onTestFinished(() => rmSync(etc, { recursive: true }));
  const shown = ['java-17/jvm-amd64.cfg', 'java-17/security/java.security', 'maven/m2.conf'];
  const secret = ['java-17/net.properties', 'java-17/management/jmxremote.password', 'maven/settings.xml'];
  const closed = ['java-17/logging.properties', 'java-21/security/java.security'];
  for (const path of [...shown, ...secret, ...closed]) {
    mkdirSync(dirname(join(etc, path)), { recursive: true });
    writeFileSync(join(etc, path), '');
  }
  chmodSync(etc, 0o755);
  chmodSync(join(etc, closed[0]), 0o640);
  chmodSync(join(etc, 'java-21'), 0o750);
  expect(
    shownInEtc(etc)
      .map((path) => relative(etc, path))
      .sort(),
  ).toEqual(shown);
});

test('what is written in /mnt and /var/tmp is saved, even through a mapping', async () => {
  const session = await cuttle.converse(obey);
  const writer = `import mmap, os
files = [os.open(path, os.O_RDWR) for path in ("/mnt/user/a", "/var/tmp/x/b")]
pages = [mmap.mmap(file, 0) for file in files]
while True:
    word = open("/tmp/word", "rb").read()
    for page in pages: page[:] = word
    open("/tmp/done", "w").close()`;
  const write = (word: string) => `echo ${word} > /tmp/word; cat /tmp/done`;
  await run(
    session,
    'mkdir /mnt/user /var/tmp/x; echo nil | tee /mnt/user/a /var/tmp/x/b; mkfifo /tmp/{word,done}',
  );
  await run(session, `python3 -c '${writer}' & ${write('one')}`);
  // With this many files, changes are found from notifications, which a mapping does not send.
  await run(session, 'touch {1..3000}');
  const watchers = async () =>
    (await run(session, 'touch 1; grep -hs ^cuttle-watcher /proc/[0-9]*/comm')).text;
  await expect.poll(watchers).toBe('cuttle-watcher');
  await run(session, 'echo plain | tee /mnt/user/c /var/tmp/x/d');
  await run(session, write('two'));
  expect((await run(session, 'mv ~/.mnt ~/moved')).text).toContain('busy');
  expect((await run(await forkOf(session), 'cat /mnt/user/* /var/tmp/x/*')).text).toBe(
    'two\nplain\ntwo\nplain',
  );
});

test('Node finds the proxy after a script sets NODE_OPTIONS, and keeps those options', async () => {
  const api = await named('api.example.test');
  const { sh } = await sandbox(cuttle);
  const script = `fetch('${api.url}').then(async (answer) => console.log(await answer.text(), process.title))`;
  expect(await sh(`NODE_OPTIONS=--title=mine node -e "${script}"`)).toBe('ok mine');
});

test("the sandbox's own addresses do not go to the proxy", async () => {
  const { sh } = await sandbox(cuttle);
  const serve = "http.createServer((_, answer) => answer.end('own')).listen(8000, () => console.log())";
  await sh(`read < <(node -e "${serve}")`);
  const clients = [
    'curl -sS $url; echo',
    `python -c "import urllib.request as r; print(r.urlopen('$url').read().decode())"`,
    `node -e "fetch('$url').then(async (answer) => console.log(await answer.text()))"`,
  ];
  const urls = 'http://{localhost,127.0.0.1,0.0.0.0,sandbox}:8000';
  expect((await sh(`for url in ${urls}; do ${clients.join('; ')}; done`)).split('\n')).toEqual(
    Array(12).fill('own'),
  );
});
