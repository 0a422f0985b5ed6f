// Who may see a preview. A key is traded for a link, and the link, once, for a cookie that opens one origin alone.

import type { Audit } from '../../catalog/audit.js';
import { actorOf, type Principal } from '../../catalog/keys.js';
import type { SignIns } from '../../catalog/sign-ins.js';
import type { SessionLog } from '../../session/log/log.js';
import type { SessionHead } from '../../session/session.js';
import { ifFound, invalid } from '../../wire/errors.js';
import { noSuchHand } from '../../wire/hands.js';
import type { HandPort, PreviewLink } from '../../wire/ports.js';
import { fromNow } from '../../wire/time.js';
import { domainFor, labelFor, labelIn, originAt } from './origins.js';

/** The one path of a preview's origin that is Cuttle's. */
export const ENTRANCE = '/.cuttle/enter';
export const COOKIE_SECONDS = 12 * 3600;
const LINK_MS = 5 * 60_000;

/** A link's token and a cookie both have this form. What they claim is in the clear, and the secret holds only for that. */
const PASS = /^((\w+)\.([\w-]+)\.(\d+)\.([\w-]*))\.([\w-]+)$/;

/** What a valid cookie opens, and for whom. */
export interface Admission extends HandPort {
  principal: Principal;
  sessionId: string;
}

interface Pass extends HandPort {
  claim: string;
  sessionId: string;
  signInId: string;
  secret: string;
}

interface Parts {
  log: SessionLog;
  signIns: SignIns;
  audit: Audit;
  /** Gives a digest in hex that only this installation can make. */
  signOrigin(text: string): string;
  domain: string | undefined;
}

export class Previews {
  constructor(private readonly parts: Parts) {}

  /** Nothing need listen on the port yet. */
  async newLink(
    principal: Principal,
    sessionId: string,
    at: HandPort,
    apiHost: string,
  ): Promise<PreviewLink> {
    const { log, signIns, domain } = this.parts;
    const head = await log.getHead(sessionId, { workspaceId: principal.workspace_id });
    if (head.state.archivedAt !== null) throw invalid('This session is archived, so it has no previews.');
    const label = this.labelOf(head, at);
    const held = head.definition.hands.map(({ name }) => name);
    if (label === undefined) throw invalid(`hand: ${noSuchHand(at.hand, held)}`);

    const origin = originAt(`${label}.${domainFor(apiHost, domain)}`);
    const claim = [sessionId, at.hand, at.port, principal.signInId ?? ''].join('.');
    const expires_at = fromNow(LINK_MS);
    const secret = await signIns.newPass(principal, `preview link ${origin} ${claim}`, expires_at);
    return { type: 'preview_link', url: `${origin}${ENTRANCE}?token=${claim}.${secret}`, expires_at };
  }

  /** Spends a link's token, and gives the cookie's value. */
  async enter(host: string, token: string, ip: string): Promise<string | undefined> {
    const { signIns, audit } = this.parts;
    const pass = parsePass(token);
    if (!pass) return undefined;
    const scope = `${originAt(host)} ${pass.claim}`;
    const principal = await signIns.spendPass(`preview link ${scope}`, pass.secret);
    if (!principal) return undefined;
    const { sessionId, hand, port } = pass;
    const source = { workspaceId: principal.workspace_id, actor: actorOf(principal), key_id: principal.id };
    await audit.visited({ ...source, via: 'api', ip }, sessionId, { action: 'preview_opened', hand, port });
    return `${pass.claim}.${await signIns.newPass(principal, `preview ${scope}`, fromNow(COOKIE_SECONDS * 1000))}`;
  }

  /** A cookie holds only as long as its key's right to write, its sign-in, its session and that session's hold on the hand. */
  async admit(host: string, cookie: string): Promise<Admission | undefined> {
    const { log, signIns } = this.parts;
    const pass = parsePass(cookie);
    if (!pass) return undefined;
    const { claim, secret, signInId, sessionId, hand, port } = pass;
    const principal = await signIns.holderOfPass(`preview ${originAt(host)} ${claim}`, secret);
    if (!principal || principal.role === 'read_only') return undefined;
    const [isSignedIn, head] = await Promise.all([
      signInId === '' || signIns.lasts(signInId),
      ifFound(log.getHead(sessionId, { workspaceId: principal.workspace_id })),
    ]);
    const isOpen = head?.state.archivedAt === null && this.labelOf(head, pass) === labelIn(host);
    return isSignedIn && isOpen ? { principal, sessionId, hand, port } : undefined;
  }

  private labelOf({ id, definition }: SessionHead, { hand, port }: HandPort): string | undefined {
    const held = definition.hands.find(({ name }) => name === hand);
    return held && labelFor(port, this.parts.signOrigin(`${id} ${held.id} ${port}`));
  }
}

function parsePass(text: string): Pass | undefined {
  const [, claim, sessionId = '', hand = '', port, signInId = '', secret = ''] = PASS.exec(text) ?? [];
  return claim === undefined ? undefined : { claim, sessionId, hand, port: Number(port), signInId, secret };
}
