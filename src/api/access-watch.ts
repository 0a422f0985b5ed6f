import type { Principal } from '../catalog/keys.js';

/** A timer cannot be set for months, and does not follow a clock that is corrected. */
const LONGEST_TIMER_MS = 600_000;

/** Ends what a client holds open, such as a stream or a terminal, when its access ends. */
export class AccessWatch {
  private readonly watched = new Set<{ principal: Principal; end(): void }>();

  constructor(private readonly hasAccess: (principal: Principal) => Promise<boolean>) {}

  /** Gives the way to stop watching. Access is checked at once, since it may have ended after the request was let in. */
  watch(principal: Principal, end: () => void): () => void {
    const entry = { principal, end };
    let timer: NodeJS.Timeout | undefined;
    const endAt = (expiry: number): void => {
      const wait = Math.min(expiry - Date.now(), LONGEST_TIMER_MS);
      timer = setTimeout(() => (Date.now() < expiry ? endAt(expiry) : end()), wait).unref();
    };
    if (principal.expires_at !== null) endAt(Date.parse(principal.expires_at));
    this.watched.add(entry);
    void this.lasts(principal).then((lasts) => lasts || !this.watched.has(entry) || end());
    return () => {
      clearTimeout(timer);
      this.watched.delete(entry);
    };
  }

  /** `id` is that of a key, a workspace or a sign-in. */
  revoked(id: string): void {
    for (const { principal, end } of this.watched)
      if ([principal.id, principal.workspace_id, principal.signInId].includes(id)) end();
  }

  /** For a node that may have missed the news of a revocation. It asks once for each key or sign-in. */
  async recheck(): Promise<void> {
    const answers = new Map<string, boolean>();
    for (const entry of [...this.watched]) {
      const { id, signInId, role } = entry.principal;
      const holder = `${signInId ?? id} ${role}`;
      if (!answers.has(holder)) answers.set(holder, await this.lasts(entry.principal));
      if (!answers.get(holder) && this.watched.has(entry)) entry.end();
    }
  }

  /** A database that does not answer ends nothing. */
  private lasts(principal: Principal): Promise<boolean> {
    return this.hasAccess(principal).catch(() => true);
  }
}
