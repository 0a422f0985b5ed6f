// The one program that Cuttle runs inside every sandbox.

import { writeSync } from 'node:fs';
import { createServer, type IncomingHttpHeaders, type ServerHttp2Stream } from 'node:http2';
import * as net from 'node:net';
import { setFlagsFromString } from 'node:v8';
import { jsonOn, sendAll } from './bodies.js';
import { CallJournal, OlderEpochError } from './call-journal.js';
import { eagerChannel } from './eager-channel.js';
import { FileTracker } from './file-tracker.js';
import { hasRipgrep, receiveRipgrep } from './files/ripgrep.js';
import { runningJobs } from './jobs.js';
import { portsMayHaveChanged } from './listeners.js';
import { agentVariables, hasMachine, settleIn } from './machine.js';
import { memoryAt } from './memory-folder.js';
import { findProjects } from './projects.js';
import {
  ALLOWS_HEADER,
  CONTROL_FD,
  HTTP2_OPTIONS,
  type Requests,
  ROOT_HEADER,
  RUNNER_VERSION,
  STALE_EPOCH,
  UNDATED,
} from './protocol.js';
import { writeSettings } from './settings-files.js';
import { Tunnels } from './tunnels.js';
import { receiveVisit } from './visits.js';
import { WriteGate } from './write-gate.js';

/** How long a new sandbox waits to hear from the server that made it. */
const FIRST_CLAIM_MS = 60_000;

// An agent that runs `pkill node` means its own server, not this one.
process.title = 'cuttle-runner';
settleIn();

const writers = new WriteGate();
const calls = new CallJournal(writers);
const files = new FileTracker(writers, () => calls.saveNotes());
const tunnels = new Tunnels();

// A server claims the sandbox by pinging it. Left alone, the sandbox ends itself.
let unclaimed = setTimeout(() => process.exit(), FIRST_CLAIM_MS);
let isSpare = false;

const handlers: { [Name in keyof Requests]: (body: Requests[Name]) => unknown } = {
  hello: async ({ unclaimedMs, files: settings, env, spare = false }) => {
    isSpare = spare;
    Object.assign(agentVariables, env);
    writeSettings(settings);
    clearTimeout(unclaimed);
    unclaimed = setTimeout(() => process.exit(), unclaimedMs);
    await files.ready();
    if (spare) await calls.rehearse();
    return { version: RUNNER_VERSION, hasMachine, needsRipgrep: hasRipgrep() ? undefined : process.arch };
  },
  jobs: () => ({ names: runningJobs() }),
  projects: ({ folders }) => ({ projects: findProjects(folders) }),
  execute: (body) => calls.execute(body).finally(portsMayHaveChanged),
  cancel: (body) => calls.cancel(body),
  output: async (body) => ({ piece: await calls.output(body) }),
  confirm: ({ root }) => files.confirm(root),
  forget: () => files.forget(),
  memoryCompare: (body) => memoryAt(body).compare(body),
  memoryWrite: (body) => memoryAt(body).write(body),
  memoryChanges: (body) => memoryAt(body).changes(body),
  memoryConfirm: (body) => memoryAt(body).confirm(body),
};

async function answer(stream: ServerHttp2Stream, headers: IncomingHttpHeaders): Promise<void> {
  const name = headers[':path']?.slice(1);
  const root = headers[ROOT_HEADER]?.toString() ?? null;
  if (name === 'tunnel') return tunnels.offer(stream);
  if (name === 'visit') return receiveVisit(stream, writers);
  if (name === 'scan') {
    stream.respond(UNDATED);
    return sendAll(stream, files.scan(root, headers[ALLOWS_HEADER]?.toString().split(' ') ?? []));
  }
  if (name === 'handover') {
    stream.respond(UNDATED);
    return void stream.end(await files.handover());
  }
  if (name === 'ripgrep') {
    const receipt = await receiveRipgrep(stream.iterator({ destroyOnReturn: false }));
    stream.respond(UNDATED);
    return void stream.end(JSON.stringify(receipt));
  }
  const result =
    name === 'restore'
      ? await files.restore(root ?? '', stream.iterator({ destroyOnReturn: false }))
      : // Only the server can reach the socket, and it sends what the protocol says.
        await handlers[name as keyof Requests]((await jsonOn(stream)) as never);
  stream.respond(UNDATED);
  stream.end(JSON.stringify(result ?? {}));
}

const server = createServer(HTTP2_OPTIONS)
  .on('session', (session) => {
    session.on('ping', () => unclaimed.refresh());
    session.on('close', () => isSpare && process.exit());
    session.setLocalWindowSize(HTTP2_OPTIONS.settings.initialWindowSize);
  })
  .on('stream', (stream, headers) => {
    stream.on('error', () => {});
    answer(stream, headers).catch((error: unknown) => {
      if (error instanceof OlderEpochError && !stream.destroyed)
        stream.respond({ ':status': STALE_EPOCH }, { endStream: true });
      else stream.destroy();
    });
  });

// Whichever it is, the provider keeps the socket out of reach of the code in the sandbox.
const [path] = process.argv.slice(2);
net
  .createServer((socket) => server.emit('connection', eagerChannel(socket)))
  .listen(path === undefined ? { fd: CONTROL_FD } : { path, writableAll: true }, () => {
    writeSync(1, 'ready\n');
    // Left alone in a walk through many files, Node's young heap grows to 48 MB, and its old one to several times its need.
    // On the command line, these would cost Node the compiled code of its own modules, which is a third of its start.
    setFlagsFromString('--semi-space-growth-factor=1 --heap-growing-percent=10');
    // Node 20 optimises code after little use, which costs a runner more than it saves. Later versions wait longer, and lack this flag.
    if (process.version.startsWith('v20.')) setFlagsFromString('--interrupt-budget=1000000');
  });
