import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { bash, ofType } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { finished, runEval, startEval, variantOf } from '../support/evals.js';
import { PI_ENV, skipPi } from '../support/pi.js';
import { onHost } from '../support/sandboxes.js';

const cuttle = useDeployment({ nodes: null, env: PI_ENV });

test.skipIf(skipPi)('another harness and model go on from an event of a native session', async () => {
  const past = await cuttle.converse([
    { thinking: 'First.', calls: [bash('echo 1 | tee -a log')] },
    { calls: [bash('echo 2 >> log')] },
    { text: 'Done.' },
  ]);
  const [result] = ofType(await past.turn('Go.'), 'agent.tool_result');
  const { runs } = await runEval(cuttle, {
    cases: [{ name: 'c', from: { session: past.id, event: result.id }, check: 'cat log' }],
    variants: [{ name: 'pi', harness: 'pi', model: 'claude-haiku-4-5' }],
  });
  expect(runs).toMatchObject([{ status: 'passed', output: '1\n2\n', steps: 2, stopped_by: null }]);
  const [native, , , next] = past.requests();
  expect(next.model).toContain('haiku');
  expect(next.tools).not.toEqual(native.tools);
  expect(next.messages).toHaveLength(3);
});

test('a check that keeps losing its sandbox is tried again, and is then unjudged', async () => {
  const cases = [{ name: 'c', prompt: 'Go.', check: 'touch checking; sleep 100' }];
  const created = await startEval(cuttle, { cases, variants: [await variantOf(cuttle, 'v', [])] });
  const killed = new Set();
  const killChecksUntilEnded = async () => {
    for (const id of await cuttle.server.usedSandboxes()) {
      const { pid, workspace } = await onHost(cuttle.server, id);
      if (killed.has(id) || !existsSync(join(workspace, 'checking'))) continue;
      killed.add(id);
      process.kill(pid(), 'SIGKILL');
    }
    expect((await cuttle.client.get(`/v1/evals/${created.id}`)).status).toBe('completed');
  };
  await vi.waitFor(killChecksUntilEnded, { timeout: 90_000, interval: 200 });
  expect((await finished(cuttle, created)).runs).toMatchObject([{ status: 'unjudged' }]);
  expect(killed.size).toBeGreaterThan(1);
}, 120_000);
