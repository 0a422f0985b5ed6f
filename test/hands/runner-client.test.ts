import { once } from 'node:events';
import { createServer } from 'node:http2';
import { connect } from 'node:net';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, onTestFinished, test } from 'vitest';
import { RunnerClient } from '../../src/hands/sandbox/runner-client.js';

setFlagsFromString('--expose-gc');
const collect = runInNewContext('gc');

test('a call that is given up keeps nothing of its run in memory', async () => {
  const silent = createServer().listen(0, '127.0.0.1');
  await once(silent, 'listening');
  silent.on('stream', (stream) => stream.on('error', () => {}));
  const client = new RunnerClient(connect(silent.address().port, '127.0.0.1'), 60_000);
  onTestFinished(() => {
    client.close('the test is over');
    silent.close();
  });
  const interrupted = async () => {
    const [run, reason] = [new AbortController(), new Error('Interrupted.')];
    const calling = client.call('execute', {}, { signal: run.signal, workMs: 600_000 });
    await once(silent, 'stream');
    run.abort(reason);
    expect(await calling.catch(() => 'given up')).toBe('given up');
    return [new WeakRef(run.signal), new WeakRef(reason)];
  };
  const kept = await interrupted();
  await expect.poll(() => collect() ?? kept.filter((each) => each.deref()).length).toBe(0);
});
