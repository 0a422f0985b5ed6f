import { once } from 'node:events';
import { createServer, type Server, type Socket } from 'node:net';
import type { WebSocket } from 'ws';
import { splice } from '../../base/splice.js';
import { streamOver } from '../../net/socket-stream.js';
import type { Identity } from '../../wire/access.js';
import { codeOf, messageOf, quote } from '../../wire/errors.js';
import { type HandResource, noSuchHand } from '../../wire/hands.js';
import type { Page } from '../../wire/paging.js';
import { portNumber } from '../../wire/ports.js';
import { connect } from '../client/connection.js';
import { describePort, portsOf } from '../client/ports.js';
import { openSocket } from '../client/sockets.js';
import { err, out } from '../client/terminal.js';
import { EXIT, exitOnSignals, Failure } from '../exit.js';
import { safeLine } from '../safe-text.js';
import { sessionNamed } from './lookup.js';

interface PortPair {
  local: number;
  remote: number;
}

export async function forward(given: string, written: string[], { hand }: { hand: string }): Promise<void> {
  const pairs = written.map(parsePair);
  exitOnSignals();
  const server = await connect();
  const { client } = server;
  const { id, archived_at } = await sessionNamed(client, given);
  const [identity, hands, listening] = await Promise.all([
    client.get<Identity>('/v1/identity'),
    client.get<Page<HandResource>>(`/v1/sessions/${id}/hands`),
    portsOf(client, id),
  ]);
  const held = hands.data.map(({ name }) => name);
  if (identity.role === 'read_only')
    throw new Failure('This key is read-only, so it cannot forward a port.', EXIT.refused);
  if (archived_at) throw new Failure('This session is archived, so it has no ports.');
  if (!held.includes(hand)) throw new Failure(safeLine(`--hand: ${noSuchHand(hand, held)}`), EXIT.usage);

  const lines: string[] = [];
  for (const { local, remote } of pairs) {
    const path = `/v1/sessions/${id}/ports/connection?hand=${hand}&port=${remote}`;
    const listener = createServer({ allowHalfOpen: true, noDelay: true }, (connection) =>
      carry(connection, () => openSocket(server, path)),
    );
    const taken = await listenOn(listener, { local, remote });
    lines.push(`localhost:${taken} → port ${describePort({ hand, port: remote })}`);
    if (!listening.some((each) => each.hand === hand && each.port === remote))
      err.line(err.paint('yellow', `Nothing listens on port ${remote} in the sandbox yet.`));
  }
  out.line(lines.join('\n'));
  err.line(err.paint('dim', 'Forwarding until Ctrl-C.'));
  await new Promise(() => {});
}

function parsePair(text: string): PortPair {
  const [, local, remote = local] = /^(\d{1,5})(?::(\d{1,5}))?$/.exec(text) ?? [];
  if (local === undefined || Number(local) > 65_535)
    throw new Failure(`${quote(text)} is not a port or LOCAL:REMOTE, such as 8080:3000.`, EXIT.usage);
  const [problem] = portNumber.safeParse(Number(remote)).error?.issues ?? [];
  if (problem) throw new Failure(`The sandbox's port in ${text}: ${problem.message}.`, EXIT.usage);
  return { local: Number(local), remote: Number(remote) };
}

/** Gives the port that it has taken. */
async function listenOn(listener: Server, { local, remote }: PortPair): Promise<number> {
  try {
    await once(listener.listen(local, '127.0.0.1'), 'listening');
  } catch (error) {
    const why = codeOf(error) === 'EADDRINUSE' ? 'is taken' : `cannot be used (${codeOf(error)})`;
    throw new Failure(`The local port ${local} ${why}. Name another, or write 0:${remote} for any free one.`);
  }
  const address = listener.address();
  return typeof address === 'object' && address ? address.port : local;
}

async function carry(connection: Socket, open: () => Promise<WebSocket>): Promise<void> {
  connection.on('error', () => {});
  try {
    const socket = await open();
    await splice(connection, streamOver(socket)).then(
      () => socket.resume(),
      () => socket.terminate(),
    );
  } catch (error) {
    err.line(err.paint('yellow', safeLine(messageOf(error))));
    connection.destroy();
  }
}
