import type { WebSocket } from 'ws';
import type { ListeningPort } from '../../wire/ports.js';
import type { ServerConnection } from '../client/connection.js';
import { describePort, portsOf, previewLink } from '../client/ports.js';
import { openSocket } from '../client/sockets.js';
import { err, out } from '../client/terminal.js';
import { safeLine } from '../safe-text.js';

const RECONNECT_MS = 3000;

/** Says when a port opens in a session's sandboxes. It is an aside, so none of its failures is the command's. */
export class OpenPorts {
  private told = new Set<string>();
  private telling: Promise<void> = Promise.resolve();
  private socket: WebSocket | undefined;
  private isOver = false;

  constructor(
    private readonly server: ServerConnection,
    private readonly sessionId: string,
  ) {
    this.watch();
  }

  stop(): void {
    this.isOver = true;
    this.socket?.terminate();
  }

  /** Stops, after a last look for a port that has only just opened. */
  async finish(): Promise<void> {
    this.stop();
    this.take(await portsOf(this.server.client, this.sessionId).catch(() => []));
    await this.telling;
  }

  private watch(): void {
    const again = (): void => void setTimeout(() => this.isOver || this.watch(), RECONNECT_MS).unref();
    openSocket(this.server, `/v1/sessions/${this.sessionId}/ports/watch`).then((socket) => {
      this.socket = socket
        .on('message', (text) => this.take(JSON.parse(String(text)).data))
        .once('close', again);
      socket.resume();
      if (this.isOver) socket.terminate();
    }, again);
  }

  private take(ports: ListeningPort[]): void {
    const opened = ports.filter((port) => !this.told.has(describePort(port)));
    this.told = new Set(ports.map(describePort));
    for (const port of opened) this.telling = this.telling.then(() => this.tell(port));
  }

  /** A link lets anyone in, so none goes where it may be logged. */
  private async tell(port: ListeningPort): Promise<void> {
    const { client } = this.server;
    const link = err.isTerminal ? await previewLink(client, this.sessionId, port).catch(() => {}) : undefined;
    const way = link ? `Open it at ${link.url}` : `For a link: cuttle sessions ports ${this.sessionId}`;
    if (out.isTerminal) out.endLine();
    err.endLine();
    err.line(err.paint('cyan', safeLine(`· Port ${describePort(port)} is open. ${way}`)));
  }
}
