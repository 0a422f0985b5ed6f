import type { HandRecord } from '../hand.js';

type Applicant = Pick<HandRecord, 'id' | 'workspaceId'>;

/** Places for live sandboxes. When none is free, hands wait, and the workspace with the fewest places goes first. */
export class Capacity {
  /** The workspace of each hand that has a place. */
  private readonly holders = new Map<string, string>();
  /** Hands whose sandboxes cannot be saved, and so cannot end. They keep no other from a place. */
  private readonly aside = new Set<string>();
  private readonly queue = new Map<string, { hand: Applicant; admit(): void }>();

  /** `onShortage` is called when a hand has to wait. */
  constructor(
    private readonly places: number,
    private readonly onShortage: () => void,
  ) {}

  get taken(): number {
    return this.holders.size;
  }

  get waiting(): number {
    return this.queue.size;
  }

  isWaiting(handId: string): boolean {
    return this.queue.has(handId);
  }

  async acquire(hand: Applicant, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    if (this.holders.size < this.places) return this.occupy(hand);
    await new Promise<void>((resolve, reject) => {
      const leave = (): void => {
        this.queue.delete(hand.id);
        reject(signal.reason);
      };
      const admit = (): void => {
        signal.removeEventListener('abort', leave);
        resolve();
      };
      signal.addEventListener('abort', leave, { once: true });
      this.queue.set(hand.id, { hand, admit });
      this.onShortage();
    });
  }

  /** For a sandbox that is running already. */
  occupy({ id, workspaceId }: Applicant): void {
    this.holders.set(id, workspaceId);
  }

  /** Only as many as there are places, so that a broken store cannot fill the machine. */
  setAside(handId: string): void {
    if (this.aside.size >= this.places) return;
    this.release(handId);
    this.aside.add(handId);
  }

  release(handId: string): void {
    this.aside.delete(handId);
    this.holders.delete(handId);
    while (this.queue.size > 0 && this.holders.size < this.places) this.admitNext();
  }

  /** Among equals, the one that has waited longest. */
  private admitNext(): void {
    const held = new Map<string, number>();
    for (const workspaceId of this.holders.values()) held.set(workspaceId, (held.get(workspaceId) ?? 0) + 1);
    const placesOf = ({ workspaceId }: Applicant): number => held.get(workspaceId) ?? 0;
    const { hand, admit } = [...this.queue.values()].reduce((best, each) =>
      placesOf(each.hand) < placesOf(best.hand) ? each : best,
    );
    this.queue.delete(hand.id);
    this.occupy(hand);
    admit();
  }
}
