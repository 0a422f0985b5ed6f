import type { Logger } from 'pino';
import type { Waker } from '../harness/harness.js';
import type { Staged } from '../session/log/log.js';
import type { Holdings, SessionRef } from './holdings.js';
import type { Member } from './membership.js';
import type { Peers } from './peers.js';

/** A node that is frozen keeps a session from the others for no longer than this. */
const ANSWER_MS = 1000;

/** Tells the node that holds a session of its work, or else offers it to each harness node until one takes it. */
export class Wakes implements Waker {
  /** Set if this node runs harnesses. */
  runHere?: (session: SessionRef, claimed: Staged<unknown>) => void;

  constructor(private readonly parts: { holdings: Holdings; peers: Peers; logger: Logger }) {}

  /** If this fails, the harness nodes find the session by its row. */
  wake(sessionId: string, claimed?: Staged<unknown>): void {
    const { peers, logger } = this.parts;
    if (this.runHere && claimed?.head.holder === peers.membership.self.id)
      this.runHere(claimed.head, claimed);
    else
      this.send(sessionId, claimed).catch((error: unknown) =>
        logger.warn({ session: sessionId, err: error }, 'could not pass on a wake'),
      );
  }

  private async send(id: string, claimed?: Staged<unknown>): Promise<void> {
    const { holdings, peers } = this.parts;
    await claimed?.durable;
    const found = claimed?.head ?? (await holdings.find(id));
    if (!found) return;
    const { workspaceId, holder } = found;
    const ask = (node: Member, method: 'session.wake' | 'session.offer') =>
      peers.ask(node, method, { id, workspaceId }, { signal: AbortSignal.timeout(ANSWER_MS) });

    const holding = peers.reachable('harness').find((node) => node.id === holder);
    if (holding) return void (await ask(holding, 'session.wake'));
    if (holder) await holdings.releaseIfGone(holder);
    for (const node of peers.candidates('harness'))
      if (await ask(node, 'session.offer').catch(() => false)) return;
  }
}
