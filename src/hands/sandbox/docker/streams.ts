// The streams between the server and a container: its first words, and the channels to its runner and its keeper.

import { Duplex } from 'node:stream';
import type Dockerode from 'dockerode';
import { relayChannel, sink } from '../container/channels.js';

const START_MS = 60_000;
const MAX_COMPLAINT_CHARACTERS = 2000;

/** Resolves once the runner prints the line that says it listens. If it never gets that far, stderr says why. */
export async function startRunner(container: Dockerode.Container): Promise<void> {
  const output = await container.attach({ stream: true, hijack: true, stdout: true, stderr: true });
  let complaints = '';
  let timer: NodeJS.Timeout | undefined;
  const listening = new Promise<boolean>((resolve) => {
    const complain = (chunk: Buffer): void => {
      complaints = (complaints + chunk).slice(-MAX_COMPLAINT_CHARACTERS);
    };
    container.modem.demuxStream(
      output,
      sink(() => resolve(true)),
      sink(complain),
    );
    for (const ending of ['end', 'close', 'error']) output.on(ending, () => resolve(false));
    timer = setTimeout(resolve, START_MS, false);
  });
  try {
    await container.start();
    if (!(await listening)) throw new Error(complaints.trim() || 'Its runner did not start.');
  } finally {
    clearTimeout(timer);
    if (output instanceof Duplex) output.destroy();
  }
}

/** One exec of the relay carries all of a sandbox's calls and traffic, for as long as this server is attached. */
export async function openChannel(
  container: Dockerode.Container,
  program: Dockerode.ExecCreateOptions,
): Promise<Duplex> {
  const exec = await container.exec({
    ...program,
    AttachStdin: true,
    AttachStdout: true,
    AttachStderr: true,
  });
  const socket = await exec.start({ hijack: true, stdin: true });
  const { channel, output } = relayChannel(
    (bytes, done) => socket.write(bytes, done),
    () => socket.destroy(),
  );
  container.modem.demuxStream(
    socket,
    output,
    sink(() => {}),
  );
  for (const ending of ['end', 'close', 'error']) socket.on(ending, () => channel.destroy());
  return channel;
}
