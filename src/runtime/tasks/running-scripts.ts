import { inputFrom } from '../../model/providers/response.js';
import { type NewEvent, scriptCallKey } from '../../session/events.js';
import { abandonScript, notePrinted } from '../../session/rules/tasks.js';
import { isAtBudget } from '../../session/state/budget.js';
import { type OpenScriptState, scriptNamed, type TaskState } from '../../session/state/tasks.js';
import { messageOf } from '../../wire/errors.js';
import { toolInput } from '../agent-tools.js';
import type { Run } from '../run.js';
import type { PausedScripts } from '../scripts/paused-scripts.js';
import { printedBy } from '../scripts/printout.js';
import type { OpenScript } from '../scripts/script.js';
import type { Toolbox } from '../toolbox.js';
import { type ScriptCall, ScriptPlayer } from './script-player.js';

/** Of one script. Further calls wait in it, and are in no log, so a session's stored state stays small. */
const MAX_OPEN_CALLS = 64;

export interface ScriptParts {
  openScript: OpenScript;
  pausedScripts: PausedScripts;
}

/** A run's scripts. Each is given its results as they are logged, and what it does next is logged in turn. */
export class RunningScripts {
  private readonly players = new Map<string, ScriptPlayer>();
  private readonly stepping = new Set<string>();

  constructor(
    private readonly run: Run,
    private readonly toolbox: Toolbox,
    private readonly parts: ScriptParts,
  ) {
    run.stopped.then((stop) => stop !== 'waiting' && this.release((player) => player.close()));
  }

  /** Steps each script that can go on. At the budget, none does. */
  look(): void {
    const { run, players, stepping } = this;
    for (const [id, player] of players) {
      if (scriptNamed(run.thread, id)) continue;
      players.delete(id);
      player.close();
    }
    for (const script of isAtBudget(run.claim.head) ? [] : (run.thread.scripts ?? [])) {
      const results = script.made - openCallsOf(run.thread, script.id);
      if (stepping.has(script.id) || players.get(script.id)?.given.results === results) continue;
      stepping.add(script.id);
      run.beside(() => this.step(script).finally(() => stepping.delete(script.id)));
    }
  }

  /** Call it once the run has stopped to wait, and that is on disk. */
  pause(): void {
    this.release((player) => this.parts.pausedScripts.keep(this.run.claim.head.id, player));
  }

  private release(dispose: (player: ScriptPlayer) => void): void {
    this.players.forEach(dispose);
    this.players.clear();
  }

  private async step(script: OpenScriptState): Promise<void> {
    const { run } = this;
    const { id } = script;
    const player = this.players.get(id) ?? (await this.load(script));
    const events = await run.claim.slice(run.threadId, { from: player.position });
    try {
      await player.play(events);
    } catch (error) {
      return run.stage((thread) => {
        const open = scriptNamed(thread.state, id);
        if (open) abandonScript(thread, open, messageOf(error));
      });
    }
    const calls = player.unmade.splice(0, MAX_OPEN_CALLS - openCallsOf(run.thread, id));
    const { end, prints } = player;
    const unlogged = prints.slice(script.prints);
    if (calls.length === 0 && unlogged.length === 0 && !end) return;
    const announced = await this.announce(id, calls);
    await run.stage((thread) => {
      if (!scriptNamed(thread.state, id)) return;
      if (unlogged.length > 0 && !end) notePrinted(thread, id, printedBy(unlogged), prints.length);
      for (const event of announced) thread.append(event);
      if (!end) return;
      const made = script.made + calls.length;
      const content = player.report(end, { made, unfinished: openCallsOf(thread.state, id) });
      thread.append({ type: 'script.ended', script: id, content, is_error: 'error' in end });
    });
  }

  private async load({ id, position }: OpenScriptState): Promise<ScriptPlayer> {
    const { claim, threadId, signal } = this.run;
    const [started] = await claim.slice(threadId, { from: position, to: position + 1 });
    if (started?.type !== 'script.started') throw new Error(`The log has no start of ${id}.`);
    signal.throwIfAborted();
    const { pausedScripts, openScript } = this.parts;
    const player =
      pausedScripts.take(claim.head.id, id, ScriptPlayer) ?? new ScriptPlayer(started, openScript);
    this.players.set(id, player);
    return player;
  }

  /** A script's input is held to what a model's is. */
  private async announce(script: string, calls: ScriptCall[]): Promise<NewEvent[]> {
    const proposed = calls.map(({ number, tool, input }) => ({
      key: scriptCallKey(script, number),
      name: tool,
      input: toolInput(inputFrom(JSON.stringify(input ?? {}))),
    }));
    const events = proposed.map(({ name, input, key }, index) =>
      this.toolbox.announce(name, input, key, proposed.slice(0, index)),
    );
    return (await Promise.all(events)).flat();
  }
}

function openCallsOf({ calls }: TaskState, script: string): number {
  return calls.filter(({ task }) => task === script).length;
}
