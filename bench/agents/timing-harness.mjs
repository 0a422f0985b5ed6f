// Times calls from a harness's side. It is both a module and, when run, a program.

import { createInterface } from 'node:readline';

const [WARM_UP, SAMPLES] = [200, 1000];

async function measure(call) {
  const medians = {};
  const calls = { getEvents: { from: -1 }, emitEvent: { event: { type: 'harness.state', data: {} } } };
  for (const [method, params] of Object.entries(calls)) {
    const times = [];
    for (let round = -WARM_UP; round < SAMPLES; round++) {
      const start = performance.now();
      await call(method, params);
      if (round >= 0) times.push(performance.now() - start);
    }
    medians[method] = times.sort((a, b) => a - b)[SAMPLES / 2];
  }
  await call('emitEvent', {
    event: { type: 'agent.message', content: [{ type: 'text', text: JSON.stringify(medians) }] },
  });
}

export default {
  name: 'module',
  run: ({ session }) => measure((method, params) => session[method](params.event ?? params)),
};

if (process.argv[1] === import.meta.filename) {
  const lines = createInterface(process.stdin)[Symbol.asyncIterator]();
  const read = async () => JSON.parse((await lines.next()).value);
  const send = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));
  const { id } = await read();
  await measure(async (method, params) => {
    send({ id: 1, method, params });
    const { error } = await read();
    if (error) throw new Error(error.message);
  });
  send({ id, result: null });
}
