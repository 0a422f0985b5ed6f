// The longest that one request keeps the server's thread from all others.

import { randomBytes, randomUUID } from 'node:crypto';
import { MODEL } from '../../test/support/client.js';
import { message, ofType, text } from '../../test/support/conversation.js';
import { image as base64Image, png } from '../../test/support/media.js';
import { startRig } from '../rig.js';
import { longSessions } from '../support/long-log.js';
import type { Figure } from '../support/measure.js';
import { turnProbe } from '../support/turn-probe.js';

const MB = 1_000_000;
const prose = (size: number) => 'A line of Text.\n'.repeat(size / 16);

function media(type: string, media_type: string, head: string, size: number) {
  const data = Buffer.concat([Buffer.from(head, 'latin1'), randomBytes(size)]).toString('base64');
  return { type, source: { type: 'base64', media_type, data } };
}

function addLargeEvents(draft) {
  for (let count = 0; count < 500; count++)
    draft.thread().append({ type: 'agent.message', content: text(prose(30_000)) });
}

export async function stalls(): Promise<Figure[]> {
  const probe = turnProbe();
  const rig = await startRig(probe.env);
  const { client } = rig;
  const { agents, sessions } = client.beta;
  const figures: Figure[] = [];

  async function measure<Result>(name: string, work: () => Promise<Result>): Promise<Result> {
    const [result, held] = await probe.during(work);
    figures.push([name, `${held.toFixed(0)} ms`]);
    return result;
  }
  const refused = (request: Promise<unknown>) =>
    request.then(
      () => Promise.reject(new Error('It was not refused.')),
      (error) => error.status === 400 || Promise.reject(error),
    );
  const withSchema = (input_schema) =>
    agents.create({
      name: 'a',
      model: MODEL,
      tools: [{ type: 'custom', name: 't', description: 'T.', input_schema }],
    });
  const fields = (count: number, size: number) => ({
    type: 'object',
    properties: Object.fromEntries(
      Array.from({ length: count }, (_, index) => [`p${index}`, { description: prose(size) }]),
    ),
  });
  const send = (id: string, events, options = {}) => sessions.events.send(id, { events }, options);
  async function turn(events, params = {}, options = {}) {
    const conversation = await rig.open(params);
    await send(conversation.id, events, options);
    const seen = await conversation.until();
    conversation.close();
    if (ofType(seen, 'agent.message').length === 0) throw new Error('The agent did not answer.');
    return conversation.id;
  }
  const showing = (...content) => [{ type: 'user.message', content }];

  try {
    const [long] = await longSessions(rig, [10_000], addLargeEvents);
    await turn([message('Hi.')]);
    await measure('An ordinary turn', () => turn([message('Hi.')]));

    const braces = `[${'{},'.repeat(10 * MB)}{}]`;
    const post = { body: braces, headers: { 'content-type': 'text/plain' } };
    await measure('A 30 MB body of `{}`, refused', () => refused(client.post('/v1/agents', post)));
    await measure('A 20 MB tool schema of many fields, refused', () =>
      refused(withSchema(fields(450_000, 16))),
    );
    await measure('A 20 MB tool schema of one field, refused', () => refused(withSchema(fields(1, 20 * MB))));
    const agent = await measure('A tool schema near both limits', () => withSchema(fields(19_900, 64)));
    await measure('A session and a turn with that schema', () => turn([message('Hi.')], { agent: agent.id }));
    for (let count = 0; count < 20; count++) await rig.create({ agent: agent.id });
    await measure('A page of such sessions', () => sessions.list());
    await measure('A turn on 1,000 messages', () => turn(Array(1000).fill(message(prose(200)))));
    const blocks = showing(...Array(1000).fill(text('A line.')[0]));
    await measure('A turn on 33,000 blocks', () => turn(Array(33).fill(blocks[0])));

    await measure('A page of 10,000 events of 30 kB', () => sessions.events.list(long));
    await measure('A search of them', () => client.get(`/v1/sessions/${long}/log?query=absent`));
    const archive = await measure('Their export', async () =>
      (await client.get(`/v1/sessions/${long}/export`).asResponse()).arrayBuffer(),
    );
    await measure('Their import', () => client.post('/v1/sessions/import', { body: archive }));
    await measure('Their deletion', () => sessions.delete(long));

    const image = (size: number) => media('image', 'image/png', '\x89PNG\r\n\x1a\n', size);
    const pdf = media('document', 'application/pdf', '%PDF-', 20 * MB);
    await measure('A turn on a 1 MB message', () => turn([message(prose(MB))]));
    await measure('A turn on a 5 MB image', () => turn(showing(image(5 * MB))));
    await measure('A turn on four 5 MB images', () => turn(showing(...Array(4).fill(image(5 * MB)))));
    const largest = base64Image(png(1, 1, 3.9 * MB));
    await measure('A turn on four images as large as a model takes', () =>
      turn(showing(...Array(4).fill(largest))),
    );
    const withPdf = await measure('A turn on a 20 MB PDF', () => turn(showing(pdf)));
    const keyed = { headers: { 'Idempotency-Key': randomUUID() } };
    await measure('The same, with an `Idempotency-Key`', () => turn(showing(pdf), {}, keyed));
    await measure('Deleting a session with that PDF', () => sessions.delete(withPdf));
    await measure('A turn on a 30 MB message', () => turn([message(prose(30 * MB))]));

    rig.slowModel(60_000);
    const busy = await rig.open({ initial_events: [message('Hi.')] });
    for (let count = 0; count < 10; count++) await send(busy.id, [message(prose(4 * MB))]);
    await measure('A send, with 40 MB waiting', () => send(busy.id, [message('Hi.')]));
    await measure('A page of what waits', () => sessions.events.list(busy.id));
    rig.slowModel(0);
    await measure('The agent takes up those 40 MB', async () => {
      await send(busy.id, [{ type: 'user.interrupt' }, message('Go on.')]);
      await busy.until('span.model_request_end');
      await busy.until();
    });
    busy.close();
    return figures;
  } finally {
    await rig.stop();
    probe.remove();
  }
}
