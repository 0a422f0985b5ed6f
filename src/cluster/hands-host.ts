import { setMaxListeners } from 'node:events';
import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { startChores } from '../base/chores.js';
import { anyOf } from '../base/deadline.js';
import type { Hand, Visit } from '../hands/hand.js';
import type { SandboxPool } from '../hands/sandbox/pool.js';
import type { SandboxProvider } from '../hands/sandbox/provider.js';
import { carryStream } from '../net/link-streams.js';
import type { SessionTokens } from '../proxies/session-tokens.js';
import { hasStartedCall } from '../runtime/hand-holders.js';
import type { SessionLog } from '../session/log/log.js';
import { inBatches } from '../store/batches.js';
import { AS_SYSTEM } from '../store/caller.js';
import type { Database } from '../store/database.js';
import { liveNodes } from './membership.js';
import { ElsewhereError, type Handlers, relayedSteps } from './methods.js';
import type { Peers } from './peers.js';

const RECONCILE_MS = 10_000;
const DRAIN_STEP_MS = 50;

interface Parts {
  hands: SandboxPool;
  provider: SandboxProvider;
  peers: Peers;
  database: Database;
  log: SessionLog;
  tokens: SessionTokens;
  logger: Logger;
  /** How long sandboxes are kept for this node while it is cut off, or restarting. */
  graceMs: number;
}

/** Runs the sandboxes of the hands that are this node's. A hand is the first asker's, for as long as that node's lease runs. */
export class HandsHost {
  /** Aborts when the node stops being able to act for its hands. Until `begin`, it cannot. */
  private tenure = new AbortController();
  private killing: NodeJS.Timeout | undefined;
  private stopReconciling = (): void => {};
  private isDraining = false;
  private readonly visits = new Set<Duplex>();

  constructor(private readonly parts: Parts) {
    this.suspend();
    parts.peers.membership.room = () => parts.hands.room;
  }

  readonly handlers: Handlers = {
    'hand.execute': ({ name, input, call, ...about }, answering) =>
      this.use(about, call.generation === undefined, (hand, tenure) =>
        anyOf([answering.signal, tenure], (either) =>
          hand.execute(name, input, { ...call, signal: either, ...relayedSteps(answering) }),
        ),
      ),
    'hand.cancel': ({ call, ...about }) => this.use(about, false, (hand) => hand.cancel(call)),
    'hand.output': ({ request, ...about }, { signal }) =>
      this.use(about, false, async (hand) => ({ piece: await hand.output?.(request, signal) })),
    'hand.checkpoint': ({ generation, calls, ...about }) =>
      this.use(about, false, (hand) => hand.checkpoint(generation, calls)),
    'hand.visit': async ({ hand, visit }, answering) =>
      carryStream(await this.visit(hand.id, visit, answering.signal), answering),
    'hand.idle': (hand) => void this.parts.hands.of(hand).idle(),
    'hands.waiting': (held) => this.parts.hands.waitingForRoom(held),
    'hands.rest': async (held) => void (await this.parts.hands.rest(held)),
    'hands.destroy': async (ids) => void (await this.parts.hands.destroy(ids)),
    'sandbox.refusal': (config) => this.parts.provider.refusalOf(config),
    'sandbox.disk': () => this.parts.provider.diskUse?.(),
    'sandbox.system': (config) => this.parts.provider.systemFor?.(config),
  };

  async begin(): Promise<void> {
    const { peers, provider, logger, graceMs } = this.parts;
    const failed = (error: unknown): void =>
      logger.error({ err: error }, 'could not look after the sandboxes');
    const killAll = async (): Promise<void> => {
      for (const id of provider.isShared ? [] : await provider.list()) await provider.sandbox(id).destroy();
    };
    peers.membership.on('lapsed', () => {
      this.suspend();
      this.killing = setTimeout(() => killAll().catch(failed), graceMs);
    });
    peers.membership.on('regained', () => this.resume().catch(failed));
    this.stopReconciling = startChores(RECONCILE_MS, logger, { hands: () => this.reconcile() });
    await this.resume();
  }

  /** Each sandbox is saved and given up once no command runs in it. With no node to take them, they wait for a restart. */
  async drain(deadline: AbortSignal): Promise<void> {
    const { hands, peers, provider, log, graceMs } = this.parts;
    this.isDraining = true;
    this.stopReconciling();
    for (const visit of this.visits) visit.destroy();
    const hasHeir = (): boolean => peers.reachable('hands').some(({ draining }) => !draining);
    while (!provider.isShared && hands.inUse.length > 0 && hasHeir() && !deadline.aborted) {
      await Promise.all(
        hands.inUse.map((id) =>
          hands.reap(
            id,
            'its node was shutting down',
            async (session) => !hasStartedCall(await log.getHead(session.id, AS_SYSTEM), id),
          ),
        ),
      );
      await sleep(DRAIN_STEP_MS);
    }
    if (!provider.isShared && hands.inUse.length > 0) peers.membership.keepPlaceMs = graceMs;
    this.suspend();
    clearTimeout(this.killing);
  }

  /** Cuts every sandbox off, from harnesses and from the network. */
  private suspend(): void {
    this.tenure.abort(new ElsewhereError('This node cannot act for its hands now.'));
    this.parts.hands.detach();
  }

  /** Finds again the sandboxes of the hands that no other node took meanwhile, and ends the rest. */
  private async resume(): Promise<void> {
    const { hands, peers } = this.parts;
    clearTimeout(this.killing);
    await hands.recover();
    if (!peers.membership.holdsLease) return this.suspend();
    // Two of these can overlap, and a tenure that was replaced would never abort.
    if (this.isDraining || !this.tenure.signal.aborted) return;
    this.tenure = new AbortController();
    setMaxListeners(0, this.tenure.signal);
  }

  private async use<Result>(
    { token, handId }: { token: string; handId: string },
    isNewCall: boolean,
    action: (hand: Hand, tenure: AbortSignal) => Promise<Result>,
  ): Promise<Result> {
    const { hands, tokens } = this.parts;
    const { signal } = this.tenure;
    const held = await tokens.handOf(token, handId);
    await this.claim(handId, isNewCall, signal);
    // What a sandbox that was cut off seems to answer is not what came of the call.
    return action(hands.of(held), signal).finally(() => signal.throwIfAborted());
  }

  private async visit(handId: string, visit: Visit, signal: AbortSignal): Promise<Duplex | undefined> {
    const { hands } = this.parts;
    if (visit.presence !== 'wakes' && (this.isDraining || !hands.has(handId))) return undefined;
    await this.claim(handId, true, this.tenure.signal);
    const stream = await hands.visit(handId, visit, signal);
    if (stream) this.visits.add(stream.once('close', () => this.visits.delete(stream)));
    return stream;
  }

  /** Throws unless the hand is this node's to act for, or can be made so. */
  private async claim(handId: string, isNewCall: boolean, signal: AbortSignal): Promise<void> {
    const { hands, peers } = this.parts;
    if (this.isDraining && !hands.has(handId)) await this.setOwner(handId, null);
    if (this.isDraining && (isNewCall || !hands.has(handId)))
      throw new ElsewhereError('This node is shutting down.');
    signal.throwIfAborted();
    if (
      !peers.membership.holdsLease ||
      !(hands.has(handId) || (await this.setOwner(handId, peers.membership.self.id)))
    )
      throw new ElsewhereError('This hand is on another node.');
    signal.throwIfAborted();
  }

  /** Unless it is another live node's. */
  private async setOwner(handId: string, node: string | null): Promise<boolean> {
    const { database, peers } = this.parts;
    const others = liveNodes(database.read).select('id').where('id', '!=', peers.membership.self.id);
    const changed = await database.write((sql) =>
      sql
        .updateTable('hands')
        .set({ node })
        .where('id', '=', handId)
        .where((row) => row.or([row('node', 'is', null), row('node', 'not in', others)]))
        .returning('id')
        .execute(),
    );
    return changed.length > 0;
  }

  /** Makes up for news that never came: of a hand that was deleted, or taken as this node's lease came back. */
  private async reconcile(): Promise<void> {
    const { hands, database, peers } = this.parts;
    if (this.tenure.signal.aborted && peers.membership.holdsLease) return this.resume();
    for (const ids of inBatches(hands.inUse)) {
      const rows = database.read.selectFrom('hands').select('id').where('id', 'in', ids);
      const own = new Set(
        (await rows.where('node', '=', peers.membership.self.id).execute()).map(({ id }) => id),
      );
      await hands.destroy(ids.filter((id) => !own.has(id)));
    }
  }
}
