import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { clientFor } from '../support/client.js';
import { gate, message, ofType } from '../support/conversation.js';
import { ownDeployment } from '../support/deployment.js';

/** A client that sends a request and reads nothing. */
async function deafClient(cuttle, line, body = '') {
  const socket = connect(Number(new URL(cuttle.url).port), '127.0.0.1').on('error', () => {});
  onTestFinished(() => void socket.destroy());
  await once(socket, 'connect');
  socket.write(
    `${line} HTTP/1.1\r\nhost: test\r\nx-api-key: ${cuttle.key}\r\ncontent-length: ${body.length}\r\n\r\n${body}`,
  );
  return socket;
}

test('a reader that takes nothing is disconnected, and the others miss nothing', async () => {
  const cuttle = await ownDeployment({ config: { streams: { stall_seconds: 3 } } });
  const streams = async () =>
    Number(/^cuttle_streams_open (\d+)/m.exec(await cuttle.client.get('/metrics'))[1]);
  const conversation = await cuttle.converse();
  await deafClient(cuttle, `GET /v1/sessions/${conversation.id}/events/stream`);
  await expect.poll(streams).toBe(2);
  const events = await conversation.turn('x'.repeat(20_000_000));
  expect(ofType(events, 'user.message')[0].content[0].text).toHaveLength(20_000_000);
  await expect.poll(streams).toBe(1);
  expect((await conversation.turn('Again.')).at(-1).type).toBe('session.status_idle');
});

test('long after, and after a restart, a retry is folded only into a send that was never answered in full', async () => {
  const cuttle = await ownDeployment();
  const tools = [{ type: 'custom', name: 'dump', description: 'Dumps.', input_schema: { type: 'object' } }];
  const [answered, unanswered] = [
    await cuttle.converse(),
    await cuttle.converse([{ calls: [{ name: 'dump' }] }], { tools }),
  ];
  const [{ id: custom_tool_use_id }] = ofType(await unanswered.turn('Go.'), 'agent.custom_tool_use');

  // The answer echoes the events, and this one is too large to leave the server unless it is read.
  const result = {
    type: 'user.custom_tool_result',
    custom_tool_use_id,
    content: message('x'.repeat(25_000_000)).content,
  };
  const large = [result, message('Once.')];
  await deafClient(cuttle, `POST /v1/sessions/${unanswered.id}/events`, JSON.stringify({ events: large }));
  await Promise.all([unanswered.until(), answered.turn('Twice.')]);
  await sleep(10_000);
  await cuttle.server.stop('SIGKILL');
  await cuttle.server.start();

  const retry = ({ id }, events) =>
    cuttle.beta.sessions.events.send(id, { events }, { headers: { 'X-Stainless-Retry-Count': '2' } });
  await Promise.all([retry(unanswered, large), retry(answered, [message('Twice.')])]);
  expect(await unanswered.history({ types: ['user.message'] })).toMatchObject([
    message('Go.'),
    message('Once.'),
  ]);
  expect(await answered.history({ types: ['user.message'] })).toHaveLength(2);
});

test('a send that met a 429 is not taken for the one before, unless it was a retry already', async () => {
  const cuttle = await ownDeployment();
  const { open, opened } = gate();
  const { id } = await cuttle.converse(() => opened.then(() => ({ text: 'Done.' })));
  const limited = clientFor(cuttle.url, (await cuttle.newKey({ requests_per_minute: 1 })).key);
  const send = async (client, retries, content = 'continue') => {
    const options = { maxRetries: 0, headers: { 'X-Stainless-Retry-Count': `${retries}` } };
    return (await client.beta.sessions.events.send(id, { events: [message(content)] }, options)).data[0].id;
  };
  const first = await send(limited, 0);
  await expect(send(limited, 1)).rejects.toMatchObject({ status: 429 });
  await expect(send(limited, 0, 'something else')).rejects.toMatchObject({ status: 429 });
  expect(await send(cuttle.client, 2)).toBe(first);

  await expect(send(limited, 0)).rejects.toMatchObject({ status: 429 });
  const second = await send(cuttle.client, 1);
  open();
  const { data } = await cuttle.beta.sessions.events.list(id, { types: ['user.message'] });
  expect(data.map(({ id }) => id)).toEqual([first, second]);
});
