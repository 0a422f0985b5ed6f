import { addAbortListener } from 'node:events';
import { createReadStream } from 'node:fs';
import * as http2 from 'node:http2';
import { createRequire } from 'node:module';
import { Duplex } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import * as z from 'zod';
import { readWhole } from '../../base/size-limits.js';
import type { OutputPiece } from '../../runner/output-tail.js';
import {
  ALLOWS_HEADER,
  HTTP2_OPTIONS,
  OUTPUT_WAIT_MS,
  type Project,
  type Requests,
  ROOT_HEADER,
  RUNNER_VERSION,
  type ScanAllowance,
  STALE_EPOCH,
} from '../../runner/protocol.js';
import { encodeFrame, FRAME, VISIT_REFUSED, type VisitRequest } from '../../runner/visit-protocol.js';
import { resultContent } from '../../wire/content.js';
import { toolResult } from '../../wire/tool-result.js';
import { type HandResult, nextOutput } from '../hand.js';

const require = createRequire(import.meta.url);

const MAX_ANSWER_BYTES = 32 * 1024 * 1024;
/** Enough for the most files that a checkpoint can take. */
const MAX_HANDOVER_BYTES = 128 * 1024 * 1024;
const PINGS_BEFORE_GIVING_UP = 6;
const UNUSED_TUNNELS = 8;
/** Further connections of one sandbox wait. */
const MAX_TUNNELS = 256;
/** Each can hold a window's worth of memory. Each kind is counted apart, so that no preview or reader keeps out a shell. */
const MAX_VISITS = 128;
const MAX_REFUSAL_BYTES = 4096;
const UNRESPONSIVE = 'it stopped responding';

const outcome = z.object({
  content: resultContent,
  isError: z.boolean(),
  shellLost: z.literal(true).optional(),
  remarks: z.array(z.string()).optional(),
});
const greeting = z.object({
  version: z.int().default(1),
  hasMachine: z.boolean().default(false),
  /** The processor to send it for. The build has it for these two. */
  needsRipgrep: z.enum(['x64', 'arm64']).optional().catch(undefined),
});
const ripgrepReceipt = z.object({ hasRipgrep: z.boolean() });
const jobs = z.object({ names: z.array(z.string()) });
const found = z.object({
  projects: z.array(z.object({ folder: z.string().startsWith('/').max(4096), version: z.string() })).max(400),
});

/** The runner has heard from a newer harness of this session. Nothing is wrong with the sandbox. */
export class FencedError extends Error {}

interface Patience {
  signal?: AbortSignal;
  /** How long the work itself may take, on top of the time that any answer is given. */
  workMs?: number;
}

interface StreamWatcher {
  onBytes?(): void;
  /** The stream's end waits for this, which may add to it. */
  lastBytes?(): Promise<Buffer | undefined>;
}

/** The server's end of the channel to a runner. Code in the sandbox can replace the runner, so no answer is trusted. */
export class RunnerClient {
  private readonly session: http2.ClientHttp2Session;
  /** Resolves when the channel is gone, with the reason. */
  readonly closed: Promise<string>;
  /** Whether another version of Cuttle started it. It still finishes its calls, and can be saved. */
  isOutdated = false;
  /** Whether its sandbox has a system of its own. */
  hasMachine = false;
  private needsRipgrep: z.infer<typeof greeting>['needsRipgrep'];
  private sendingRipgrep: Promise<void> | undefined;
  private reason = 'it stopped';
  private isClosing = false;
  private readonly visits: Record<VisitRequest['type'], number> = { command: 0, port: 0, ports: 0 };
  private readonly tunnels = { unused: 0, open: 0, accept(_stream: http2.ClientHttp2Stream): void {} };

  constructor(
    private readonly channel: Duplex,
    private readonly unresponsiveMs: number,
  ) {
    this.session = http2.connect('http://runner', { ...HTTP2_OPTIONS, createConnection: () => channel });
    this.session.on('error', () => {});
    this.session.on('connect', () =>
      this.session.setLocalWindowSize(HTTP2_OPTIONS.settings.initialWindowSize),
    );
    this.session.once('close', () => channel.destroy());

    // Counting pings, not seconds, keeps a pause of this process from being blamed on the sandbox.
    let unanswered = 0;
    const pinging = setInterval(() => {
      if (++unanswered > PINGS_BEFORE_GIVING_UP) return this.close(UNRESPONSIVE);
      if (!this.alive || this.session.connecting) return;
      this.session.ping((error) => {
        if (!error) unanswered = 0;
      });
    }, unresponsiveMs / PINGS_BEFORE_GIVING_UP);

    this.closed = new Promise((resolve) => {
      channel.once('close', () => {
        clearInterval(pinging);
        this.session.destroy();
        resolve(this.reason);
      });
    });
  }

  get alive(): boolean {
    return !this.isClosing && !this.session.destroyed && !this.session.closed && !this.channel.destroyed;
  }

  close(reason: string): void {
    if (this.alive) this.reason = reason;
    this.isClosing = true;
    // Destroyed from inside its own read callback, as just after an answer, a session corrupts Node 20's heap.
    setImmediate(() => {
      this.session.destroy();
      this.channel.destroy();
    });
  }

  async call<Name extends 'execute' | 'cancel'>(
    name: Name,
    body: Requests[Name],
    patience?: Patience,
  ): Promise<HandResult> {
    const request: Requests['execute'] | Requests['cancel'] = body;
    if (this.needsRipgrep && 'tool' in request && ['glob', 'grep'].includes(request.tool.name)) {
      this.sendingRipgrep ??= this.sendRipgrep().finally(() => {
        this.sendingRipgrep = undefined;
      });
      await this.sendingRipgrep;
    }
    const { content, isError, ...more } = outcome.parse(await this.ask(name, body, patience));
    return Object.assign(toolResult(content, isError), more);
  }

  async hello(body: Requests['hello']): Promise<void> {
    const { version, hasMachine, needsRipgrep } = greeting.parse(await this.ask('hello', body));
    this.isOutdated = version !== RUNNER_VERSION;
    this.hasMachine = hasMachine;
    this.needsRipgrep = needsRipgrep;
  }

  /** One that is lost has none, and nor has one that is too old to know this request. */
  async output(request: Requests['output']): Promise<OutputPiece | undefined> {
    const answer =
      this.alive && (await this.ask('output', request, { workMs: OUTPUT_WAIT_MS }).catch(() => {}));
    return nextOutput.safeParse(answer).data?.piece;
  }

  /** The names of the processes that commands have left running. An outdated runner cannot say. */
  async jobs(): Promise<string[]> {
    return this.isOutdated ? [] : jobs.parse(await this.ask('jobs', {})).names;
  }

  /** One that does not answer has none. If it is lost, the call that follows says so. */
  async projects(folders: string[]): Promise<Project[]> {
    const answer = this.isOutdated ? undefined : await this.ask('projects', { folders }).catch(() => {});
    return found.safeParse(answer).data?.projects ?? [];
  }

  ask<Name extends keyof Requests>(name: Name, body: Requests[Name], patience?: Patience): Promise<unknown> {
    const stream = this.open(name, {}, patience);
    stream.end(JSON.stringify(body));
    return answerOn(stream);
  }

  /** Lets `read` take the records of what has changed since the checkpoint with this root. */
  async scan<Result>(
    root: string | null,
    read: (records: AsyncIterable<Buffer>) => Promise<Result>,
    allowed: ScanAllowance[] = [],
  ): Promise<Result> {
    const headers = { [ROOT_HEADER]: root ?? undefined, [ALLOWS_HEADER]: allowed.join(' ') };
    const stream = this.open('scan', headers, { workMs: this.unresponsiveMs * 3 });
    return read(stream.end()).catch((error: NodeJS.ErrnoException) => {
      throw error.code === 'ERR_HTTP2_STREAM_ERROR'
        ? new Error('The sandbox could not read its files')
        : error;
    });
  }

  /** What the next runner needs to go on from the same folders. Empty, if they are not worth keeping. */
  handover(): Promise<Buffer> {
    const stream = this.open('handover', {}).end();
    return readWhole(stream, MAX_HANDOVER_BYTES, () => new Error('The runner has too large an index.'));
  }

  async restore(root: string, records: AsyncIterable<Buffer>): Promise<void> {
    const stream = this.open('restore', { [ROOT_HEADER]: root }, { workMs: this.unresponsiveMs * 3 });
    const [sent, answered] = await Promise.allSettled([pipeline(records, stream), answerOn(stream)]);
    for (const step of [sent, answered]) if (step.status === 'rejected') throw step.reason;
  }

  /**
   * Hands over each connection that a program in the sandbox makes to its proxy. Nothing goes out unless `mayPass`.
   * Called again, it changes only who is given the next.
   */
  forward(accept: (connection: Duplex) => void, mayPass = (): boolean => true): void {
    this.tunnels.accept = (stream) => accept(tunnelEnd(stream, mayPass));
    this.offerTunnels();
  }

  /** Opens a stream for a person, or throws the runner's reason not to. `signal` ends only the wait. */
  async visit(request: VisitRequest, signal: AbortSignal, watcher: StreamWatcher = {}): Promise<Duplex> {
    if (this.isOutdated)
      throw new Error('This sandbox is from before an upgrade. Try again once its calls have finished.');
    if (this.visits[request.type] >= MAX_VISITS)
      throw new Error(`A sandbox takes at most ${MAX_VISITS} connections at once.`);
    const stream = this.open('visit', {});
    this.visits[request.type] += 1;
    stream.once('close', () => this.visits[request.type]--);
    const waiting = addAbortListener(signal, () => {
      stream.setTimeout(0);
      stream.destroy(signal.reason);
    });
    const status = await new Promise((resolve, reject) => {
      stream.once('response', (headers) => resolve(headers[':status']));
      stream.once('close', () => reject(new Error('The sandbox did not answer.')));
      stream.write(encodeFrame(FRAME.request, JSON.stringify(request)));
    }).finally(() => waiting[Symbol.dispose]());
    if (status === VISIT_REFUSED) {
      const reason = await readWhole(
        stream.end(),
        MAX_REFUSAL_BYTES,
        () => new Error('The sandbox refused.'),
      );
      throw new Error(reason.toString());
    }
    // A person may be silent for as long as they like.
    stream.setTimeout(0);
    return tunnelEnd(stream, () => true, watcher).on('error', () => {});
  }

  private async sendRipgrep(): Promise<void> {
    const program = createReadStream(
      this.needsRipgrep === 'arm64' ? require.resolve('#ripgrep/arm64') : require.resolve('#ripgrep/x64'),
    );
    const stream = this.open('ripgrep', {});
    const [, receipt] = await Promise.all([pipeline(program, stream), answerOn(stream)]);
    if (ripgrepReceipt.parse(receipt).hasRipgrep) this.needsRipgrep = undefined;
  }

  private offerTunnels(): void {
    const { tunnels } = this;
    while (this.alive && tunnels.unused < UNUSED_TUNNELS && tunnels.open < MAX_TUNNELS) {
      tunnels.unused += 1;
      tunnels.open += 1;
      const stream = this.session.request({ ':method': 'POST', ':path': '/tunnel' }).on('error', () => {});
      stream.once('response', () => {
        tunnels.unused -= 1;
        this.offerTunnels();
        tunnels.accept(stream);
        stream.once('close', () => {
          tunnels.open -= 1;
          this.offerTunnels();
        });
      });
    }
  }

  private open(
    name: string,
    headers: http2.OutgoingHttpHeaders,
    patience: Patience = {},
  ): http2.ClientHttp2Stream {
    const stream = this.session.request({ ':method': 'POST', ':path': `/${name}`, ...headers });
    stream.setTimeout(this.unresponsiveMs + (patience.workMs ?? 0), () => this.close(UNRESPONSIVE));
    if (patience.signal) abandonOn(patience.signal, stream);
    // Its reader hears of errors. An abort can also come after the reading is done.
    return stream.on('error', () => {});
  }
}

/** Node keeps the timer of a stream that is destroyed, and through it the signal and all that listens to it. */
function abandonOn(signal: AbortSignal, stream: http2.ClientHttp2Stream): void {
  const listener = addAbortListener(signal, () => {
    stream.setTimeout(0);
    stream.destroy(signal.reason);
  });
  stream.once('close', () => listener[Symbol.dispose]());
}

async function answerOn(stream: http2.ClientHttp2Stream): Promise<unknown> {
  let status: number | undefined;
  stream.once('response', (headers) => {
    status = headers[':status'];
  });
  const answer = await readWhole(
    stream,
    MAX_ANSWER_BYTES,
    () => new Error('The runner sent more than any answer holds.'),
  );
  if (status === STALE_EPOCH)
    throw new FencedError('The sandbox has heard from a newer harness of this session.');
  if (answer.length === 0) throw new Error('The runner did not answer.');
  return JSON.parse(answer.toString());
}

/**
 * The server's end of a tunnel, as a connection that an HTTP server can be given. It cannot be given the stream
 * itself: on the batches of strings and buffers that responses are written in, Node 20's HTTP/2 sends memory that it
 * has already freed. So each batch goes as one buffer.
 */
function tunnelEnd(
  stream: http2.ClientHttp2Stream,
  mayPass: () => boolean,
  { onBytes, lastBytes }: StreamWatcher = {},
): Duplex {
  const connection: Duplex = new Duplex({
    read: () => stream.resume(),
    writev(batch, done) {
      const bytes: Buffer =
        batch.length === 1 ? batch[0]?.chunk : Buffer.concat(batch.map(({ chunk }) => chunk));
      if (bytes.length > 0) stream.write(bytes, done);
      else done();
    },
    final: (done) => stream.end(done),
    destroy(error, done) {
      if (!isComplete()) stream.destroy(error ?? undefined);
      done(error);
    },
  });
  const isComplete = (): boolean => stream.readableEnded && connection.writableEnded;
  stream
    .on('data', (chunk) => (mayPass() ? connection.push(chunk) || stream.pause() : connection.destroy()))
    .on('end', async () => {
      const last = lastBytes && (await lastBytes());
      if (last) connection.push(last);
      connection.push(null);
    })
    .on('close', () => isComplete() || connection.destroy());
  if (onBytes) stream.on('data', onBytes);
  return connection;
}
