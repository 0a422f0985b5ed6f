// The least that a durable server could do for a text turn: ask the model, sync twice, and stream the same events.
// It has no keys, checks, database or tools. It shows how much of a turn's time no server can save.

import { fsyncSync, mkdtempSync, openSync, rmSync, writeSync } from 'node:fs';
import { createServer, request, type ServerResponse } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { newId } from '../../src/wire/ids.js';

const FILE_BYTES = 4 * 2 ** 20;
const [modelUrl, model, key] = process.argv.slice(2);
const sessions = new Map<string, { stream: ServerResponse; messages: object[] }>();

// Written over and over, as a write-ahead log is. To sync a file that grows takes longer.
const folder = mkdtempSync(join(tmpdir(), 'cuttle-relay-'));
const file = openSync(join(folder, 'log'), 'w');
rmSync(folder, { recursive: true });
let offset = writeSync(file, Buffer.alloc(FILE_BYTES));
let syncing: Promise<void> | undefined;

/** The writes of one turn of the event loop share a sync. */
async function emit(stream: ServerResponse, events: { type: string }[]): Promise<void> {
  const processed_at = new Date().toISOString();
  const frames = events
    .map((event) => ({ id: newId('sevt'), processed_at, ...event }))
    .map((event) => `event: ${event.type}\nid: ${event.id}\ndata: ${JSON.stringify(event)}\n\n`)
    .join('');
  offset += writeSync(file, frames, offset % FILE_BYTES);
  syncing ??= new Promise(setImmediate).then(() => {
    syncing = undefined;
    fsyncSync(file);
  });
  await syncing;
  stream.write(frames);
}

async function ask(messages: object[]): Promise<string> {
  const headers = { 'x-api-key': key, 'anthropic-version': '2023-06-01' };
  const body = JSON.stringify({ model, max_tokens: 1024, stream: true, messages });
  const response = await new Promise((resolve) =>
    request(`${modelUrl}/v1/messages`, { method: 'POST', headers }, resolve).end(body),
  );
  const events = [...(await text(response)).matchAll(/^data: (.*)/gm)].map(([, data]) => JSON.parse(data));
  return events.map(({ delta }) => delta?.text ?? '').join('');
}

const bare = (...types: string[]) => types.map((type) => ({ type }));

const server = createServer(async (incoming, response) => {
  const id = incoming.url.split('/')[3];
  if (incoming.method === 'GET') {
    sessions.set(id, { stream: response.on('close', () => sessions.delete(id)), messages: [] });
    return response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
  }
  const { stream, messages } = sessions.get(id);
  const { events } = JSON.parse(await text(incoming));
  messages.push({ role: 'user', content: events[0].content });
  const answer = ask(messages);
  const opening = bare('session.status_running', 'session.thread_status_running');
  await emit(stream, [...opening, ...events, ...bare('span.model_request_start')]);
  response.setHeader('content-type', 'application/json').end(JSON.stringify({ data: events }));

  const content = [{ type: 'text', text: await answer }];
  messages.push({ role: 'assistant', content });
  const closing = bare(
    'span.model_request_end',
    'session.thread_status_idle',
    'session.usage',
    'session.status_idle',
  );
  await emit(stream, [{ type: 'agent.message', content }, ...closing]);
});
server.listen(0, '127.0.0.1', () => process.send(`http://127.0.0.1:${server.address().port}`));
process.on('disconnect', () => process.exit());
