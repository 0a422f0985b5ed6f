import { describe, expect, test } from 'vitest';
import { MODEL } from '../support/client.js';
import { all, bash, forever, gate } from '../support/conversation.js';
import { ownDeployment } from '../support/deployment.js';
import { dreamScripts, ending, inputsFor } from '../support/dreams.js';
import { newStore } from '../support/memory.js';
import { skipPostgres } from '../support/postgres.js';

const MEMORIES = 300;

/** A store that takes several steps to copy, and a dream over it whose model waits for `mayEnd` after one call. */
async function longDream(cuttle) {
  const store = await newStore(cuttle);
  const bench = await cuttle.workbench({}, { resources: [store.resource()] });
  await bench.bash(`cd /mnt/memory/notes && for n in $(seq ${MEMORIES}); do echo $n > $n; done`);
  const [worked, mayEnd] = [gate(), gate()];
  const instructions = dreamScripts(cuttle)(
    { calls: [bash('cd /mnt/memory/notes* && echo once >> 1')] },
    () => {
      worked.open();
      return mayEnd.opened.then(() => ({ text: 'Done.' }));
    },
  );
  const request = { inputs: inputsFor(store, [bench.conversation]), model: MODEL, instructions };
  return { request, worked, mayEnd };
}

async function expectDoneOnce({ beta }, created) {
  const dream = await ending({ beta }, created);
  expect(dream).toMatchObject({ status: 'completed' });
  const [{ memory_store_id }] = dream.outputs;
  expect(await all(beta.memoryStores.list())).toHaveLength(2);
  expect(await all(beta.sessions.list({ include_archived: true }))).toHaveLength(2);
  const [last, ...copied] = await all(beta.memoryStores.memoryVersions.list(memory_store_id, { limit: 100 }));
  expect(copied).toHaveLength(MEMORIES);
  expect((await beta.memoryStores.memoryVersions.retrieve(last.id, { memory_store_id })).content).toBe(
    '1\nonce\n',
  );
}

test('a dream goes on after kills at each of its stages, with one copy and one session', async () => {
  const cuttle = await ownDeployment();
  const { request, worked, mayEnd } = await longDream(cuttle);
  const crash = () => cuttle.server.stop('SIGKILL').then(() => cuttle.server.start());
  const dream = await cuttle.beta.dreams.create(request);
  await crash();
  await cuttle.beta.dreams.retrieve(dream.id);
  await crash();
  await worked.opened;
  await crash();
  mayEnd.open();
  await expectDoneOnce(cuttle, dream);

  // The cancel is answered before the session has stopped, or the copy is whole.
  const inputs = (await cuttle.beta.dreams.retrieve(dream.id)).inputs;
  const second = await cuttle.beta.dreams.create({
    inputs,
    model: MODEL,
    instructions: dreamScripts(cuttle)(forever),
  });
  const { outputs } = await cuttle.beta.dreams.cancel(second.id);
  await crash();
  await expect.poll(() => all(cuttle.beta.memoryStores.list())).toHaveLength(2 + outputs.length);
  await expect.poll(() => all(cuttle.beta.sessions.list())).toHaveLength(1);
});

test("a dream keeps to the operator's limits on time and size", async () => {
  const cuttle = await ownDeployment({ config: { dreams: { timeout_seconds: 2, max_store_mb: 0.001 } } });
  const session = await cuttle.converse();
  const instructions = dreamScripts(cuttle)(forever);
  const dreamOver = async (text) => {
    const inputs = inputsFor(await newStore(cuttle, { '/a': text }), [session]);
    return ending(cuttle, await cuttle.beta.dreams.create({ inputs, model: MODEL, instructions }));
  };
  expect(await Promise.all([dreamOver('x'), dreamOver('x'.repeat(2000))])).toMatchObject([
    { status: 'failed', error: { type: 'timeout' } },
    { status: 'failed', error: { type: 'input_memory_store_too_large' }, outputs: [], session_id: null },
  ]);
  expect(await all(cuttle.beta.sessions.list())).toHaveLength(1);
});

describe.skipIf(skipPostgres)('in a cluster', () => {
  test('the other nodes take over a dream whose node is killed, and do each step once', async () => {
    const cuttle = await ownDeployment({ nodes: ['api', 'api,harness,hands', 'api'] });
    const { request, mayEnd } = await longDream(cuttle);
    const [first] = cuttle.cluster.nodes;
    const response = await fetch(`${first.url}/v1/dreams`, {
      method: 'POST',
      headers: { 'x-api-key': cuttle.key },
      body: JSON.stringify(request),
    });
    const dream = await response.json();
    await first.stop('SIGKILL');
    mayEnd.open();
    await expectDoneOnce(cuttle, dream);
  });
});
