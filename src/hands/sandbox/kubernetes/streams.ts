// The streams between the server and a pod. All go through the API server, since the pod has no network.

import { once } from 'node:events';
import { type Duplex, PassThrough } from 'node:stream';
import { Attach, Exec, Log } from '@kubernetes/client-node';
import { relayChannel, sink } from '../container/channels.js';
import { type Pods, REQUEST_MS, reasonOf } from './api.js';
import { SANDBOX, UNPACKER } from './pod.js';
import { isRunning, whyNotRunning } from './status.js';

const MAX_COMPLAINT_CHARACTERS = 2000;

type Socket = Awaited<ReturnType<Exec['exec']>>;

/** Gives a new pod its files, and resolves once its runner listens. */
export async function startRunner(pods: Pods, name: string, archive: Buffer, seconds: number): Promise<void> {
  const signal = AbortSignal.timeout(Math.ceil(seconds * 1000));
  let why = 'The cluster gives no reason.';
  let upload: Socket | undefined;
  try {
    for await (const pod of pods.changes(name, signal)) {
      if (isRunning(pod, SANDBOX)) break;
      const holdUp = whyNotRunning(pod);
      why = holdUp.why;
      if (holdUp.isFinal) throw new Error(why);
      if (isRunning(pod, UNPACKER)) upload ??= await send(pods, name, archive);
    }
    await listening(pods, name, signal);
  } catch (error) {
    throw signal.aborted ? new Error(`It was not ready after ${seconds} seconds. ${why}`) : error;
  } finally {
    upload?.terminate();
  }
}

/** One exec of the relay carries all of a sandbox's calls and traffic, until this node lets go or another makes a later claim. */
export async function openChannel(
  { config, namespace }: Pods,
  name: string,
  container: string,
  command: string[],
): Promise<Duplex> {
  const input = new PassThrough();
  let socket: Socket | undefined;
  const { channel, output } = relayChannel(
    (bytes, done) => input.write(bytes, done),
    () => socket?.terminate(),
  );
  output.on('error', () => channel.destroy()).on('finish', () => channel.destroy());
  socket = await opened(
    new Exec(config).exec(namespace, name, container, command, output, null, input, false),
  );
  socket.on('close', () => channel.destroy());
  return channel;
}

function send({ config, namespace }: Pods, name: string, archive: Buffer): Promise<Socket> {
  const input = new PassThrough();
  input.write(archive);
  const output = sink(() => {}).on('error', () => {});
  return opened(new Attach(config).attach(namespace, name, UNPACKER, output, null, input, false));
}

/** The runner prints a line once it listens. If it never gets that far, the rest of the log says why. */
async function listening({ config, namespace }: Pods, name: string, signal: AbortSignal): Promise<void> {
  const log = new PassThrough({ signal }).on('error', () => {});
  // The client would leave an abort of its request unhandled.
  log.once('pipe', (source) => source.on('error', (error) => log.destroy(error)));
  const request = await new Log(config).log(namespace, name, SANDBOX, log, { follow: true });
  let said = '';
  try {
    for await (const chunk of log) {
      said = (said + chunk).slice(-MAX_COMPLAINT_CHARACTERS);
      if (/^ready$/m.test(said)) return;
    }
  } finally {
    request.abort();
  }
  throw new Error(said.trim() || 'Its runner did not start.');
}

/** The client sets no deadline on a handshake, and rejects with an event in place of an error. */
async function opened(opening: Promise<Socket>): Promise<Socket> {
  const late = once(AbortSignal.timeout(REQUEST_MS), 'abort').then(() => {
    throw new Error('The API server did not answer.');
  });
  return Promise.race([opening, late]).catch((error: unknown) => {
    opening.then((socket) => socket.terminate()).catch(() => {});
    throw new Error(`Cuttle could not connect to the sandbox's pod: ${reasonOf(error)}`);
  });
}
