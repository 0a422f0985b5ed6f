// Each of these would stop by itself, well short of harming the machine, if its limit did not hold.

import { describe, expect, test } from 'vitest';
import { bash, message, ofType } from '../support/conversation.js';
import { ownDeployment, useDeployment } from '../support/deployment.js';
import { INSIDE, soleSandbox } from '../support/sandboxes.js';

const sandboxes = { memory_mb: 400, disk_mb: 200, processes: 60 };

describe.each([false, true])('limits (ordinary user: %s)', (ordinaryUser) => {
  const cuttle = useDeployment({ ordinaryUser, config: { sandboxes } });

  test('processes are limited for each sandbox by itself, and a timeout clears them', async () => {
    const [greedy, other] = [await cuttle.workbench(), await cuttle.workbench()];
    await other.bash('for n in {1..30}; do sleep 600 & done');
    const { text } = await greedy.bash(`${INSIDE} for n in {1..200}; do sleep 600 & echo $n; done`, {
      timeout_ms: 4000,
    });
    expect(text).toContain('Resource temporarily unavailable');
    expect(Number(text.match(/^\d+$/gm).at(-1))).toSatisfy((started) => started > 30 && started < 60);
    expect((await greedy.bash('/bin/echo fine')).text).toBe('fine');
  });

  test('one file cannot pass the disk limit, and several end their sandbox, even in a locked folder', async () => {
    const { bash } = await cuttle.workbench();
    expect((await bash('truncate -s 201M sparse')).isError).toBe(true);
    const fill =
      'mkdir hidden; cd hidden; chmod 300 .; for n in {1..40}; do head -c 40M /dev/zero > $n; sleep 0.5; done';
    expect((await bash(`${INSIDE} { ${fill}; }`)).text).toContain('more than 200 MB of disk');
    expect((await bash('ls')).text).toBe('sparse');
  });

  test('endless output fills neither the result nor /tmp', async () => {
    const { bash } = await cuttle.workbench();
    const { text } = await bash('yes | head -c 200M');
    expect(text.length).toBeLessThan(30_300);
    expect(text).toContain(`The first ${64 * 2 ** 20} bytes are in /tmp/`);
  });

  test('if the machine runs out of memory, a sandbox goes first', async () => {
    expect((await (await cuttle.workbench()).bash('cat /proc/self/oom_score_adj')).text).toBe('1000');
  });
});

test('with no room for another sandbox a call waits, can be interrupted, and runs once a session goes idle', async () => {
  const cuttle = await ownDeployment({ config: { sandboxes: { max_live: 1 } } });
  const holder = await cuttle.converse([{ calls: [bash('touch started; sleep 600')] }]);
  await holder.send(message('Go.'));
  await (await soleSandbox(cuttle.server)).made('started');

  const [quitter, waiter] = [
    await cuttle.converse([{ calls: [bash('true')] }]),
    await cuttle.converse([{ calls: [bash('echo my turn')] }]),
  ];
  for (const { id } of [quitter, waiter]) {
    await cuttle.beta.sessions.events.send(id, { events: [message('Go.')] });
    await expect
      .poll(async () => (await cuttle.raw('GET', `/v1/sessions/${id}/diagnosis`)).body.waiting_on.reason)
      .toBe('room');
  }
  await quitter.send({ type: 'user.interrupt' });
  await quitter.until();
  expect(await cuttle.server.usedSandboxes()).toHaveLength(1);

  await holder.send({ type: 'user.interrupt' });
  expect(ofType(await waiter.until(), 'agent.tool_result')[0].content[0].text).toBe('my turn');
  expect(await cuttle.server.usedSandboxes()).toHaveLength(1);
});
