import Counter from 'prom-client/lib/counter.js';
import Gauge from 'prom-client/lib/gauge.js';
import Histogram from 'prom-client/lib/histogram.js';
import Registry from 'prom-client/lib/registry.js';
import { UsageMetrics } from './usage-metrics.js';

const TIMINGS = {
  first_token: "From taking up a user's message to the model's first output",
  queue_delay: 'From a wake to a harness holding the session',
  provision: 'Making a sandbox, with the restoring of its files',
  checkpoint: "Saving a sandbox's files",
};

const BUCKETS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60];
const PARTS = ['harness', 'sandbox', 'model'] as const;

type Timing = keyof typeof TIMINGS;

/** What `/metrics` shows. Only the labels of usage hold ids, and none holds a name or any content. */
export class Metrics {
  private readonly registry = new Registry();
  private readonly timings = new Map<string, Histogram>();
  private readonly recoveries = new Counter({
    name: 'cuttle_recoveries_total',
    help: 'Sessions taken over in mid-turn, sandboxes lost, and model requests tried again',
    labelNames: ['part'],
    registers: [this.registry],
  });
  readonly usage = new UsageMetrics(this.registry);

  constructor() {
    for (const [name, help] of Object.entries(TIMINGS)) {
      this.timings.set(
        name,
        new Histogram({ name: `cuttle_${name}_seconds`, help, buckets: BUCKETS, registers: [this.registry] }),
      );
    }
    for (const part of PARTS) this.recoveries.inc({ part }, 0);
    this.gauge('resident_memory_bytes', "The server's own memory", () => process.memoryUsage.rss());
  }

  observe(timing: Timing, millis: number): void {
    this.timings.get(timing)?.observe(millis / 1000);
  }

  /** Times work that succeeds. */
  async time<Result>(timing: Timing, work: () => Promise<Result>): Promise<Result> {
    const start = performance.now();
    const result = await work();
    this.observe(timing, performance.now() - start);
    return result;
  }

  recovered(part: (typeof PARTS)[number]): void {
    this.recoveries.inc({ part });
  }

  gauge(name: string, help: string, read: () => number): void {
    const gauge: Gauge = new Gauge({
      name: `cuttle_${name}`,
      help,
      registers: [this.registry],
      collect: () => gauge.set(read()),
    });
  }

  async render(): Promise<{ contentType: string; text: string }> {
    return { contentType: this.registry.contentType, text: await this.registry.metrics() };
  }
}
