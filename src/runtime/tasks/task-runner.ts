import { startTurn } from '../../session/rules/turns.js';
import { openTasksOf, pressingNewsOf } from '../../session/state/tasks.js';
import type { Runners } from '../effects/tool-effects.js';
import type { Run } from '../run.js';
import type { Toolbox } from '../toolbox.js';
import { AsyncCalls } from './async-calls.js';
import { readNews, tellNews } from './news.js';
import { RunningScripts, type ScriptParts } from './running-scripts.js';

/** Keeps a thread's calls and scripts going for a whole run, whatever its harness is doing. */
export class TaskRunner {
  readonly calls: AsyncCalls;
  readonly scripts: RunningScripts;

  constructor(
    private readonly run: Run,
    toolbox: Toolbox,
    runners: Runners,
    parts: ScriptParts,
  ) {
    this.calls = new AsyncCalls(run, toolbox, runners);
    this.scripts = new RunningScripts(run, toolbox, parts);
  }

  /** Runs the harness. For as long as a task is open, each message or piece of news then starts another turn, with no idle between. */
  async around(harness: () => Promise<void>): Promise<void> {
    const { run } = this;
    await this.calls.load();
    run.signal.throwIfAborted();
    run.claim.on('change', this.look);
    run.signal.addEventListener('abort', () => run.claim.off('change', this.look));
    this.look();
    do {
      await harness().catch((error: unknown) => (run.thread.hasYielded ? undefined : Promise.reject(error)));
    } while (await this.nextTurn());
  }

  private readonly look = (): void => {
    if (this.run.signal.aborted) return;
    this.calls.look();
    this.scripts.look();
  };

  /** Says whether there is one. */
  private async nextTurn(): Promise<boolean> {
    const { run } = this;
    if (run.thread.refusal) return false;
    while (pressingNewsOf(run.thread).length === 0) {
      if (openTasksOf(run.thread).length === 0) return false;
      if (run.hasPrompt) break;
      await run.awaitClient();
    }
    const news = await readNews(run);
    await run.stage((thread) => {
      startTurn(thread);
      tellNews(thread, news);
    });
    run.followTurn();
    return true;
  }
}
