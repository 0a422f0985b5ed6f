import type { ModelEntry } from './provider-config.js';
import type { ModelInfo } from './providers/upstream.js';

/** A server can be restarted with another window. Its word is asked for again when it is this old, and wanted. */
const FRESH_MS = 600_000;
const AFTER_SILENCE_MS = 60_000;

/** What is known of one model's limits: from the config, from its provider, and from its overflows. */
export class ModelLimits {
  private info: ModelInfo = {};
  private refusedOver: number | undefined;
  private staleAt = 0;

  /** `describe` gives nothing if the provider does not answer. */
  constructor(
    private readonly entry: ModelEntry,
    private readonly describe: () => Promise<ModelInfo | undefined>,
  ) {}

  /** The config overrides what the provider publishes, but cannot make it take what it has refused. */
  get window(): number | undefined {
    const stated = this.entry.window ?? this.info.window;
    return stated && this.refusedOver ? Math.min(stated, this.refusedOver) : (stated ?? this.refusedOver);
  }

  /** The most to ask for, given what would be `usual`. */
  output(usual: number | undefined): number | undefined {
    return this.entry.max_output_tokens ?? (usual && Math.min(usual, this.info.maxOutputTokens ?? usual));
  }

  learn(window: number): void {
    this.refusedOver = window;
  }

  /** Starts to ask the provider, behind whatever request is about to leave. */
  refreshIfStale(): void {
    if (Date.now() < this.staleAt) return;
    this.staleAt = Date.now() + AFTER_SILENCE_MS;
    setImmediate(() => this.refresh());
  }

  async refresh(): Promise<void> {
    const info = await this.describe();
    if (!info) return;
    if (this.info.window && info.window && info.window !== this.info.window) this.refusedOver = undefined;
    if (info.binding && info.window) this.refusedOver = info.window;
    this.info = { ...info, window: info.window ?? this.info.window };
    this.staleAt = Date.now() + FRESH_MS;
  }
}
