// Builds deploy/Dockerfile, and runs it with its sandboxes in containers beside it.
//
// Nothing is pulled. The tests' own Debian and Node stand in for both of Node's images, and the checkout's SQLite
// addon for the prebuilt one that npm would download.

import { execFile } from 'node:child_process';
import { chmodSync, cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import sqlite from 'better-sqlite3/package.json';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { DEFAULT_IMAGE } from '../../src/config/config.js';
import { clientFor, TOOLSET } from '../support/client.js';
import { Conversation, ofType, text } from '../support/conversation.js';
import { podmanEnv } from '../support/podman.js';
import { freePorts } from '../support/ports.js';
import { API_KEY, ENGINE, ROOT } from '../support/server.js';

const run = async (program: string, args: string[], options = {}) =>
  (await promisify(execFile)(program, args, { cwd: ROOT, ...options })).stdout.trim();
const podman = (...args: string[]) => run('podman', args, { env: podmanEnv(dirname(ENGINE)) });
const BUILD = ['build', '--pull=never', '--format=docker', '--network=host', '--isolation=chroot'];

/** Makes `node` and `node-slim`. Only the first can reach this machine's npm registry. */
async function makeBaseImages(folder: string) {
  const context = join(folder, 'base');
  mkdirSync(context);
  const { platform, arch, versions } = process;
  const prebuilt = `better-sqlite3-v${sqlite.version}-node-v${versions.modules}-${platform}-${arch}.tar.gz`;
  const addon = ['-C', 'node_modules/better-sqlite3', 'build/Release/better_sqlite3.node'];
  await run('tar', ['-czf', join(context, prebuilt), ...addon]);
  const certificates = process.env.NODE_EXTRA_CA_CERTS ?? '/etc/ssl/certs/ca-certificates.crt';
  cpSync(certificates, join(context, 'ca.crt'), { dereference: true });
  const steps = `FROM ${DEFAULT_IMAGE}
    COPY . /given
    ENV npm_config_registry=${await run('npm', ['config', 'get', 'registry'])} NODE_EXTRA_CA_CERTS=/given/ca.crt
    ENV npm_config_prefer_offline=true npm_config_audit=false npm_config_update_notifier=false
    ENV npm_config_better_sqlite3_local_prebuilds=/given`;
  writeFileSync(join(context, 'Dockerfile'), steps);
  await podman(...BUILD, '--tag=localhost/node', context);
  // A mirror's lists may be older than apt accepts by default.
  const apt = await run('apt-config', ['dump', 'Acquire::Check-Valid-Until', 'Acquire::Check-Date']);
  writeFileSync(join(context, 'apt.conf'), `${apt}\n`);
  writeFileSync(join(context, 'Dockerfile'), `FROM ${DEFAULT_IMAGE}\nCOPY apt.conf /etc/apt/`);
  await podman(...BUILD, '--tag=localhost/node-slim', context);
}

async function buildImage(folder: string) {
  await makeBaseImages(folder);
  const cache = join(await run('npm', ['config', 'get', 'cache']), '_cacache');
  mkdirSync(cache, { recursive: true });
  const options = [
    '--layers=false',
    '--build-arg=NODE=localhost/node',
    '--build-arg=HARNESS_PACKAGES=@anthropic-ai/claude-agent-sdk',
    `--volume=${cache}:/root/.npm/_cacache`,
  ];
  await podman(...BUILD, ...options, '--tag=cuttle', '--file=deploy/Dockerfile', '.');
}

/** Gives its address. It has no more privileges than deploy/compose.yaml gives a node, and those in `allowed`. */
async function startServer(folder: string, allowed: string[] = []) {
  const [[port], cgroup, config] = [await freePorts(1), basename(folder), join(folder, 'image.yaml')];
  writeFileSync(config, JSON.stringify({ sandboxes: { docker: { cgroup_parent: cgroup } } }));
  chmodSync(config, 0o644);
  // As Docker's is.
  chmodSync(ENGINE, 0o660);
  const env = {
    CUTTLE_HOST: '127.0.0.1',
    CUTTLE_PORT: port,
    CUTTLE_API_KEY: API_KEY,
    CUTTLE_CONFIG: '/etc/cuttle.yaml',
    CUTTLE_MODEL_BASE_URL: 'http://127.0.0.1:1',
  };
  await podman(
    ...[
      'run',
      '--detach',
      '--name=server',
      '--replace',
      '--network=host',
      `--cgroup-parent=${cgroup}`,
      '--no-healthcheck',
    ],
    ...['--cap-drop=ALL', '--security-opt=no-new-privileges', '--group-add=0'],
    ...allowed.map((option) => `--security-opt=${option}`),
    ...[`--volume=${ENGINE}:/var/run/docker.sock`, `--volume=${config}:${env.CUTTLE_CONFIG}:ro`],
    ...Object.entries(env).map(([name, value]) => `--env=${name}=${value}`),
    'cuttle',
  );
  onTestFinished(async () => void (await podman('rm', '--force', '--ignore', '--time=0', 'server')));
  await expect.poll(() => podman('logs', 'server')).toContain('listening on');
  return `http://127.0.0.1:${port}`;
}

/** Runs a command in a new session under this harness, and gives the turn's events. */
async function turnUnder(harness: string, url: string) {
  const client = clientFor(url);
  const metadata = { 'cuttle.harness': harness };
  const agent = await client.beta.agents.create({
    name: 'image',
    model: 'scripted',
    tools: [TOOLSET],
    metadata,
  });
  const environment = await client.beta.environments.create({ name: 'image' });
  const { id } = await client.beta.sessions.create({ agent: agent.id, environment_id: environment.id });
  const conversation = await new Conversation(client, id).open();
  const events = await conversation.turn('$ echo $((6 * 7)) $PWD');
  await client.beta.sessions.delete(id);
  return events;
}

beforeAll(() => buildImage(dirname(ENGINE)), 600_000);

test("the server's image passes its health check, serves the console and runs a turn", async () => {
  const url = await startServer(dirname(ENGINE));

  const [{ Healthcheck }] = JSON.parse(await podman('image', 'inspect', 'cuttle'));
  await podman('exec', 'server', ...Healthcheck.Test.slice(1));
  expect(await podman('exec', 'server', 'id', '-u')).toBe('1000');
  expect(await podman('exec', 'server', 'ls', 'node_modules')).not.toMatch(/^vitest$/m);
  expect(await (await fetch(url, { headers: { accept: 'text/html' } })).text()).toContain('<script');

  const [result] = ofType(await turnUnder('native', url), 'agent.tool_result');
  expect(result.content).toEqual(text('42 /workspace'));
  const [refusal] = ofType(await turnUnder('claude-code', url), 'session.error');
  expect(refusal.error.message).toContain('It never runs unconfined');

  await podman('stop', '--time=30', 'server');
  expect(await podman('inspect', '--format={{.State.ExitCode}}', 'server')).toBe('0');
});

test('with the jail allowed, it runs a turn under Claude Code, at its locked version', async () => {
  // What deploy/compose.jail.yaml allows, in Podman's words.
  const url = await startServer(dirname(ENGINE), ['seccomp=unconfined', 'apparmor=unconfined', 'unmask=ALL']);
  const manifest = 'node_modules/@anthropic-ai/claude-agent-sdk/package.json';
  expect(await podman('exec', 'server', 'cat', manifest)).toBe(await run('cat', [manifest]));
  const events = await turnUnder('claude-code', url);
  expect(ofType(events, 'session.error')).toEqual([]);
  expect(ofType(events, 'agent.tool_result')[0].content).toEqual(text('42 /workspace'));
});
