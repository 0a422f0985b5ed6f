// What only Docker sandboxes have. The rest is in the suite that every provider passes.

import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { copyFileSync, cpSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { createServer } from 'node:tls';
import { pack } from 'tar-stream';
import { describe, expect, onTestFinished, test } from 'vitest';
import { RunnerClient } from '../../src/hands/sandbox/runner-client.js';
import { clientFor } from '../support/client.js';
import { bash, ofType } from '../support/conversation.js';
import { expectRefusal, ownDeployment, useDeployment } from '../support/deployment.js';
import { containerOf, engine, INSIDE } from '../support/sandboxes.js';
import { API_KEY, ENGINE, TestServer } from '../support/server.js';

function server(options) {
  const made = new TestServer(options);
  onTestFinished(() => made.destroy());
  return made;
}

/** The default image, with a file put over each of these paths. */
async function imageWith(repo: string, ...paths: string[]) {
  const container = await engine().createContainer({ Image: 'cuttle-sandbox', Cmd: ['true'] });
  const archive = pack();
  for (const name of paths) archive.entry({ name, mode: 0o644 }, repo);
  archive.finalize();
  await container.putArchive(archive, { path: '/' });
  await container.commit({ repo });
  await container.remove();
}

describe('images', () => {
  const other_images = ['marked', 'gitless', 'absent'];
  const cuttle = useDeployment({ config: { sandboxes: { docker: { other_images } } } });
  const environment = (image) =>
    cuttle.beta.environments.create({ name: 'test', config: { type: 'cloud', image } });
  const runIn = async (image, command) => {
    const environment_id = (await environment(image)).id;
    const conversation = await cuttle.converse([{ calls: [bash(command)] }], {}, { environment_id });
    return ofType(await conversation.turn('Go.'), 'agent.tool_result')[0].content[0].text;
  };

  test("an environment may name one on the operator's list, and no other", async () => {
    await imageWith('marked', 'etc/mark');
    expect(await runIn('marked', 'cat /etc/mark')).toBe('marked');
    await expectRefusal(environment('debian'), 400, /one of cuttle-sandbox, marked.*other_images/);
  });

  test('one that is missing, or lacks a program, says so and leaves no container', async () => {
    await imageWith('gitless', 'usr/bin/git');
    const before = await cuttle.server.sandboxes().list();
    expect(await runIn('absent', 'true')).toContain('docker pull absent');
    expect(await runIn('gitless', 'true')).toMatch(/gitless did not start: It has no git/);
    expect(await cuttle.server.sandboxes().list()).toEqual(before);
  });
});

test('the start stops with the fix, if there is no engine or no image', async () => {
  const env = { DOCKER_HOST: `unix://${ENGINE}.absent` };
  await expect(server({ env }).start()).rejects.toThrow(/cannot reach the Docker engine.*DOCKER_HOST/s);
  const config = { sandboxes: { docker: { image: 'absent' } } };
  await expect(server({ config }).start()).rejects.toThrow('docker pull absent');
});

test('a runtime that the engine would not use stops the start', async () => {
  const naming = (runtime) => server({ config: { sandboxes: { docker: { runtime } } } }).start();
  await expect(naming('runsc')).rejects.toThrow('would not use runsc, only runc');
  await naming('runc');
});

test('an engine is reached over TLS, and nothing is mounted from its machine', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'cuttle-tls-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const request = `req -x509 -subj /CN=Engine -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes
    -keyout key.pem -out cert.pem -addext subjectAltName=IP:127.0.0.1`;
  execFileSync('openssl', request.split(/\s+/), { cwd: folder, stdio: 'pipe' });
  copyFileSync(join(folder, 'cert.pem'), join(folder, 'ca.pem'));
  const [key, cert] = ['key.pem', 'cert.pem'].map((name) => readFileSync(join(folder, name)));
  const front = createServer({ key, cert, ca: cert, requestCert: true }, (socket) =>
    pipeline(socket, connect(ENGINE), socket, () => {}),
  ).listen(0, '127.0.0.1');
  await once(front, 'listening');
  onTestFinished(() => void front.close());

  const DOCKER_HOST = `tcp://127.0.0.1:${front.address().port}`;
  const cuttle = await ownDeployment({
    env: { DOCKER_HOST, DOCKER_TLS_VERIFY: '1', DOCKER_CERT_PATH: folder },
  });
  expect((await (await cuttle.workbench()).bash('head -c 20M /dev/urandom > big; echo fine')).text).toBe(
    'fine',
  );
  const [id] = await cuttle.server.sandboxes().list();
  const { Mounts } = await (await containerOf(id)).inspect();
  expect(Mounts.filter(({ Type }) => Type !== 'volume')).toEqual([]);
});

test("a server ends no container of another's, even if its data folder is a copy", async () => {
  const cuttle = await ownDeployment();
  const { bash, conversation } = await cuttle.workbench();
  await bash('kept=yes');
  await cuttle.server.stop();
  const copy = server({});
  cpSync(cuttle.server.dataDir, copy.dataDir, { recursive: true });
  await copy.start();
  expect(await copy.sandboxes().list()).toEqual([]);
  await clientFor(copy.url, API_KEY).beta.sessions.delete(conversation.id);

  await cuttle.server.start();
  await conversation.open();
  expect((await bash('echo $kept')).text).toBe('yes');
});

describe('a container', () => {
  const sandboxes = { memory_mb: 300, disk_mb: 50, processes: 60, docker: { disk_check_seconds: 1 } };
  const cuttle = useDeployment({ config: { sandboxes } });

  test("keeps the runner's socket, its script and the relay from the agent", async () => {
    const { bash } = await cuttle.workbench();
    await bash('cd /opt/cuttle; relay=$(pgrep cuttle-relay); kept=yes');
    for (const attempt of [
      `node -e "net.connect('control/runner.sock')"`,
      'rm control/runner.sock',
      'mv control other',
      'chmod 777 control',
      'echo >> runner.cjs',
      'echo > /proc/$relay/fd/1',
      'kill -0 $relay',
    ])
      expect((await bash(`${INSIDE} ${attempt}`)).text, attempt).toMatch(/EACCES|denied|not permitted/);
    expect((await bash('echo noise > /proc/1/fd/1; echo $kept')).text).toMatch(/yes$/);
  });

  test('has the memory and CPU that its environment asks for', async () => {
    const create = (config) =>
      cuttle.beta.environments.create({ name: 'test', config: { type: 'cloud', ...config } });
    await expect(create({ memory_mb: 301 })).rejects.toThrow('config.memory_mb: Must be at most 300');
    const { id } = await create({ memory_mb: 256, cpus: 0.5 });
    const before = await cuttle.server.usedSandboxes();
    await (await cuttle.workbench({}, { environment_id: id })).bash('true');
    const made = (await cuttle.server.usedSandboxes()).find((each) => !before.includes(each));
    const { HostConfig } = await (await containerOf(made)).inspect();
    expect(HostConfig).toMatchObject({ Memory: 256 * 2 ** 20, NanoCpus: 5e8 });
  });

  test('cannot pass its limit on memory or processes', async () => {
    const { bash } = await cuttle.workbench();
    const allocate = (megabytes) => bash(`${INSIDE} dd if=/dev/zero of=/dev/null bs=${megabytes}M count=1`);
    expect((await allocate(50)).isError).toBe(false);
    expect((await allocate(400)).text).toContain('exit code 137');
    const { text } = await bash(`${INSIDE} for n in {1..200}; do sleep 600 & echo $n; done`, {
      timeout_ms: 2000,
    });
    expect(Number(text.match(/^\d+$/gm).at(-1))).toSatisfy((started) => started > 20 && started < 60);
    expect((await bash('/bin/echo fine')).text).toBe('fine');
  });

  test('is refused one file past the disk limit, and is ended for several', async () => {
    const { bash } = await cuttle.workbench();
    expect((await bash('truncate -s 51M sparse')).isError).toBe(true);
    const fill = 'for n in 1 2 3; do head -c 20M /dev/zero > $n; done; sleep 40';
    expect((await bash(`${INSIDE} ${fill}`)).text).toMatch(/more than 50 MB of disk|No space left|quota/);
  });
});

describe('layers', () => {
  const recipe = (apt: string[]) => ({ config: { type: 'cloud', packages: { apt } } });

  async function shellOf(sandbox) {
    const runner = new RunnerClient(await sandbox.connect(), 30_000);
    onTestFinished(() => runner.close('the test is over'));
    await runner.ask('hello', { unclaimedMs: 60_000, files: {}, env: {} });
    return async (command: string) => {
      const call = { id: randomUUID(), sessionId: 's', threadId: 't', epoch: 1, open: [], env: {} };
      const { content } = await runner.call('execute', {
        ...call,
        tool: { name: 'bash', input: { command } },
      });
      return content[0].text;
    };
  }
  const CAPABILITIES = 'grep CapEff /proc/self/status | cut -f2';

  test('keep what a builder installed, read-only, and nothing else of it', async () => {
    const provider = server({}).sandboxes();
    const { layers } = provider;
    const builder = await layers.builder(recipe(['greeting']));
    const build = await shellOf(builder);
    expect(await build(CAPABILITIES)).toBe('00000000000000cb');
    expect(
      await build(`${INSIDE} mkdir -p p/DEBIAN p/usr/share && echo system > p/usr/share/greeting &&
        printf 'Package: greeting\\nVersion: 1\\nArchitecture: all\\nMaintainer: a\\nDescription: b\\n' > p/DEBIAN/control &&
        dpkg-deb -b p p.deb >/dev/null && apt-get install -y ./p.deb >/dev/null 2>&1 &&
        echo other > /opt/packages/greeting && touch ~/cache /tmp/scratch`),
    ).toBe('(no output)');
    await builder.keep('abc123');
    await builder.destroy();
    expect(await layers.list()).toEqual(['abc123']);
    expect(await server({}).sandboxes().layers.list()).toEqual([]);

    const sandbox = await provider.provision(recipe(['greeting']), 'abc123');
    const run = await shellOf(sandbox);
    expect(
      await run('cat /usr/share/greeting /opt/packages/greeting; find /workspace ~ /tmp -mindepth 1'),
    ).toBe('system\nother');
    expect(await run(`whoami; ${CAPABILITIES}; touch /opt/packages/x 2>&1`)).toMatch(
      /^agent\n0{16}\n.*denied/,
    );
    await layers.remove('abc123');
    expect(await layers.list()).toEqual(['abc123']);
    await sandbox.destroy();
    await layers.remove('abc123');
    expect(await layers.list()).toEqual([]);
  });

  test('a builder with no apt packages has no capability', async () => {
    const build = await shellOf(await server({}).sandboxes().layers.builder(recipe([])));
    expect(await build(`touch /opt/packages/x; ${CAPABILITIES}`)).toBe('0'.repeat(16));
  });
});
