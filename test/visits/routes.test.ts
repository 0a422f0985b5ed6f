// Visits on their longer ways: through a worker, and between nodes.

import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { bash } from '../support/conversation.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';
import { skipPostgres } from '../support/postgres.js';
import { site } from '../worker/site.js';
import { dial, run, TERMINAL, visit } from './visitor.js';

/** A reader that has stopped holds back its own command, and no other. */
async function expectFaithfulStreams(cuttle, id: string) {
  const flood = await visit(cuttle, id, {
    type: 'run',
    command: ['bash', '-c', 'echo up; head -c 300M /dev/zero; touch /tmp/flooded'],
  });
  await new Promise((resolve) =>
    flood.socket.on('message', (_, isBinary) => isBinary && resolve(flood.socket.pause())),
  );

  const copy = await visit(cuttle, id, { type: 'run', command: ['cat'] });
  const input = randomBytes(3_000_000);
  for (let at = 0; at < input.length; at += 100_000) copy.type(input.subarray(at, at + 100_000));
  copy.tell({ type: 'end_input' });
  expect(await copy.ended).toMatchObject({ exit_code: 0 });
  expect(copy.bytes().equals(input)).toBe(true);

  const shell = await visit(cuttle, id, TERMINAL);
  shell.type('echo "sent $(grep wchar /proc/$(pgrep -x head)/io)."; exit 4\r');
  const { stdout, exit_code } = await shell.ended;
  expect(exit_code).toBe(4);
  expect(Number(/wchar: (\d+)/.exec(stdout)[1])).toBeLessThan(30_000_000);
  flood.socket.terminate();
  const after = await run(cuttle, id, 'while pgrep -x head > /dev/null; do sleep 0.02; done; ls /tmp');
  expect(after.stdout).not.toContain('flooded');
}

describe('through a worker', () => {
  const cuttle = useDeployment();

  test('a visit starts the sandbox that the first call finds, and ends with the link', async () => {
    const here = await site(cuttle);
    const worker = await here.worker();
    const session = await here.session();
    const { id } = session.conversation;
    expect(await run(cuttle, id, 'echo by hand > note')).toMatchObject({ exit_code: 0 });
    expect((await session.run(bash('cat note'))).text).toBe('by hand');
    await expectFaithfulStreams(cuttle, id);

    const shell = await visit(cuttle, id, TERMINAL);
    await shell.shows('$ ');
    await worker.destroy();
    expect((await shell.ended).message).toContain('the way to it was lost');
    expect((await run(cuttle, id, 'true')).message).toContain('No `cuttle worker`');
  });

  test('a hand that is left to an SDK worker is refused', async () => {
    const session = await (await site(cuttle)).session();
    await session.begin(bash('true'));
    await expectRefusal(dial(cuttle, session.conversation.id), 400, 'SDK worker');
  });
});

describe.skipIf(skipPostgres)('across a cluster', () => {
  const cuttle = useDeployment({ nodes: ['api,harness', 'api,hands'] });

  test("either api node reaches a sandbox, its own or another's, and a worker", async () => {
    const { bash, conversation } = await cuttle.workbench();
    const here = await site(cuttle);
    await here.worker();
    const { id } = (await here.session()).conversation;
    for (const { url } of cuttle.cluster.withRole('api')) {
      const node = { url, key: cuttle.key };
      await run(node, conversation.id, 'echo -n x >> note');
      await expectFaithfulStreams(node, conversation.id);
      await run(node, id, 'echo -n y >> note');
    }
    expect((await bash('cat note')).text).toBe('xx');
    expect((await run(cuttle, id, 'cat note')).stdout).toBe('yy');
  });
});
