// What a transcript says of workflow runs: a few lines for each, however many agents it has.

import type Anthropic from '@anthropic-ai/sdk';
import {
  currentPhase,
  describeAgents,
  isOpen,
  type RunProgress,
  WorkflowProgress,
} from '../../session/state/workflow-progress.js';
import { safeLine } from '../safe-text.js';
import type { FollowedItem } from './follow.js';
import { setPane } from './footer.js';
import { fit } from './format.js';
import { err, type Style } from './terminal.js';

/** A pipe or a file cannot take lines back, so it gets a run's counts only this often. */
const REPORT_MS = 10_000;
/** How many of the calls that a run's agents put to the client are shown. */
const SHOWN_CALLS = 3;

type Remark = [Style, string];

export async function workflowsOf(client: Anthropic, sessionId: string): Promise<WorkflowProgress> {
  const progress = new WorkflowProgress();
  await progress.catchUp((query) => client.get(`/v1/sessions/${sessionId}/log`, { query }));
  return progress;
}

/** Such as "running · Review · 12 done, 64 running". It has yet to be made safe. */
export function describeRun(run: RunProgress): string {
  return [run.state, currentPhase(run)?.name, describeAgents(run)].filter(Boolean).join(' · ');
}

export class WorkflowLines {
  /** A script may enter a phase again and again. */
  private readonly announcedPhases = new Set<string>();
  private readonly callCounts = new Map<string, number>();
  private reportedAt = Date.now();

  constructor(readonly progress = new WorkflowProgress()) {
    this.draw();
  }

  /** Takes every item, whether or not it is to be shown. Gives the line for it, if it has one. */
  take(item: FollowedItem): Remark | undefined {
    const changed = this.progress.take(item);
    if (changed) this.draw();
    const run = 'workflow_run_id' in item ? this.progress.run(item.workflow_run_id ?? '') : undefined;
    const name = safeLine(run?.name ?? '');
    switch (item.type) {
      case 'workflow_run.created':
        this.reportedAt = Date.now();
        return ['cyan', `◆ Workflow ${name} has started (${item.workflow_run_id})`];
      case 'workflow_run.status_idle':
        return ['yellow', `◆ Workflow ${name} is paused`];
      case 'workflow_run.error':
        return run ? undefined : ['red', `✗ ${item.error.message}`];
      case 'workflow_run.status_ended':
        return run && endingOf(run);
      case 'workflow_run.phase_started': {
        const phase = run?.phases.find(({ id }) => id === item.workflow_run_phase_id);
        if (!phase || this.announcedPhases.has(phase.id)) return undefined;
        this.announcedPhases.add(phase.id);
        return ['dim', `◆ ${name}: phase ${safeLine(phase.name)}`];
      }
      default:
        if (!changed || err.isTerminal || Date.now() - this.reportedAt < REPORT_MS) return undefined;
        this.reportedAt = Date.now();
        return ['dim', lineOf(changed)];
    }
  }

  /** Whether this call or result is left out, since its run's agents have had their share of lines. Ask once for each. */
  leavesOut(item: FollowedItem): boolean {
    const run = 'session_thread_id' in item && this.progress.agentOn(item.session_thread_id)?.run;
    if (!run) return false;
    const isCall = 'input' in item;
    const count = (this.callCounts.get(run.id) ?? 0) + Number(isCall);
    this.callCounts.set(run.id, count);
    return count > SHOWN_CALLS;
  }

  private draw(): void {
    setPane('workflows', () =>
      this.progress.runs.filter(isOpen).map((run) => err.paint('cyan', fit(lineOf(run), err.columns - 1))),
    );
  }
}

function lineOf(run: RunProgress): string {
  return safeLine(`◆ ${run.name}: ${describeRun(run)}`);
}

function endingOf(run: RunProgress): Remark {
  const style = run.state === 'completed' ? 'green' : run.state === 'failed' ? 'red' : 'yellow';
  const line = safeLine(`◆ Workflow ${run.name}: ${describeRun(run)}`);
  return [style, run.error ? `${line}\n${run.error.message}` : line];
}
