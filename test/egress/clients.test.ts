import { existsSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { ownDeployment, useDeployment } from '../support/deployment.js';
import { HOST } from '../support/upstream.js';
import { NAMING, named } from './names.js';
import { registry } from './registry.js';
import { limitedTo, SECRET, sandbox, variable } from './sandbox.js';

const cuttle = useDeployment({ env: { ...NAMING, CUTTLE_ALLOW_PRIVATE_HOSTS: `${HOST},api.example.test` } });
const APT_HELPER = '/usr/lib/apt/apt-helper';
const credential = variable({ networking: limitedTo('*.example.test') });

describe.each([
  { route: 'HTTP', tls: false, variables: [] },
  { route: 'HTTP, with a secret', tls: false, variables: [credential] },
  { route: 'HTTPS, unread', tls: 'trusted', variables: [] },
  { route: 'HTTPS, with a secret', tls: 'trusted', variables: [credential] },
])('with no configuration, over $route', ({ tls, variables }) => {
  test('curl, Node, git and npm work', async () => {
    const api = await named('api.example.test', undefined, { tls });
    const commit = 'a'.repeat(40);
    const git = await named(
      'git.example.test',
      ({ url }) => (url.includes('/info/refs') ? `${commit}\trefs/heads/main\n` : ''),
      { tls },
    );
    const npm = await registry({ tls });
    const { sh, curl, node } = await sandbox(cuttle, { variables });

    expect(await curl(`-H "x-key: \${TOKEN:-none}" ${api.url}`)).toBe('ok');
    const output = await node(`
      import { once } from 'node:events';
      import { Agent, get } from 'node:${tls ? 'https' : 'http'}';
      import { text } from 'node:stream/consumers';
      const headers = { 'x-key': process.env.TOKEN ?? 'none' };
      console.log(await (await fetch('${api.url}', { headers })).text());
      for (const agent of [undefined, new Agent({ keepAlive: true })])
        console.log(await text((await once(get('${api.url}', { headers, agent }), 'response'))[0]));`);
    expect(output).toBe('ok\nok\nok');
    expect(api.received.map(({ headers }) => headers['x-key'])).toEqual(
      Array(4).fill(variables.length ? SECRET : 'none'),
    );

    expect(await sh(`git ls-remote ${git.url}/repo.git main`)).toBe(`${commit}\trefs/heads/main`);
    expect(await sh(`${npm.install} --registry ${npm.url} && node -p "require('greeting')"`)).toBe('hello');
  });

  test.skipIf(!existsSync(APT_HELPER))('apt works', async () => {
    const archive = await named('apt.example.test', undefined, { tls });
    const { sh } = await sandbox(cuttle, { variables });
    expect(await sh(`${APT_HELPER} -qq download-file ${archive.url}/Release got && cat got`)).toMatch(
      /^ok$/m,
    );
  });
});

test("every user can read the settings, whatever the server's umask", async () => {
  const umask = process.umask(0o077);
  const strict = await ownDeployment().finally(() => process.umask(umask));
  const { sh } = await sandbox(strict);
  expect(await sh('stat -c %a /run/cuttle/{ca.pem,ca.jks,apt.conf}')).toBe('644\n644\n644');
});

test("the loopback range and the names under localhost are the sandbox's own", async () => {
  const { sh } = await sandbox(await ownDeployment({ env: { CUTTLE_ALLOW_PRIVATE_HOSTS: '127.0.0.1:1' } }));
  const serve = "http.createServer((_, answer) => answer.end('own')).listen(8000, () => console.log())";
  await sh(`read < <(node -e "${serve}")`);
  const clients = [
    'curl -sS $url',
    `node -e "fetch('$url').then(async (answer) => process.stdout.write(await answer.text()))"`,
    `node -e "http.get('$url', (answer) => answer.pipe(process.stdout))"`,
  ];
  const urls = 'http://{127.0.0.2,127.9.8.7,app.localhost}:8000';
  expect(await sh(`for url in ${urls}; do ${clients.join('; ')}; done`)).toBe('own'.repeat(9));
});
