import { EventEmitter, once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type { Logger } from 'pino';
import { withDeadline } from '../base/deadline.js';
import type { NodeRole } from '../config/settings.js';
import { type AskOptions, Link } from '../net/link.js';
import { lineChannel } from '../net/link-channels.js';
import { TokenError } from '../proxies/session-tokens.js';
import { messageOf } from '../wire/errors.js';
import { accept, dial } from './handshake.js';
import type { Member, Membership } from './membership.js';
import { ElsewhereError, type Handlers, type NodeLink, type NodeMethods } from './methods.js';

/** How long a question to all nodes waits for the slowest. */
const GATHER_SECONDS = 2;
const NEVER = new AbortController().signal;

type Name = keyof NodeMethods;
type Asking<N extends Name> = AskOptions<NodeMethods[N]['step']>;

/** Keeps a link open to every other node, and answers on those that they open. */
export class Peers extends EventEmitter<{ linked: [NodeLink]; unlinked: []; change: [] }> {
  private readonly handlers: Handlers = {};
  /** By public key, since a node that restarts keeps its id. */
  private readonly dialled = new Map<string, { link?: NodeLink; attempt: Promise<void> }>();
  private readonly accepted = new Set<NodeLink>();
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

  get links(): NodeLink[] {
    return [...this.dialled.values()].flatMap(({ link }) => link ?? []);
  }

  /** Those that can be asked now, this one among them. */
  reachable(role: NodeRole): Member[] {
    const { members, self } = this.membership;
    const others = members.filter(({ publicKey }) => this.dialled.get(publicKey)?.link);
    return [self, ...others].filter(({ roles }) => roles.includes(role));
  }

  /** Those that take new work, in an order that spreads it. */
  candidates(role: NodeRole): Member[] {
    const nodes = this.reachable(role).filter(({ draining }) => !draining);
    return rotated(nodes, Math.floor(Math.random() * nodes.length));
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
    params: NodeMethods[N]['params'],
    asking: Asking<N> = {},
  ): Promise<NodeMethods[N]['result']> {
    if (node.id === this.membership.self.id) return this.askSelf(name, params, asking);
    const link = this.dialled.get(node.publicKey)?.link;
    if (!link?.isOpen) throw new ElsewhereError('There is no link to that node.');
    return link.ask(name, params, asking);
  }

  /** Waits for a node of that role which takes the request. */
  async askAny<N extends Name>(
    role: NodeRole,
    name: N,
    params: NodeMethods[N]['params'],
    asking: Asking<N> = {},
  ): Promise<NodeMethods[N]['result']> {
    for (;;) {
      for (const node of this.candidates(role)) {
        try {
          return await this.ask(node, name, params, asking);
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
    params: NodeMethods[N]['params'],
  ): Promise<[Member, NodeMethods[N]['result']][]> {
    const answers: [Member, NodeMethods[N]['result']][] = [];
    const nodes = new Set(roles.flatMap((role) => this.reachable(role)));
    await withDeadline(GATHER_SECONDS, NEVER, (signal) =>
      Promise.allSettled(
        [...nodes].map(async (node) => answers.push([node, await this.ask(node, name, params, { signal })])),
      ),
    );
    return answers;
  }

  upgrade(request: IncomingMessage, socket: Duplex): void {
    socket.on('error', () => {});
    const admit = async (): Promise<void> => {
      const secure = await accept(this.membership, request, socket);
      if (!secure || this.isClosed) return void socket.destroy();
      const link = this.linkOver(secure);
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

  private linkOver(socket: Socket): NodeLink {
    const { handlers, silenceMs } = this;
    const errors = { elsewhere: ElsewhereError, token: TokenError };
    return new Link(lineChannel(socket), { silenceMs, schemas: 'trusted', handlers, unserved, errors });
  }

  private askSelf<N extends Name>(
    name: N,
    params: NodeMethods[N]['params'],
    { signal = NEVER, onStep, onAsked }: Asking<N>,
  ): NodeMethods[N]['result'] | Promise<NodeMethods[N]['result']> {
    const asker = { closed: new Promise<void>(() => {}), tell: () => {} };
    const confirm = async (step: NodeMethods[N]['step']): Promise<void> => void (await onStep?.(step));
    const handler = this.handlers[name];
    if (!handler) throw unserved(name);
    return handler(params, {
      asker,
      signal,
      confirm,
      listen: (onInput) => onAsked?.(onInput),
      report: (step) => onStep?.(step),
    });
  }

  private reconcile(): void {
    if (this.isClosed) return;
    const { members, self } = this.membership;
    const others = members.filter(({ id, roles }) => id !== self.id && roles.length > 0);
    for (const [key, { link }] of this.dialled)
      if (!others.some(({ publicKey }) => publicKey === key)) link?.cut();
    for (const peer of others)
      if (!this.dialled.has(peer.publicKey))
        this.dialled.set(peer.publicKey, { attempt: this.connect(peer) });
    this.emit('change');
  }

  private async connect(peer: Member): Promise<void> {
    try {
      const link = this.linkOver(await dial(this.membership, peer));
      if (this.isClosed) return link.cut();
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

function unserved(name: string): Error {
  return new ElsewhereError(`This node does not serve ${name}.`);
}

function rotated<Item>(items: Item[], by: number): Item[] {
  return [...items.slice(by), ...items.slice(0, by)];
}
