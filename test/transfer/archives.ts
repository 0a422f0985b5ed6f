import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gunzipSync, gzipSync } from 'node:zlib';
import Sqlite from 'better-sqlite3';
import tar from 'tar-stream';
import { expect, onTestFinished } from 'vitest';
import { DATA } from '../../src/store/data-dir.js';
import { Conversation } from '../support/conversation.js';

export function download({ url, key }, id: string) {
  return fetch(`${url}/v1/sessions/${id}/export`, { headers: { 'x-api-key': key } });
}

export async function exportOf(cuttle, id: string) {
  const response = await download(cuttle, id);
  expect(response.status).toBe(200);
  return Buffer.from(await response.arrayBuffer());
}

export async function upload({ url, key }, body, query = '', headers = {}) {
  const response = await fetch(`${url}/v1/sessions/import${query}`, {
    method: 'POST',
    body,
    headers: { 'x-api-key': key, ...headers },
  });
  return { status: response.status, body: await response.json() };
}

/** The imported session, with its stream open. */
export async function imported(cuttle, archive: Buffer, query = '') {
  const { status, body } = await upload(cuttle, archive, query);
  expect({ status, body }).toMatchObject({ status: 200, body: { status: 'idle' } });
  const conversation = await new Conversation(cuttle.client, body.id).open();
  onTestFinished(() => conversation.close());
  return conversation;
}

export async function entriesOf(archive: Buffer) {
  const entries = [];
  const extract = tar.extract();
  extract.end(gunzipSync(archive));
  for await (const entry of extract) entries.push({ name: entry.header.name, body: await buffer(entry) });
  return entries;
}

/** Written from docs/reference/sessions/export.md, and not with the server's code. */
export function sealed(gzip: Buffer) {
  const comment = `sha256:${createHash('sha256').update(gzip).digest('hex')}\0`;
  return Buffer.concat([
    gzip,
    Buffer.from('1f8b08100000000000ff', 'hex'),
    Buffer.from(comment),
    Buffer.from('03000000000000000000', 'hex'),
  ]);
}

export async function archiveOf(entries) {
  const pack = tar.pack();
  for (const { body, ...header } of entries) pack.entry(header, body);
  pack.finalize();
  return sealed(gzipSync(await buffer(pack), { level: 1 }));
}

export function query({ server }, sql: string) {
  const database = new Sqlite(join(server.dataDir, DATA.database));
  try {
    const statement = database.prepare(sql);
    return statement.reader ? statement.all() : statement.run();
  } finally {
    database.close();
  }
}

/**
 * Resolves once the server's reads see what was written behind its back. While it syncs a write of its own, it reads
 * the database as it stood before that, and it answers a later write only after that sync.
 */
export async function caughtUp(cuttle) {
  await cuttle.vault();
}

export async function tamper(cuttle, sql: string) {
  query(cuttle, sql);
  await caughtUp(cuttle);
}

export function rowCounts(cuttle, tables = 'sessions events inbox hands checkpoints agents environments') {
  return Object.fromEntries(
    tables.split(' ').map((table) => [table, query(cuttle, `select count(*) n from ${table}`)[0].n]),
  );
}
