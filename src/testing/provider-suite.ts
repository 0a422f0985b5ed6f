// What every sandbox provider must pass. It speaks to each sandbox's runner as a server would, and needs no server.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { configFrom } from '../config/config.js';
import { type Mount, pointsFor } from '../hands/mounts/mount.js';
import { SandboxMounts } from '../hands/mounts/sandbox-mounts.js';
import type { HandNetwork } from '../hands/network.js';
import type { Sandbox, SandboxProvider } from '../hands/sandbox/provider.js';
import type { RunnerClient } from '../hands/sandbox/runner-client.js';
import { runCommand } from '../hands/setup/commands.js';
import { connectRunner } from '../hands/setup/connect-runner.js';
import { MEMORY_DIR, SAVED_FOLDERS, SETTINGS_DIR, UPLOADS_DIR, WORKSPACE } from '../runner/protocol.js';
import type { Recipe } from '../session/held-hand.js';
import { DEFAULT_CLOUD_CONFIG } from '../wire/environments.js';

export interface ProviderSuiteOptions {
  /** Opens the provider as a server would at its start. Called again, it must find the same sandboxes. */
  open(): SandboxProvider | Promise<SandboxProvider>;
  /** Set this to false if its sandboxes have no `keeper`. */
  mounts?: boolean;
}

const COMMAND_MS = 30_000;
const WRITABLE = [...Object.values(SAVED_FOLDERS), `${SAVED_FOLDERS.session}/outputs`, '/tmp', SETTINGS_DIR];

const RECIPE: Recipe = {
  environmentId: 'env_suite',
  description: 'The suite for sandbox providers',
  config: DEFAULT_CLOUD_CONFIG,
  mcpHosts: [],
  vaultIds: [],
  resources: [],
};

const NO_NETWORK: HandNetwork = {
  files: {},
  env: {},
  accept: (connection) => connection.destroy(),
  placeholders: async () => ({}),
  warnings: async () => [],
};

interface Started {
  sandbox: Sandbox;
  runner: RunnerClient;
  /** Gives what the command printed. */
  bash(command: string): Promise<string>;
}

/** The sandboxes of one case, and whatever else it has to clear away. */
class ProviderRig {
  private readonly cleanUps: (() => unknown)[] = [];

  constructor(private readonly options: ProviderSuiteOptions) {}

  async open(): Promise<SandboxProvider> {
    const provider = await this.options.open();
    await provider.check();
    return provider;
  }

  async start(provider: SandboxProvider, mounts: Mount[] = []): Promise<Started> {
    const sandbox = await provider.provision(RECIPE, undefined, pointsFor(mounts));
    this.afterwards(() => provider.sandbox(sandbox.id).destroy());
    return this.connect(sandbox);
  }

  async connect(sandbox: Sandbox): Promise<Started> {
    const runner = await connectRunner(sandbox, RECIPE, NO_NETWORK, configFrom({}).sandboxes);
    assert.ok(runner, 'connect() gave no channel on which the runner answers.');
    this.afterwards(() => runner.close('the case is over'));
    const bash = async (command: string): Promise<string> =>
      (await runCommand(runner, command, { timeoutMs: COMMAND_MS })).text;
    return { sandbox, runner, bash };
  }

  afterwards(cleanUp: () => unknown): void {
    this.cleanUps.unshift(cleanUp);
  }

  async end(): Promise<void> {
    for (const cleanUp of this.cleanUps) await cleanUp();
  }
}

type Case = (rig: ProviderRig) => Promise<void>;

const CASES: Record<string, Case> = {
  async 'has the programs and the folders that the runner needs'(rig) {
    const provider = await rig.open();
    assert.equal(provider.refusalOf(DEFAULT_CLOUD_CONFIG), undefined);
    const { bash } = await rig.start(provider);
    assert.equal(await bash('echo $PWD $HOME'), `${WORKSPACE} ${SAVED_FOLDERS.home}`);
    const lacking = `for program in node git mkfifo; do command -v $program > /dev/null || echo "no $program"; done
      for folder in ${WRITABLE.join(' ')}; do [ -w $folder ] || echo "cannot write $folder"; done; echo checked`;
    assert.equal(await bash(lacking), 'checked');
  },

  async 'outlives its server, until it is destroyed'(rig) {
    const before = await rig.start(await rig.open());
    await before.bash('sleep 600 > /dev/null 2>&1 & echo $! > /tmp/job');
    before.runner.close('its server stopped');
    await before.runner.closed;

    const provider = await rig.open();
    const { id } = before.sandbox;
    assert.ok(
      (await provider.list()).includes(id),
      'list() leaves out a sandbox that an earlier server made.',
    );
    const { sandbox, runner, bash } = await rig.connect(provider.sandbox(id));
    assert.equal(await bash('kill -0 $(cat /tmp/job) && echo running'), 'running');

    await sandbox.destroy();
    const closed = await Promise.race([runner.closed, sleep(COMMAND_MS, undefined, { ref: false })]);
    assert.ok(closed, 'The channel to the runner stays open after destroy().');
    assert.ok(!(await provider.list()).includes(id), 'list() has a sandbox that was destroyed.');
    assert.equal(await provider.sandbox(id).connect(), undefined);
    await provider.sandbox(id).destroy();
  },

  async "sees none of the server's files, variables or processes"(rig) {
    const canary = `canary_${randomUUID().replaceAll('-', '')}`;
    const folder = await mkdtemp(join(tmpdir(), 'cuttle-suite-'));
    rig.afterwards(() => rm(folder, { recursive: true }));
    await writeFile(join(folder, 'file'), canary);
    process.env[canary] = 'set';
    rig.afterwards(() => delete process.env[canary]);
    const outside = spawn(process.execPath, ['--eval', 'process.stdin.resume()', canary], { env: {} });
    rig.afterwards(() => outside.kill());

    const { bash } = await rig.start(await rig.open());
    // A pattern, so that the search does not find its own command line.
    const search = `grep -las '[c]${canary.slice(1)}' ${folder}/file /proc/[0-9]*/{environ,cmdline}; echo searched`;
    assert.equal(await bash(search), 'searched');
  },

  async "cannot reach the server's network, but has a loopback of its own"(rig) {
    const listener = createServer((socket) => socket.end('reached')).listen(0, '127.0.0.1');
    rig.afterwards(() => listener.close());
    await once(listener, 'listening');
    const address = listener.address();
    assert.ok(address && typeof address === 'object');

    const { bash } = await rig.start(await rig.open());
    assert.match(await bash(`cat < /dev/tcp/127.0.0.1/${address.port}`), /Connection refused/);
    const serve = `net.createServer((socket) => socket.end('own')).listen(${address.port}, '127.0.0.1', () =>
      net.connect(${address.port}, '127.0.0.1').on('data', (data) => { console.log('' + data); process.exit(); }))`;
    assert.equal(await bash(`node --eval "${serve}"`), 'own');
  },

  async 'sees nothing of another sandbox'(rig) {
    const provider = await rig.open();
    const [one, other] = [await rig.start(provider), await rig.start(provider)];
    const name = randomUUID();
    const files = WRITABLE.map((folder) => `${folder}/${name}`).join(' ');
    const leave = `touch ${files} && { (exec -a ${name} bash -c 'sleep 600; :') > /dev/null 2>&1 & echo left; }`;
    assert.equal(await one.bash(`touch /dev/shm/${name} 2> /dev/null; ${leave}`), 'left');
    const search = `ls ${files} /dev/shm/${name} 2> /dev/null
      grep -las '[${name[0]}]${name.slice(1)}' /proc/[0-9]*/cmdline; echo searched`;
    assert.equal(await other.bash(search), 'searched');
  },
};

const MOUNT_CASES: Record<string, Case> = {
  async 'can read what its keeper writes, and cannot change it'(rig) {
    const [file, store] = [`${UPLOADS_DIR}/folder/file`, `${MEMORY_DIR}/notes`];
    async function* read(): AsyncGenerator<Buffer> {
      yield Buffer.from('mounted');
    }
    const mounts: Mount[] = [
      { path: file, form: 'file', contentId: 'one', read },
      { path: store, form: 'writable' },
    ];
    const { sandbox, bash } = await rig.start(await rig.open(), mounts);
    await new SandboxMounts(sandbox, true).update(mounts, AbortSignal.timeout(COMMAND_MS), pointsFor(mounts));
    const changes = `for change in "echo changed >> ${file}" "chmod 666 ${file}" "touch ${UPLOADS_DIR}/new"; do
      eval "$change" && echo "could $change"; done 2> /dev/null; cat ${file}`;
    assert.equal(await bash(changes), 'mounted');
    assert.equal(await bash(`echo own > ${store}/note && cat ${store}/note`), 'own');
  },
};

/** Cases for any test runner. Each rejects if the provider fails it, and destroys the sandboxes that it made. Allow each a minute. */
export function sandboxProviderSuite(
  options: ProviderSuiteOptions,
): { name: string; run(): Promise<void> }[] {
  const cases = options.mounts === false ? CASES : { ...CASES, ...MOUNT_CASES };
  return Object.entries(cases).map(([name, check]) => ({
    name: `a sandbox ${name}`,
    run() {
      const rig = new ProviderRig(options);
      return check(rig).finally(() => rig.end());
    },
  }));
}
