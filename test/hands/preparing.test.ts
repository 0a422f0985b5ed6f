import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { describeInstall, describeSetup, Preparation } from '../../src/hands/setup/preparation.js';
import { Command, newFolder } from '../cli/command.js';
import { registry } from '../packages/registry.js';
import { environmentOf, sessionIn } from '../packages/sessions.js';
import { bash, gate, ofType } from '../support/conversation.js';
import { ownDeployment, useDeployment } from '../support/deployment.js';
import { heldHost } from '../support/held-host.js';
import { skipPostgres } from '../support/postgres.js';
import { REACHING } from '../support/upstream.js';
import { cable, site } from '../worker/site.js';

function observer(cuttle, { conversation: { id } }) {
  const diagnosis = () => cuttle.client.get(`/v1/sessions/${id}/diagnosis`);
  const preparing = async () => (await diagnosis()).preparing;
  return {
    diagnosis,
    preparing,
    sees: (step: string, description: string) =>
      expect.poll(preparing).toEqual([{ hand: 'main', step, description, since: expect.any(String) }]),
    log: async () => (await cuttle.client.get(`/v1/sessions/${id}/log?limit=1000`)).data,
  };
}

describe.for([
  { where: 'on one server', nodes: undefined },
  ...(skipPostgres ? [] : [{ where: 'on a cluster', nodes: ['api', 'harness', 'hands'] }]),
])('$where', ({ nodes }) => {
  const cuttle = useDeployment({ nodes, env: REACHING });

  test('a clone and a setup command are seen while they last, with no secret, and not by the SDK', async () => {
    const [git, service] = [await heldHost(), await heldHost()];
    const environment = await environmentOf(cuttle, { setup: ['true', service.command] });
    const session = await sessionIn(cuttle, environment, { resources: [git.repository] });
    const { sees, diagnosis, preparing, log } = observer(cuttle, session);
    await session.start('echo ready');
    await sees('clone', `Cloning ${git.repository.url}`);
    const cloning = await diagnosis();
    git.release();
    await sees('setup', 'Running setup command 2 of 2: curl …');
    const settingUp = await diagnosis();
    expect(settingUp).toMatchObject({ since: cloning.since, waiting_on: { reason: 'sandbox' } });
    expect(settingUp.preparing[0].since > cloning.preparing[0].since).toBe(true);
    service.release();

    expect((await session.finish()).text).toBe('ready');
    expect(await preparing()).toEqual([]);
    const records = JSON.stringify(ofType(await log(), 'call.preparing'));
    expect(records).toContain('Cloning');
    expect(records).not.toContain('the-secret');
    expect(JSON.stringify(await session.conversation.history())).not.toMatch(/Cloning|preparing/);
    expect(session.toldModel()).not.toContain('Running setup');
  });

  test("a wait for a worker's place is seen, but not while that worker is away", async () => {
    const [office, link] = [await site(cuttle), await cable(cuttle.url)];
    const config = join(newFolder(), 'cuttle.yaml');
    writeFileSync(config, 'sandboxes: {max_live: 1}');
    const worker = await office.worker({ url: link.url, env: { CUTTLE_CONFIG: config } });
    const [first, second] = [await office.session(), await office.session()];
    await first.begin(bash('until [ -e go ]; do sleep 0.02; done'));
    await expect.poll(observer(cuttle, first).diagnosis).toMatchObject({ waiting_on: { reason: 'call' } });
    const held = worker.path('go');

    const { sees, diagnosis } = observer(cuttle, second);
    await second.begin(bash('echo ready'));
    await sees('room', 'Waiting for a free place for a sandbox');
    expect((await diagnosis()).waiting_on.reason).toBe('room');
    link.cut();
    await expect.poll(diagnosis).toMatchObject({ preparing: [], waiting_on: { reason: 'worker' } });
    writeFileSync(held, '');
    link.mend();
    expect((await second.finish()).text).toBe('ready');
  });
});

test('every session that waits for one install sees it, until it is interrupted or the install ends', async () => {
  const [npm, download] = [await registry(), gate()];
  npm.held = download.opened;
  const cuttle = await ownDeployment({ env: npm.env });
  const environment = await environmentOf(cuttle, { packages: { npm: ['greeting@1.0.0'] } });
  const [first, second] = [await sessionIn(cuttle, environment), await sessionIn(cuttle, environment)];
  for (const session of [first, second]) {
    await session.start('greeting');
    await observer(cuttle, session).sees('packages', 'Installing greeting@1.0.0 (npm)');
  }
  await first.interrupt();
  expect(await observer(cuttle, first).preparing()).toEqual([]);
  download.open();
  expect((await second.finish()).text).toBe('1.0.0');
});

describe('with one server', () => {
  const cuttle = useDeployment({ env: REACHING });
  const command = (args: string[], inTerminal = false) =>
    new Command(args, { inTerminal, env: { CUTTLE_URL: cuttle.url, CUTTLE_API_KEY: cuttle.key } });

  test('a call that joins a wait is told its step at once, and one that comes afterwards is told nothing', async () => {
    const preparation = new Preparation();
    const [announced, done, late] = [gate(), gate(), []];
    const first = preparation.watch(announced.open, () =>
      preparation.run(async (begin) => {
        begin('restore', 'Restoring files');
        await done.opened;
      }),
    );
    await announced.opened;
    const second = preparation.watch(
      (step) => late.push(step),
      () => first,
    );
    done.open();
    await second;
    await preparation.watch(
      (step) => late.push(step),
      async () => {},
    );
    expect(late).toEqual([{ step: 'restore', description: 'Restoring files', ms: expect.any(Number) }]);
  });

  test('a quick start logs nothing, and nor does a slow command', async () => {
    const session = await sessionIn(cuttle, await environmentOf(cuttle, {}));
    await session.run('sleep 1.2');
    const log = await observer(cuttle, session).log();
    expect(ofType(log, 'call.started')).toHaveLength(1);
    expect(ofType(log, 'call.preparing')).toEqual([]);
  });

  test('`run` shows each step, and so do `chat`, `tail`, `show` and `why` when they come midway', async () => {
    const [git, service] = [await heldHost(), await heldHost()];
    const agent = await cuttle.agent([{ calls: [bash('echo ready')] }]);
    const environment = await environmentOf(cuttle, { setup: [service.command] });
    const repository = `${git.repository.url}\u202eflip`;
    const run = command(['run', 'Go.', '-a', agent.id, '-e', environment.id, '--repo', repository]);
    const cloning = `Cloning ${git.repository.url}<U+202E>flip`;
    await expect.poll(() => run.stderr).toContain(`· ${cloning}`);

    const [id] = /sesn_\w+/.exec(run.stderr);
    const watchers = [command(['chat', id], true), command(['sessions', 'tail', id], true)];
    for (const watcher of watchers) await watcher.shows(cloning);
    git.release();
    const settingUp = 'Running setup command 1 of 1: curl …';
    for (const watcher of watchers) await expect.poll(() => watcher.stdout).toMatch(/1 of 1: curl … \d+s/);
    for (const name of ['show', 'why']) {
      const report = command(['sessions', name, id]);
      await report.exited;
      expect(report.stdout).toMatch(new RegExp(`${settingUp} \\([\\d.]+s so far\\)`));
    }
    service.release();
    await Promise.all([run.exited, watchers[1].exited]);
    expect(run.stderr).toContain(`· ${settingUp}\n`);
    expect(run.stdout).toBe('Done.\n');
    for (const printed of [run.stderr, ...watchers.map(({ stdout }) => stdout)]) {
      expect(printed).not.toContain('\u202e');
      expect(printed).not.toContain('the-secret');
    }
  });
});

test("a step names no part of a URL among the packages, and only a command's program", () => {
  const names = [
    'pandas==2.2',
    'a @ https://me:secret@example.com/a.whl',
    'git+https://example.com/secret/b',
  ];
  expect(describeInstall([{ manager: 'pip', names }])).toBe(
    'Installing pandas==2.2, a @ https://…, git+https://… (pip)',
  );
  const commands = ['make', ' ./seed.sh secret', 'TOKEN=secret make', 'mysql\t-psecret'];
  expect(commands.map((each, index) => describeSetup(each, index, 4))).toEqual([
    'Running setup command 1 of 4: make',
    'Running setup command 2 of 4: ./seed.sh …',
    'Running setup command 3 of 4',
    'Running setup command 4 of 4: mysql …',
  ]);
});
