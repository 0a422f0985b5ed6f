import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { clientFor } from '../support/client.js';
import { ALL_ROLES } from '../support/cluster.js';
import { bash, message, ofType } from '../support/conversation.js';
import { skipPostgres } from '../support/postgres.js';
import { noSandboxes, soleSandbox } from '../support/sandboxes.js';
import { upstream } from '../support/upstream.js';
import { clusterOf, heldCommand, historyWhenIdle, resultsIn } from './nodes.js';

describe.skipIf(skipPostgres)('a cluster', () => {
  test.each(['SIGKILL', 'SIGSTOP', 'SIGTERM'])(
    'keeps the shell and the running command when its harness gets %s',
    async (signal) => {
      const cuttle = await clusterOf(['api,hands', 'harness']);
      const held = await heldCommand();
      const conversation = await cuttle.converse([
        { calls: [bash(`STATE=kept; ${held.command}`)] },
        { calls: [bash('echo $STATE')] },
      ]);
      await conversation.send(message('Go.'));
      await held.started();
      const [old] = cuttle.cluster.withRole('harness');
      await cuttle.cluster.add('harness');
      old.process.kill(signal);
      await (signal === 'SIGSTOP' || old.exited);
      held.release();

      expect(resultsIn(await conversation.until())).toEqual(['released', 'kept']);
      expect(held.starts()).toBe(1);
      const before = await conversation.history();
      if (signal === 'SIGSTOP') {
        old.process.kill('SIGCONT');
        await expect.poll(() => old.stderr).toContain('has its lease again');
      }
      expect(await conversation.history()).toEqual(before);
    },
  );

  test('brings a sandbox back on another node when its own is frozen, and the old one can do nothing more', async () => {
    const cuttle = await clusterOf(['api,harness', 'hands']);
    const outside = await upstream(() => 'heard');
    const { bash } = await cuttle.workbench();
    const later = `until [ -e frozen ]; do sleep 0.05; done; touch trying; while :; do curl -s ${outside.url}; done`;
    await bash(`curl -s ${outside.url}; echo saved > file; (${later}) > /dev/null &`);
    const [old] = cuttle.cluster.withRole('hands');
    await cuttle.cluster.add('hands');
    const sandbox = await soleSandbox(old);
    old.process.kill('SIGSTOP');
    writeFileSync(join(old.dataDir, 'sandboxes', (await old.usedSandboxes())[0], 'workspace/frozen'), '');
    await sandbox.made('trying');

    const { content } = await bash('cat file');
    expect(content).toMatchObject([{ text: 'saved' }, { text: expect.stringContaining('was replaced') }]);
    old.process.kill('SIGCONT');
    await noSandboxes(old);
    expect(outside.received).toHaveLength(1);
  });

  test('tells the model that a call is unknown when its hands node dies, and does not run it again', async () => {
    const cuttle = await clusterOf(['api,harness', 'hands']);
    const held = await heldCommand();
    const conversation = await cuttle.converse([
      { calls: [bash('echo saved > file'), bash(held.command)] },
      { calls: [bash('cat file')] },
    ]);
    await conversation.send(message('Go.'));
    await held.started();
    const [old] = cuttle.cluster.withRole('hands');
    await cuttle.cluster.add('hands');
    await old.stop('SIGKILL');
    expect(resultsIn(await conversation.until()).slice(1)).toEqual([
      expect.stringContaining('unknown'),
      expect.stringMatching(/^saved\n/),
    ]);
    expect(held.starts()).toBe(1);
  });

  test('keeps a running command through an outage of the database that outlasts every lease', async () => {
    const cuttle = await clusterOf(['api,harness', 'hands']);
    const conversation = await cuttle.converse([
      { calls: [bash('STATE=kept; echo x >> runs; sleep 6; cat runs')] },
      { calls: [bash('echo $STATE')] },
    ]);
    await conversation.send(message('Go.'));
    await expect
      .poll(() => cuttle.cluster.query("select 1 from events where type = 'call.started'"))
      .toHaveLength(1);
    const lapsed = () => cuttle.cluster.nodes.every(({ stderr }) => stderr.includes('has lost its lease'));
    await cuttle.cluster.postgres.restart(() => expect.poll(lapsed).toBe(true));
    expect(resultsIn(await conversation.until())).toEqual(['x', 'kept']);
  });

  test('goes on after a failover that leaves all its connections to the database dead, with no word of it', async () => {
    const cuttle = await clusterOf(['api,hands']);
    const { hostname, port } = new URL(cuttle.cluster.postgres.url);
    const connections = [];
    const relay = createServer((near) => {
      const far = connect(Number(port), hostname);
      for (const socket of [near, far]) socket.on('error', () => {});
      connections.push({ near, far });
      near.pipe(far).pipe(near);
    }).listen(0, hostname);
    onTestFinished(() => void relay.close());
    await once(relay, 'listening');
    const url = cuttle.cluster.postgres.url.replace(port, relay.address().port);
    const harness = await cuttle.cluster.add('harness', { env: { CUTTLE_DATABASE_URL: url } });
    const conversation = await cuttle.converse();
    await conversation.turn('Before.');

    for (const { near, far } of connections) {
      near.unpipe(far).resume();
      far.unpipe(near).destroy();
    }
    expect(ofType(await conversation.turn('After.'), 'agent.message')).toHaveLength(1);
    expect(harness.stderr).toContain('has its lease again');
  });

  test('fails no turn in a rolling restart', async () => {
    const cuttle = await clusterOf([ALL_ROLES, ALL_ROLES, ALL_ROLES]);
    let isOver = false;
    const script = ({ messages }) =>
      isOver
        ? { text: 'Done.' }
        : { calls: [bash(`sleep 0.2; echo ${messages.length} >> steps; wc -l < steps`)] };
    const conversations = await Promise.all([1, 2, 3].map(() => cuttle.converse(script)));
    for (const conversation of conversations) await conversation.send(message('Go.'));
    for (const conversation of conversations) await conversation.until('agent.tool_result');
    for (const node of [...cuttle.cluster.nodes]) {
      expect(await node.stop('SIGTERM')).toBe(0);
      await node.start();
    }
    isOver = true;

    for (const conversation of conversations) {
      const history = await historyWhenIdle(conversation);
      const counts = resultsIn(history).map((text) => Number.parseInt(text, 10));
      expect(counts).toEqual(counts.map((_, index) => index + 1));
      expect(ofType(history, 'session.error')).toEqual([]);
      expect(ofType(history, 'session.status_idle')).toMatchObject([{ stop_reason: { type: 'end_turn' } }]);
    }
  });

  test('has nodes on one machine share a data folder, and one admin key that nobody set', async () => {
    const cuttle = await clusterOf([ALL_ROLES], {}, { CUTTLE_API_KEY: undefined });
    const [first] = cuttle.cluster.nodes;
    const second = await cuttle.cluster.add(ALL_ROLES, { env: { CUTTLE_DATA_DIR: first.dataDir } });
    const key = readFileSync(join(first.dataDir, 'cluster-api-key'), 'utf8').trim();
    for (const { url } of [first, second])
      expect((await clientFor(url, key).beta.agents.list()).data).toEqual([]);
    expect(await cuttle.cluster.query('select id from nodes')).toHaveLength(2);
  });
});
