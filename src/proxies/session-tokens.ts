import { timingSafeEqual } from 'node:crypto';
import type { Cipher } from '../base/cipher.js';
import type { HeldHand } from '../session/held-hand.js';
import type { SessionLog } from '../session/log/log.js';
import type { Bearer, SessionHead } from '../session/session.js';
import { agentOf, handsOf, mayReach } from '../session/state/thread-agents.js';
import { AS_SYSTEM } from '../store/caller.js';
import { ifFound } from '../wire/errors.js';

const LIFETIME_MS = 5 * 60_000;

export class TokenError extends Error {}

/** All that a harness is given to reach the proxies. One is good for one thread, one epoch and a few minutes. */
export class SessionTokens {
  constructor(
    private readonly cipher: Cipher,
    private readonly log: SessionLog,
  ) {}

  issue({ id, epoch, threadId }: Bearer): string {
    const claims = `${id}.${threadId}.${epoch}.${Date.now() + LIFETIME_MS}`;
    return `${claims}.${this.cipher.sign(claims, 'session token')}`;
  }

  /** The session as the store has it, with the thread's agent for its own. A proxy takes nothing else on a harness's word. */
  async verify(token: string): Promise<SessionHead> {
    const { head, threadId } = await this.open(token);
    return { ...head, definition: { ...head.definition, agent: agentOf(head, threadId) } };
  }

  /** One of the hands that the token's thread may use. */
  async handOf(token: string, handId: string): Promise<HeldHand> {
    const { head, threadId } = await this.open(token);
    const hand = handsOf(head, threadId).find(({ id }) => id === handId);
    if (!hand || !mayReach(head, threadId, hand.name))
      throw new TokenError('This session token is not for that hand.');
    return hand;
  }

  private async open(token: string): Promise<{ head: SessionHead; threadId: string }> {
    const [id = '', threadId = '', epoch, expires, signature = ''] = token.split('.');
    const expected = this.cipher.sign(`${id}.${threadId}.${epoch}.${expires}`, 'session token');
    const genuine =
      /^[0-9a-f]{64}$/.test(signature) && timingSafeEqual(Buffer.from(signature), Buffer.from(expected));
    const head =
      genuine && Number(expires) > Date.now() ? await ifFound(this.log.getHead(id, AS_SYSTEM)) : undefined;
    // An epoch that has only just been started may not be readable yet, so a newer one passes.
    if (!head || Number(epoch) < head.epoch)
      throw new TokenError('This session token is forged, expired or of an old epoch.');
    if (threadId !== head.definition.primaryThreadId && !Object.hasOwn(head.state.threads, threadId))
      throw new TokenError('This session token is of a thread that has closed.');
    return { head, threadId };
  }
}
