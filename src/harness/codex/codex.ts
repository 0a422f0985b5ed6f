import { LRUCache } from 'lru-cache';
import type { HarnessContext } from '../harness.js';
import type { Jails } from '../jail/jails.js';
import { KeptReady } from '../jail/kept-ready.js';
import { runVendor } from '../vendor/vendor-harness.js';
import { CodexProcess } from './process.js';
import { CodexRequests } from './requests.js';
import { replacedIn } from './tools.js';

const MODELS_KEPT_READY = 3;

export class Codex {
  /** By model, since that decides Codex's prompt and tools. */
  private readonly ready = new LRUCache<string, KeptReady<CodexProcess>>({
    max: MODELS_KEPT_READY,
    dispose: (kept) => void kept.close(),
  });

  constructor(
    private readonly jails: Jails,
    private readonly folder: string,
  ) {}

  run(context: HarnessContext): Promise<void> {
    return runVendor(context, {
      title: 'Codex',
      // A session can gain a hand in the middle of a turn.
      get replaces() {
        return replacedIn(context);
      },
      start: async (relay) => {
        const kept = this.keptFor(context.session.agent.model.id, context.model.window);
        const codex = kept.take();
        codex.serve(new CodexRequests(relay, () => kept.refill()));
        return codex;
      },
    });
  }

  async close(): Promise<void> {
    await Promise.all([...this.ready.values()].map((kept) => kept.close()));
  }

  private keptFor(id: string, window: number): KeptReady<CodexProcess> {
    const key = `${window} ${id}`;
    const kept =
      this.ready.get(key) ?? new KeptReady(() => new CodexProcess(this.jails, this.folder, { id, window }));
    this.ready.set(key, kept);
    return kept;
  }
}
