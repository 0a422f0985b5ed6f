// Each of these would stop by itself, well short of harming the machine, if its limit did not hold.

import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { removeCgroups } from '../../src/confinement/cgroups.js';
import { ownCgroups } from '../../src/confinement/own-cgroups.js';
import { forkOf, obey, run } from '../forks/forking.js';
import { environmentOf } from '../packages/sessions.js';
import { ownDeployment, useDeployment } from '../support/deployment.js';
import { INSIDE } from '../support/sandboxes.js';
import { API_KEY, isRoot, NOBODY, ROOT } from '../support/server.js';
import { exportOf, imported } from '../transfer/archives.js';

const sandboxes = { memory_mb: 400, max_memory_mb: 600, max_cpus: 1, processes: 60 };
const own = ownCgroups();
/** On version 2 the tests share their cgroup with their servers, which can then make none beneath it. */
const canDelegate = isRoot && own.filter(({ version }) => version === 1).length === 3;

const allocate = (megabytes) => `dd if=/dev/zero of=/dev/null bs=${megabytes}M count=1 status=none`;
/** Returns once a job holds that much, or has been killed. */
const hold = (megabytes) =>
  `${INSIDE} { exec {held}< <(exec dd if=/dev/zero bs=${megabytes}M count=1 status=none); head -c 1 <&$held | wc -c; }`;
const benchIn = async (cuttle, config) =>
  cuttle.workbench({}, { environment_id: (await environmentOf(cuttle, config)).id });
const groupsOf = ({ dataDir }, id): string[] =>
  JSON.parse(fs.readFileSync(join(dataDir, 'sandboxes', id, 'limits.json'), 'utf8')).cgroups;

async function diagnosis({ server }) {
  const env = { PATH: '/nonexistent', CUTTLE_DATA_DIR: server.dataDir, CUTTLE_API_KEY: API_KEY };
  const doctor = promisify(execFile)(process.execPath, [join(ROOT, 'dist/cli.js'), 'doctor', '--json'], {
    env,
  });
  return JSON.parse((await doctor.catch((failed) => failed)).stdout).find(({ name }) => name === 'limits');
}

/** Groups beneath the tests' own that belong to an ordinary user, and the command that starts a server in them. */
function useDelegatedGroups() {
  const folders = own.map(({ folder }) => join(folder, `cuttle-test-${randomUUID()}`));
  beforeAll(() => {
    for (const folder of folders) {
      fs.mkdirSync(folder);
      fs.chownSync(folder, NOBODY, NOBODY);
    }
  });
  // This fails if a group has been left in one.
  afterAll(() => {
    for (const folder of folders) fs.rmdirSync(folder);
  });
  return [
    'sh',
    '-c',
    `${folders.map((folder) => `echo 0 > ${folder}/tasks`).join(' && ')} && exec "$@"`,
    'sh',
  ];
}

describe.runIf(canDelegate).each([false, true])('with cgroups (ordinary user: %s)', (ordinaryUser) => {
  const wrapper = ordinaryUser ? useDelegatedGroups() : [];
  const cuttle = useDeployment({ ordinaryUser, wrapper, config: { sandboxes } });

  test('only the process that takes too much memory is killed, and the model is told the limit', async () => {
    const { bash } = await cuttle.workbench();
    await bash(`kept=yes; ${hold(150)}`);
    expect(await bash(allocate(300))).toMatchObject({
      isError: true,
      text: expect.stringMatching(/killed because memory ran out.* 400 MB.*\n\[exit code 137\]$/),
    });
    expect((await bash('echo $kept; pgrep -c -x dd')).text).toBe('yes\n1');
  });

  test('a program may reserve more than it uses, and full folders in memory can be emptied', async () => {
    const { bash } = await cuttle.workbench();
    expect((await bash('node -p "new ArrayBuffer(2 ** 30).byteLength"')).text).toBe(String(2 ** 30));
    const fill = await bash('for folder in /tmp /dev/shm; do head -c 500M /dev/zero > $folder/big; done');
    expect(fill.text.match(/No space left/g)).toHaveLength(2);
    expect((await bash(`rm /tmp/big /dev/shm/big && ${allocate(300)}`)).isError).toBe(false);
  });

  test('after a fork bomb the next command works, in the same shell and beside other jobs', async () => {
    const { bash } = await cuttle.workbench();
    await bash('kept=yes; sleep 600 & job=$!');
    // It has at most 1,023 processes, and says when the first is refused.
    const bomb = 'bomb() { (($1)) && { bomb $(($1 - 1)) & bomb $(($1 - 1)) & }; exec sleep 60; }';
    const { text } = await bash(
      `${bomb}; mkfifo /tmp/said; ${INSIDE} { bomb 9 2> /tmp/said & exec 9< /tmp/said; read -u 9; }`,
    );
    expect(text).toContain('This sandbox may have up to 60');
    expect((await bash('/bin/echo $kept; ps -o comm= $job')).text).toMatch(/^yes\nsleep\n.*To make room/s);
  });

  test("commands hold none of their group's files", async () => {
    const { bash } = await cuttle.workbench();
    const { text } = await bash('ls -l /proc/$$/fd /proc/self/fd; env');
    expect(text).toContain('/dev/null');
    expect(text).not.toMatch(/cgroup/i);
  });

  test('an environment gets its own memory and CPU, and no spare that has others', async () => {
    for (const _ of [1, 2]) await (await cuttle.workbench()).bash('true');
    const before = await cuttle.server.usedSandboxes();
    await expect
      .poll(async () => (await cuttle.server.sandboxes().list()).length)
      .toBeGreaterThan(before.length);
    const { bash, conversation } = await benchIn(cuttle, { memory_mb: 600, cpus: 0.8 });
    expect((await bash(allocate(450))).isError).toBe(false);
    expect(JSON.stringify(conversation.requests().at(-1).system)).toMatch(
      /up to 600 MB of memory.*0\.8 cores/,
    );
    const id = (await cuttle.server.usedSandboxes()).find((each) => !before.includes(each));
    const cpu = groupsOf(cuttle.server, id).find((folder) => fs.existsSync(join(folder, 'cpu.cfs_quota_us')));
    expect(fs.readFileSync(join(cpu, 'cpu.cfs_quota_us'), 'utf8')).toBe('80000\n');
    expect(fs.readFileSync(join(cpu, 'tasks'), 'utf8')).toMatch(/^(\d+\n){1,2}$/);
  });
});

describe.runIf(canDelegate)('a root server', () => {
  test('keeps all its sandboxes within the total, and says so', async () => {
    const cuttle = await ownDeployment({
      config: { sandboxes: { ...sandboxes, total_memory_mb: 400, spares: 0 } },
    });
    const [first, second] = [await cuttle.workbench(), await cuttle.workbench()];
    await first.bash(`kept=yes; ${hold(250)}`);
    expect((await second.bash(allocate(200))).isError).toBe(false);
    expect((await first.bash('echo $kept')).text).toMatch(/^yes\n.*killed because memory ran out/);
    expect(await diagnosis(cuttle)).toMatchObject({
      status: 'ok',
      detail: expect.stringMatching(/enforces memory, processes and CPU.* 400 MB/),
    });
  });

  test('finds its groups after a restart, clears those left over, and removes the rest with their sandbox', async () => {
    const cuttle = await ownDeployment({ config: { sandboxes } });
    const { bash, conversation } = await benchIn(cuttle, { memory_mb: 256 });
    await bash('kept=yes');
    const groups = groupsOf(cuttle.server, (await cuttle.server.usedSandboxes())[0]);
    const leftOver = join(dirname(groups[0]), 'sbx_gone');
    await cuttle.server.stop('SIGKILL');
    fs.mkdirSync(leftOver);
    await cuttle.server.start();
    await conversation.open();
    expect(fs.existsSync(leftOver)).toBe(false);
    expect((await bash(`echo $kept; ${allocate(300)}`)).text).toMatch(/yes\n.*up to 256 MB/);
    await cuttle.beta.sessions.delete(conversation.id);
    await expect.poll(() => groups.map(dirname).filter(fs.existsSync)).toEqual([]);
  });

  test('replaces a sandbox whose empty group has been removed', async () => {
    const cuttle = await ownDeployment({ config: { sandboxes } });
    const { bash } = await cuttle.workbench();
    await bash('touch kept; exit');
    const groups = groupsOf(cuttle.server, (await cuttle.server.usedSandboxes())[0]);
    await removeCgroups(groups.filter((folder) => !folder.endsWith('.runner')));
    await bash('true');
    expect((await bash('ls')).text).toBe('kept');
  });
});

describe.runIf(isRoot)('with no cgroup', () => {
  const cuttle = useDeployment({
    ordinaryUser: true,
    config: { sandboxes: { ...sandboxes, total_memory_mb: 500, spares: 0 } },
  });

  test('the largest sandbox is ended when all together pass the total', async () => {
    const [large, small] = [await cuttle.workbench(), await cuttle.workbench()];
    await small.bash(`kept=yes; ${hold(200)}`);
    expect((await large.bash(`${hold(330)}; sleep 40`)).text).toContain('together used more than 500 MB');
    expect((await small.bash('echo $kept; kill $!')).text).toBe('yes');
  });

  test("one process cannot pass an environment's limit, and several end their sandbox", async () => {
    const { bash } = await benchIn(cuttle, { memory_mb: 256 });
    expect((await bash(`touch kept; ${allocate(300)}`)).text).toContain('memory exhausted');
    expect((await bash(`${hold(140)}; ${hold(140)}; sleep 40`)).text).toContain('more than 256 MB of memory');
    expect((await bash('ls')).text).toBe('kept');
  });

  test('the doctor says so, with the fix, and CPU cannot be asked for', async () => {
    expect(await diagnosis(cuttle)).toMatchObject({
      detail: expect.stringContaining('only watched'),
      fix: expect.stringContaining('Delegate=yes'),
    });
    await expect(environmentOf(cuttle, { cpus: 1 })).rejects.toThrow(
      'config.cpus: This server has no cgroup',
    );
  });

  test.each([
    [{ memory_mb: 601 }, 'config.memory_mb: Must be at most 600. The operator can allow more'],
    [{ memory_mb: 100 }, 'config.memory_mb: Must be at least 256'],
    [{ memory_mb: '2GB' }, 'config.memory_mb: Must be a whole number of megabytes'],
    [{ cpus: 0 }, 'config.cpus: Must be at least 0.1'],
  ])('%j is refused', (config, reason) => expect(environmentOf(cuttle, config)).rejects.toThrow(reason));

  test("forks and imports keep the session's memory, though its environment has lost it", async () => {
    const { id } = await environmentOf(cuttle, { memory_mb: 300 });
    const session = await cuttle.converse(obey, {}, { environment_id: id });
    await run(session, 'true');
    const updated = async (fields) =>
      (await cuttle.beta.environments.update(id, { config: { type: 'cloud', ...fields } })).config;
    expect(await updated({})).toHaveProperty('memory_mb', 300);
    expect(await updated({ memory_mb: null })).not.toHaveProperty('memory_mb');
    for (const copy of [await forkOf(session), await imported(cuttle, await exportOf(cuttle, session.id))])
      expect((await run(copy, 'ulimit -d')).text).toBe(String(300 * 1024));
  });
});
