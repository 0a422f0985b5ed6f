import { settledBy } from '../base/deadline.js';
import type { Orchestrator } from '../runtime/orchestrator.js';
import { now } from '../wire/time.js';
import type { Membership } from './membership.js';
import type { Jobs, Taker } from './queues.js';
import type { WakeJob, Wakes } from './wakes.js';

const SHARE_EVERY_MS = 500;

interface Parts {
  orchestrator: Orchestrator;
  jobs: Jobs<WakeJob>;
  wakes: Wakes;
  membership: Membership;
  maxSessions: number;
}

/** Runs the sessions that the queue gives this node, and hands them back when it cannot keep them. */
export class HarnessHost {
  /** The workspace of each session that is being run. */
  private readonly running = new Map<string, string>();
  private readonly jobs = new Set<Promise<void>>();
  private readonly taker: Taker;
  private readonly sharing = setInterval(() => this.share().catch(() => {}), SHARE_EVERY_MS);
  private isDraining = false;

  constructor(private readonly parts: Parts) {
    const { jobs, wakes, membership, orchestrator, maxSessions } = parts;
    this.taker = jobs.work(maxSessions, (name, wake) => {
      const job = name === 'timer' ? wakes.add(wake) : this.run(wake);
      this.jobs.add(job);
      return job.finally(() => this.jobs.delete(job));
    });
    // The queue may still be in reach when the database is not.
    membership.on('lapsed', () => {
      this.taker.pause();
      for (const id of this.running.keys()) orchestrator.letGo(id, 'now');
    });
    membership.on('regained', () => this.isDraining || this.taker.resume());
  }

  get sessions(): string[] {
    return this.parts.membership.holdsLease ? [...this.running.keys()] : [];
  }

  /** Each session leaves once no model request or MCP call of its own is in flight, or else at the deadline. */
  async drain(deadline: AbortSignal): Promise<void> {
    const { orchestrator } = this.parts;
    this.isDraining = true;
    clearInterval(this.sharing);
    this.taker.pause();
    for (const id of this.running.keys()) orchestrator.letGo(id, 'soon');
    await settledBy(deadline, this.jobs);
    for (const id of this.running.keys()) orchestrator.letGo(id, 'now');
  }

  private async run(wake: WakeJob): Promise<void> {
    const { orchestrator, wakes, membership } = this.parts;
    if (this.isDraining || !membership.holdsLease) return wakes.add(wake);
    this.running.set(wake.sessionId, wake.workspaceId);
    const resumeAt = await orchestrator
      .run(wake.sessionId)
      .finally(() => this.running.delete(wake.sessionId));
    if (resumeAt !== undefined) await (resumeAt > now() ? wakes.addAt(wake, resumeAt) : wakes.add(wake));
  }

  /** A turn can last for hours. So when this node is full, the workspace with the most here gives way to one with fewer. */
  private async share(): Promise<void> {
    const { jobs, orchestrator, maxSessions } = this.parts;
    const waiting = this.running.size >= maxSessions ? await jobs.upcoming() : [];
    if (waiting.length === 0) return;
    const held = new Map<string, string[]>();
    for (const [id, workspaceId] of this.running) {
      if (!held.get(workspaceId)?.push(id)) held.set(workspaceId, [id]);
    }
    const [most = []] = [...held.values()].sort((a, b) => b.length - a.length);
    if (waiting.every(({ workspaceId }) => most.length <= (held.get(workspaceId)?.length ?? 0) + 1)) return;
    const leaver = most.find((id) => orchestrator.canLeave(id)) ?? most[0];
    if (leaver) orchestrator.letGo(leaver, 'soon');
  }
}
