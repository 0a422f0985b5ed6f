import { EventEmitter, once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import type { Logger } from 'pino';
import { withDeadline } from '../base/deadline.js';
import type { NodeRole } from '../config/settings.js';
import { messageOf } from '../wire/errors.js';
import { accept, dial } from './handshake.js';
import { handlerOf, Link } from './link.js';
import type { Member, Membership } from './membership.js';
import { type Asking, ElsewhereError, type Handlers, type Methods, type Name } from './methods.js';

/** How long a question to all nodes waits for the slowest. */
const GATHER_SECONDS = 2;
const NEVER = new AbortController().signal;

/** Keeps a link open to every other node, and answers on those that they open. */
export class Peers extends EventEmitter<{ linked: [Link]; unlinked: []; change: [] }> {
  private readonly handlers: Handlers = {};
  /** By public key, since a node that restarts keeps its id. */
  private readonly dialled = new Map<string, { link?: Link; attempt: Promise<void> }>();
  private readonly accepted = new Set<Link>();
  private isClosed = false;

  constructor(
    readonly membership: Membership,
    private readonly silenceMs: number,
    private readonly logger: Logger,
  ) {
    super();
    this.setMaxListeners(0);
    membership.on('seen', () => this.reconcile());
  }

  serve(handlers: Handlers): void {
    Object.assign(this.handlers, handlers);
  }

  get links(): Link[] {
    return [...this.dialled.values()].flatMap(({ link }) => link ?? []);
  }

  /** Those that can be asked now, this one among them. */
  reachable(role: NodeRole): Member[] {
    const { members, self } = this.membership;
    const others = members.filter(({ publicKey }) => this.dialled.get(publicKey)?.link);
    return [self, ...others].filter(({ roles }) => roles.includes(role));
  }

  /** Resolves once each node that is known has been dialled. */
  async settled(): Promise<void> {
    await Promise.all([...this.dialled.values()].map(({ attempt }) => attempt));
  }

  async changed(signal?: AbortSignal): Promise<void> {
    await once(this, 'change', { signal });
  }

  async ask<N extends Name>(
    node: Member,
    name: N,
    input: Methods[N]['input'],
    asking: Asking<N> = {},
  ): Promise<Methods[N]['output']> {
    if (node.id === this.membership.self.id) return this.askSelf(name, input, asking);
    const link = this.dialled.get(node.publicKey)?.link;
    if (!link) throw new ElsewhereError('There is no link to that node.');
    return link.ask(name, input, asking);
  }

  /** Waits for a node of that role which takes the request. */
  async askAny<N extends Name>(
    role: NodeRole,
    name: N,
    input: Methods[N]['input'],
    asking: Asking<N> = {},
  ): Promise<Methods[N]['output']> {
    for (;;) {
      const nodes = this.reachable(role).filter(({ draining }) => !draining);
      for (const node of rotated(nodes, Math.floor(Math.random() * nodes.length))) {
        try {
          return await this.ask(node, name, input, asking);
        } catch (error) {
          if (!(error instanceof ElsewhereError)) throw error;
        }
      }
      await this.changed(asking.signal);
    }
  }

  /** The answers of those that gave one in time. */
  async askAll<N extends Name>(
    roles: NodeRole[],
    name: N,
    input: Methods[N]['input'],
  ): Promise<[Member, Methods[N]['output']][]> {
    const answers: [Member, Methods[N]['output']][] = [];
    const nodes = new Set(roles.flatMap((role) => this.reachable(role)));
    await withDeadline(GATHER_SECONDS, NEVER, (signal) =>
      Promise.allSettled(
        [...nodes].map(async (node) => answers.push([node, await this.ask(node, name, input, { signal })])),
      ),
    );
    return answers;
  }

  upgrade(request: IncomingMessage, socket: Duplex): void {
    socket.on('error', () => {});
    const admit = async (): Promise<void> => {
      const secure = await accept(this.membership, request, socket);
      if (!secure || this.isClosed) return void socket.destroy();
      const link = new Link(secure, this.handlers, this.silenceMs);
      this.accepted.add(link);
      void link.closed.then(() => this.accepted.delete(link));
      // It may be new, and have news for this node's streams.
      await this.membership.refresh();
    };
    admit().catch(() => socket.destroy());
  }

  close(): void {
    this.isClosed = true;
    for (const link of [...this.links, ...this.accepted]) link.end();
  }

  private askSelf<N extends Name>(
    name: N,
    input: Methods[N]['input'],
    { signal = NEVER, onStep }: Asking<N>,
  ): Methods[N]['output'] | Promise<Methods[N]['output']> {
    const asker = { closed: new Promise<void>(() => {}), tell: () => {} };
    const confirm = async (step: Methods[N]['step']): Promise<void> => void (await onStep?.(step));
    return handlerOf(this.handlers, name)(input, {
      asker,
      signal,
      confirm,
      report: (step) => onStep?.(step),
    });
  }

  private reconcile(): void {
    if (this.isClosed) return;
    const { members, self } = this.membership;
    const others = members.filter(({ id, roles }) => id !== self.id && roles.length > 0);
    for (const [key, { link }] of this.dialled)
      if (!others.some(({ publicKey }) => publicKey === key)) link?.close();
    for (const peer of others)
      if (!this.dialled.has(peer.publicKey))
        this.dialled.set(peer.publicKey, { attempt: this.connect(peer) });
    this.emit('change');
  }

  private async connect(peer: Member): Promise<void> {
    try {
      const link = new Link(await dial(this.membership, peer), this.handlers, this.silenceMs);
      if (this.isClosed) return link.close();
      this.dialled.set(peer.publicKey, { link, attempt: Promise.resolve() });
      void link.closed.then(() => {
        this.dialled.delete(peer.publicKey);
        this.emit('unlinked');
      });
      this.emit('linked', link);
      this.emit('change');
    } catch (error) {
      this.dialled.delete(peer.publicKey);
      this.logger.warn(
        { node: peer.id, address: peer.address, reason: messageOf(error) },
        'could not reach a node at its CUTTLE_ADVERTISE_URL',
      );
    }
  }
}

function rotated<Item>(items: Item[], by: number): Item[] {
  return [...items.slice(by), ...items.slice(0, by)];
}
