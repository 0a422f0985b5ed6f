// The three ways to copy a session: fork, export and import.

import { createReadStream, createWriteStream, existsSync, statSync } from 'node:fs';
import { access, constants, rename, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type Anthropic from '@anthropic-ai/sdk';
import { DAY_MS } from '../../base/units.js';
import { messageOf } from '../../wire/errors.js';
import type { CallStart } from '../../wire/inspection.js';
import type { SessionResource } from '../../wire/sessions.js';
import { connect } from '../client/connection.js';
import { bytes } from '../client/format.js';
import { checkHarness, idempotent, idOf } from '../client/lists.js';
import { err, out, printJson, showStatus, withProgress } from '../client/terminal.js';
import { EXIT, Failure } from '../exit.js';
import { safeLine } from '../safe-text.js';
import { markTemporary } from '../temporary.js';
import { eventAt, openSession } from './lookup.js';

const PROGRESS_MS = 250;

interface ForkFlags {
  at?: string;
  before?: string;
  title?: string;
  agent?: string;
  model?: string;
  harness?: string;
  wake?: boolean;
  json?: boolean;
}

export async function fork(given: string, flags: ForkFlags): Promise<void> {
  const { client, session } = await openSession(given);
  const event_id = await forkPoint(client, session.id, flags);
  const agent = flags.agent && (await idOf(client, 'agent', flags.agent));
  await checkHarness(client, flags.harness);
  const body = { event_id, title: flags.title, agent, model: flags.model, harness: flags.harness };
  const copy = await withProgress('Forking', () =>
    client.post<SessionResource>(`/v1/sessions/${session.id}/fork`, { body, ...idempotent() }),
  );
  announce(copy, `Forked ${session.id}.`, flags);
  if (flags.wake) await client.post(`/v1/sessions/${copy.id}/wake`);
}

async function forkPoint(
  client: Anthropic,
  id: string,
  { at, before }: ForkFlags,
): Promise<string | undefined> {
  if (before === undefined) return at === undefined ? undefined : eventAt(client, id, at, '--at');
  if (at !== undefined) throw new Failure('Give --at or --before, not both.', EXIT.usage);
  const call = encodeURIComponent(await eventAt(client, id, before, '--before'));
  return (await client.get<CallStart>(`/v1/sessions/${id}/events/${call}/call_start`)).event_id;
}

export async function exportSession(
  given: string,
  { output, force }: { output?: string; force?: boolean },
): Promise<void> {
  const { client, session } = await openSession(given);
  const path = output === '-' ? output : fileFor(session, output ?? '.', force);
  if (path === '-' && process.stdout.isTTY)
    throw new Failure('An archive is not text. Send it to a file or a pipe.', EXIT.usage);

  const response = await withProgress('Exporting', () =>
    client.get(`/v1/sessions/${session.id}/export`).asResponse(),
  );
  const archive = metered(response.body ?? Readable.from([]), (size) => `Exporting: ${bytes(size)}`);
  if (path === '-') return pipeline(archive, process.stdout, { end: false });

  // A file under the real name is always whole.
  const part = `${path}.${process.pid}.part`;
  markTemporary(part);
  await pipeline(archive, createWriteStream(part, { flags: 'wx', mode: 0o600, flush: true }))
    .then(() => rename(part, path))
    .catch((error: unknown) => {
      throw new Failure(`Could not export to ${path}: ${messageOf(error)}`);
    });
  err.line(`Exported ${session.id} (${bytes((await stat(path)).size)}).`);
  out.line(safeLine(path));
}

function fileFor({ id }: SessionResource, output: string, force = false): string {
  const path = output.endsWith('/') || isFolder(output) ? join(output, `${id}.tar.gz`) : output;
  if (!isFolder(dirname(path)))
    throw new Failure(`--output: There is no folder ${dirname(path)}.`, EXIT.usage);
  const present = statSync(path, { throwIfNoEntry: false });
  // The archive would take the place of a device or a pipe, and not go into it.
  if (present && !present.isFile())
    throw new Failure(`${path} is not a regular file. For stdout, give -o -.`, EXIT.usage);
  if (present && !force) throw new Failure(`${path} exists. Add --force to replace it.`, EXIT.usage);
  return path;
}

function isFolder(path: string): boolean {
  return existsSync(path) && statSync(path).isDirectory();
}

export async function importSession(
  path: string,
  { environment, vault = [], json }: { environment?: string; vault?: string[]; json?: boolean },
): Promise<void> {
  const file = path === '-' ? undefined : await stat(path).catch(() => Promise.reject(notAnArchive(path)));
  if (file?.isDirectory()) throw notAnArchive(path);
  if (file) await access(path, constants.R_OK);
  const { client } = await connect({ start: 'again' });
  const query = {
    environment_id: environment && (await idOf(client, 'environment', environment)),
    vault_ids: await Promise.all(vault.map((name) => idOf(client, 'vault', name))),
  };
  const total = file?.size ? ` of ${bytes(file.size)}` : '';
  async function* upload(): AsyncGenerator<Uint8Array> {
    yield* metered(
      file ? createReadStream(path) : process.stdin,
      (size) => `Uploading: ${bytes(size)}${total}`,
    );
    showStatus('Unpacking');
  }
  const copy = await withProgress('Uploading', () =>
    client.post<SessionResource>('/v1/sessions/import', {
      query,
      body: upload(),
      headers: { 'content-type': 'application/gzip' },
      maxRetries: 0,
      timeout: DAY_MS,
    }),
  );
  announce(copy, 'Imported it.', { json });
}

function notAnArchive(path: string): Failure {
  return new Failure(`There is no file ${path}. Give one that \`cuttle sessions export\` made.`, EXIT.usage);
}

async function* metered(
  chunks: AsyncIterable<Uint8Array>,
  label: (size: number) => string,
): AsyncGenerator<Uint8Array> {
  let size = 0;
  const timer = setInterval(() => showStatus(label(size)), PROGRESS_MS).unref();
  try {
    for await (const chunk of chunks) {
      size += chunk.length;
      yield chunk;
    }
  } finally {
    clearInterval(timer);
    showStatus();
  }
}

function announce(
  session: SessionResource,
  done: string,
  { json, wake }: { json?: boolean; wake?: boolean },
): void {
  if (json) {
    printJson(session);
    return;
  }
  const next = wake ? 'Watch it with `cuttle sessions tail' : 'Go on with `cuttle chat';
  err.line(safeLine(`${done} ${next} ${session.id}\`.`));
  out.line(safeLine(session.id));
}
