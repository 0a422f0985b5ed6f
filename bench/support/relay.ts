// The least that a durable server could do for a turn: ask the model, sync where Cuttle must, and stream the same events.
// It has no keys, checks or sandboxes, and runs a command in one plain shell. It shows how much of a turn's time no server
// can save. Its events go to a file, or with the argument `log` to Cuttle's own log on SQLite.

import { spawn } from 'node:child_process';
import { fsyncSync, mkdtempSync, openSync, rmSync, writeSync } from 'node:fs';
import { createServer, request, type ServerResponse } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { AS_SYSTEM } from '../../src/store/caller.js';
import { openSqlite } from '../../src/store/sqlite.js';
import { newId } from '../../src/wire/ids.js';
import { logOn } from '../../test/support/store.js';

const FILE_BYTES = 4 * 2 ** 20;
const [modelUrl, model, key, storage] = process.argv.slice(2);
const folder = mkdtempSync(join(tmpdir(), 'cuttle-relay-'));

/** Makes one session's events durable, and gives them as they are streamed. */
type Save = (events: object[]) => Promise<object[]>;

/** It is written over and over, as a write-ahead log is. The writes of one turn of the event loop share a sync. */
function inFile(): () => Promise<Save> {
  const file = openSync(join(folder, 'log'), 'w');
  let offset = writeSync(file, Buffer.alloc(FILE_BYTES));
  let syncing: Promise<void> | undefined;
  return async () => async (given) => {
    const processed_at = new Date().toISOString();
    const events = given.map((event) => ({ id: newId('sevt'), processed_at, ...event }));
    offset += writeSync(file, JSON.stringify(events), offset % FILE_BYTES);
    syncing ??= new Promise(setImmediate).then(() => {
      syncing = undefined;
      fsyncSync(file);
    });
    await syncing;
    return events;
  };
}

async function inLog(): Promise<() => Promise<Save>> {
  const { log, create } = await logOn(await openSqlite(join(folder, 'cuttle.db')));
  return async () => {
    const id = await create();
    return async (events) =>
      (await log.commit(id, (draft) => events.map((event) => draft.append(event)), AS_SYSTEM)).result;
  };
}

const shell = spawn('bash', ['-s'], { cwd: folder });
const printed = createInterface(shell.stdout)[Symbol.asyncIterator]();

/** For a command that prints one line. */
async function run(command: string): Promise<object[]> {
  shell.stdin.write(`${command}\n`);
  return [{ type: 'text', text: (await printed.next()).value }];
}

async function ask(messages: object[]) {
  const headers = { 'x-api-key': key, 'anthropic-version': '2023-06-01' };
  const body = JSON.stringify({ model, max_tokens: 1024, stream: true, messages });
  const response = await new Promise((resolve) =>
    request(`${modelUrl}/v1/messages`, { method: 'POST', headers }, resolve).end(body),
  );
  const events = [...(await text(response)).matchAll(/^data: (.*)/gm)].map(([, data]) => JSON.parse(data));
  const { content_block: block } = events.find(({ type }) => type === 'content_block_start');
  const written = events.map(({ delta }) => delta?.text ?? delta?.partial_json ?? '').join('');
  return block.type === 'text' ? { ...block, text: written } : { ...block, input: JSON.parse(written) };
}

const bare = (...types: string[]) => types.map((type) => ({ type }));
const OPENING = bare('session.status_running', 'session.thread_status_running');
const [START, END] = bare('span.model_request_start', 'span.model_request_end');
const CLOSING = bare('session.thread_status_idle', 'session.usage', 'session.status_idle');

const newSave = storage === 'log' ? await inLog() : inFile();
const sessions = new Map<string, { emit(...events: object[]): Promise<void>; messages: object[] }>();

async function open(id: string, stream: ServerResponse): Promise<void> {
  const save = await newSave();
  const frame = (event) => `event: ${event.type}\nid: ${event.id}\ndata: ${JSON.stringify(event)}\n\n`;
  const emit = async (...events) => void stream.write((await save(events)).map(frame).join(''));
  sessions.set(id, { emit, messages: [] });
  stream.on('close', () => sessions.delete(id));
  stream.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
}

const server = createServer(async (incoming, response) => {
  const id = incoming.url.split('/')[3];
  if (incoming.method === 'GET') return open(id, response);
  const { emit, messages } = sessions.get(id);
  const { events } = JSON.parse(await text(incoming));
  const answerTo = async (content: object[]) => {
    messages.push({ role: 'user', content });
    const block = await ask(messages);
    messages.push({ role: 'assistant', content: [block] });
    return block;
  };

  let answer = answerTo(events[0].content);
  await emit(...OPENING, ...events, START);
  response.setHeader('content-type', 'application/json').end(JSON.stringify({ data: events }));
  const { type, id: tool_use_id, name, input } = await answer;
  if (type === 'tool_use') {
    const call = { type: 'agent.tool_use', id: newId('sevt'), name, input, evaluated_permission: 'allow' };
    await emit(call, END);
    const content = await run(input.command);
    answer = answerTo([{ type: 'tool_result', tool_use_id, content }]);
    await emit({ type: 'agent.tool_result', tool_use_id: call.id, content, is_error: false }, START);
  }
  await emit({ type: 'agent.message', content: [await answer] }, END, ...CLOSING);
});
server.listen(0, '127.0.0.1', () => process.send(`http://127.0.0.1:${server.address().port}`));
process.on('disconnect', () => {
  rmSync(folder, { recursive: true });
  process.exit();
});
