import { once } from 'node:events';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished } from 'vitest';
import { WebSocket } from 'ws';

export const TERMINAL = { type: 'run', terminal: { columns: 80, rows: 24 } };

/** Opens the WebSocket of a visit. It rejects with the status and the message of a refusal. */
export async function dial(
  cuttle,
  id: string,
  { hand = '', key = cuttle.key, headers, protocols = [] } = {},
) {
  const socket = new WebSocket(`${cuttle.url}/v1/sessions/${id}/visit?hand=${hand}`, protocols, {
    headers: headers ?? { authorization: `Bearer ${key}` },
  });
  onTestFinished(() => socket.terminate());
  await new Promise((resolve, reject) => {
    socket.on('open', resolve).on('error', reject);
    socket.on('unexpected-response', async (_, response) =>
      reject({ status: response.statusCode, error: await json(response) }),
    );
  });
  return socket;
}

/** A client's side of one visit. */
export async function visit(cuttle, id: string, start, options = {}) {
  const socket = await dial(cuttle, id, options);
  const [outputs, news] = [[[], [], []], []];
  socket.on('message', (data: Buffer, isBinary) =>
    isBinary ? outputs[data[0]].push(data.subarray(1)) : news.push(JSON.parse(data.toString())),
  );
  socket.send(JSON.stringify(start));
  const bytes = (stream = 1) => Buffer.concat(outputs[stream]);
  let seen = 0;
  return {
    socket,
    bytes,
    ended: once(socket, 'close').then(() => ({
      ...news.at(-1),
      stdout: `${bytes()}`,
      stderr: `${bytes(2)}`,
    })),
    type: (keys) => socket.send(Buffer.from(keys)),
    tell: (control) => socket.send(JSON.stringify(control)),
    /** Waits for this to be printed, after whatever was last waited for. */
    async shows(text: string) {
      await expect.poll(() => `${bytes()}`.slice(seen), { timeout: 20_000 }).toContain(text);
      seen = `${bytes()}`.indexOf(text, seen) + text.length;
    },
  };
}

export async function run(cuttle, id: string, script: string, options = {}) {
  return (await visit(cuttle, id, { type: 'run', command: ['bash', '-c', script] }, options)).ended;
}

export async function recordsOf(cuttle, id: string, ...types: string[]) {
  return (await cuttle.client.get(`/v1/sessions/${id}/log`, { query: { types } })).data;
}
