// The ways in which people reach PostgreSQL, against the real server and a real PgBouncer.

import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, chownSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { PostgresPool } from '../../src/store/postgres-pool.js';
import { ALL_ROLES } from '../support/cluster.js';
import { ownDeployment } from '../support/deployment.js';
import { freePorts } from '../support/ports.js';
import { skipPostgres, startPostgres } from '../support/postgres.js';
import { programPath, skipWithout } from '../support/programs.js';
import { isRoot, NOBODY, ROOT } from '../support/server.js';

const folder = mkdtempSync(join(tmpdir(), 'cuttle-connections-'));
afterAll(() => rmSync(folder, { recursive: true }));
chmodSync(folder, 0o755);

async function ask(url: string, statement: string) {
  const pool = new PostgresPool(url, {});
  return (await pool.query(statement).finally(() => pool.end())).rows[0];
}

async function expectTurnOn(url: string) {
  const cuttle = await ownDeployment({ nodes: [ALL_ROLES], env: { CUTTLE_DATABASE_URL: url } });
  expect((await (await cuttle.converse()).turn('Go.')).at(-1).stop_reason).toEqual({ type: 'end_turn' });
  expect((await cuttle.raw('GET', '/readyz')).status).toBe(200);
  return cuttle;
}

async function ownPostgres() {
  const postgres = await startPostgres();
  onTestFinished(() => postgres.stop());
  return postgres;
}

test.skipIf(skipPostgres || skipWithout('pgbouncer'))(
  'a node works through PgBouncer in session mode',
  async () => {
    const [direct, [port]] = [new URL((await ownPostgres()).url), await freePorts(1)];
    const file = join(folder, 'pgbouncer.ini');
    const settings = `listen_addr = 127.0.0.1\nlisten_port = ${port}\nunix_socket_dir =\nauth_type = any\npool_mode = session`;
    writeFileSync(
      file,
      `[databases]\n* = host=127.0.0.1 port=${direct.port} user=cuttle\n[pgbouncer]\n${settings}\n`,
    );
    const bouncer = spawn(programPath('pgbouncer'), [file], {
      env: {},
      stdio: 'ignore',
      ...(isRoot && { uid: NOBODY }),
    });
    onTestFinished(async () => void (bouncer.kill('SIGKILL') && (await once(bouncer, 'close'))));
    const url = `postgres://cuttle@127.0.0.1:${port}/postgres`;
    await expect
      .poll(() => ask(url, 'show idle_in_transaction_session_timeout'))
      .toEqual({ idle_in_transaction_session_timeout: '5s' });
    await expectTurnOn(url);
  },
);

test.skipIf(skipPostgres)("a URL's options apply, and /readyz tries the database", async () => {
  const { url } = await ownPostgres();
  await ask(url, 'create schema mine');
  const cuttle = await expectTurnOn(`${url}?options=-c%20search_path%3Dmine`);
  expect(await ask(url, 'select count(*) from mine.sessions')).toEqual({ count: '1' });
  await ask(url, 'alter table mine.probes rename to gone');
  await expect.poll(async () => (await cuttle.raw('GET', '/readyz')).status).toBe(503);
});

describe.skipIf(skipPostgres || skipWithout('openssl', 'psql'))('TLS with a private authority', () => {
  const urls = {};
  const at = (name: string) => join(folder, name);

  beforeAll(async () => {
    const issue = (name, ...more) => {
      const key = [
        '-newkey',
        'ec',
        '-pkeyopt',
        'ec_paramgen_curve:P-256',
        '-nodes',
        '-keyout',
        `${name}.key`,
      ];
      const args = ['req', '-x509', ...key, '-subj', `/CN=${name}`, '-out', `${name}.crt`, ...more];
      execFileSync('openssl', args, { cwd: folder, stdio: 'ignore' });
    };
    issue('ours');
    issue('other');
    issue('server', '-CA', 'ours.crt', '-CAkey', 'ours.key', '-addext', 'subjectAltName=DNS:localhost');
    if (isRoot) chownSync(at('server.key'), NOBODY, NOBODY);
    writeFileSync(at('hba'), 'hostssl all all samenet trust\nhostnossl template1 all samenet trust\n');
    const settings = {
      ssl: 'on',
      ssl_cert_file: at('server.crt'),
      ssl_key_file: at('server.key'),
      hba_file: at('hba'),
    };
    const [secure, plain] = [await startPostgres({ settings }), await startPostgres()];
    urls.plain = plain.url;
    urls.onlyTls = secure.url.replace('127.0.0.1', 'localhost');
    urls.otherName = secure.url;
    urls.either = urls.onlyTls.replace(/postgres$/, 'template1');
    return () => Promise.all([secure.stop(), plain.stop()]);
  });

  test.each(['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'])(
    'sslmode=%s connects when and how psql does',
    async (mode) => {
      const statement = 'select ssl::text from pg_stat_ssl where pid = pg_backend_pid()';
      for (const server of Object.keys(urls)) {
        for (const root of ['', `&sslrootcert=${at('ours.crt')}`, `&sslrootcert=${at('other.crt')}`]) {
          const url = `${urls[server]}?sslmode=${mode}${root}`;
          const env = { PATH: process.env.PATH, HOME: folder };
          const psql = spawnSync(programPath('psql'), ['-XAtc', statement, url], { env, encoding: 'utf8' });
          const { ssl } = await ask(url, statement).catch(() => ({ ssl: '' }));
          expect(ssl, `${server} ${root}`).toBe(psql.stdout.trim());
        }
      }
    },
  );

  test('a node and the doctor connect with sslmode=require', async () => {
    const cuttle = await expectTurnOn(`${urls.onlyTls}?sslmode=require`);
    const [node] = cuttle.cluster.nodes;
    const env = {
      ...node.options.env,
      PATH: process.env.PATH,
      HOME: node.folder,
      CUTTLE_DATA_DIR: at('data'),
      CUTTLE_ROLES: 'harness',
    };
    const { stdout } = spawnSync(process.execPath, [join(ROOT, 'dist/cli.js'), 'doctor'], {
      env,
      encoding: 'utf8',
    });
    expect(stdout).toMatch(/PostgreSQL .* at localhost/);
  });

  test('a wrong mode or a missing file is named', async () => {
    await expect(ask(`${urls.plain}?sslmode=required`, '')).rejects.toThrow('sslmode is "required"');
    await expect(ask(`${urls.plain}?sslrootcert=${at('none')}`, '')).rejects.toThrow('no such file');
  });
});
