// Takes a workflow run's script from one step to the next. All that it holds can be had again from the log.

import type { Logged, LoggedEvent } from '../../session/events.js';
import type { Draft } from '../../session/rules/draft.js';
import {
  concludeWorkflow,
  endWorkflow,
  enterPhase,
  readReports,
  type WorkflowResult,
} from '../../session/rules/workflows.js';
import { isAtBudget } from '../../session/state/budget.js';
import {
  threadIdsOf,
  WORKFLOW_LIMITS,
  type WorkflowRun,
  workflowOf,
} from '../../session/state/workflow-state.js';
import { messageOf } from '../../wire/errors.js';
import type { Claim } from '../claim.js';
import type { Answer, OpenScript, Script, ScriptEnd, ScriptRequest } from '../scripts/script.js';
import { phaseIdOf, serveAgentCall } from './agent-calls.js';

const READ: LoggedEvent['type'][] = ['workflow_run.created', 'workflow.script', 'workflow.answer'];

/** The conductors of one claim. Each is made when its run is first due, and dropped when that has ended. */
export class Conductors {
  private readonly byRun = new Map<string, Conductor>();

  constructor(
    private readonly claim: Claim,
    private readonly openScript: OpenScript,
  ) {}

  async advance(run: WorkflowRun): Promise<void> {
    const { claim, byRun } = this;
    if (run.resultId) return conclude(claim, run.id, run.resultId);
    const conductor =
      byRun.get(run.id) ?? new Conductor(claim, run, this.openScript, () => byRun.delete(run.id));
    byRun.set(run.id, conductor);
    await conductor.advance();
  }
}

class Conductor {
  private readonly unwanted = new AbortController();
  private readonly runId: string;
  /** The position from which the log is still to be read. */
  private position: number;
  private plan: Logged<'workflow_run.created'> | undefined;
  private script: Script | undefined;
  /** Every request that the script has made, by its number. */
  private readonly requests: ScriptRequest[] = [];
  private agents = 0;
  private answers = 0;
  private result: WorkflowResult | undefined;

  constructor(
    private readonly claim: Claim,
    { id, position }: WorkflowRun,
    private readonly openScript: OpenScript,
    onDone: () => void,
  ) {
    [this.runId, this.position] = [id, position];
    const check = (): void => {
      const run = workflowOf(claim.head.state, id);
      if (run && !run.resultId && !claim.signal.aborted) return;
      claim.off('change', check);
      claim.signal.removeEventListener('abort', check);
      this.unwanted.abort();
      onDone();
    };
    claim.on('change', check);
    claim.signal.addEventListener('abort', check);
  }

  /** Gives the script the answers that it has not had, which after a crash is all of them, and acts on what it asks. */
  async advance(): Promise<void> {
    const answers = await this.read();
    this.result ??= await this.step(answers).catch(
      (error: unknown): WorkflowResult => ({ result: 'unknown_error', text: messageOf(error) }),
    );
    if (!this.unwanted.signal.aborted) await this.claim.commit((draft) => this.act(draft));
  }

  private async read(): Promise<Answer[]> {
    const answers: Answer[] = [];
    const to = this.claim.head.state.length;
    while (this.position < to) {
      const { events, more } = await this.claim.search({ from: this.position, to, types: READ, limit: 1000 });
      for (const event of events) {
        if (!('workflow_run_id' in event) || event.workflow_run_id !== this.runId) continue;
        if (event.type === 'workflow_run.created') this.plan = event;
        else if (event.type === 'workflow.script') this.script = this.open(event);
        else if (event.type === 'workflow.answer') answers.push(answerOf(event));
      }
      this.position = more ? (events.at(-1)?.position ?? to) + 1 : to;
    }
    return answers;
  }

  private open({ script: source, processed_at }: Logged<'workflow.script'>): Script {
    const program = { source, startedAt: Date.parse(processed_at), asks: ['agent'], tells: ['phase'] };
    return this.openScript(program, this.unwanted.signal);
  }

  private async step(answers: Answer[]): Promise<WorkflowResult | undefined> {
    if (!this.script) throw new Error('The log does not have the script.');
    const { requests, end } = await this.script.step(answers);
    this.answers += answers.length;
    this.requests.push(...requests);
    this.agents += requests.filter(({ name }) => name === 'agent').length;
    return this.agents > WORKFLOW_LIMITS.agents ? { result: 'thread_limit_error' } : end && resultOf(end);
  }

  /** Requests take effect in the order made, so one number in the log says which have. That number commits with their effects. */
  private act(draft: Draft): void {
    const { runId, plan, requests, answers, result } = this;
    const run = workflowOf(draft.state, runId);
    if (run?.status !== 'running' || run.resultId) return;
    const hasRoom = (): boolean =>
      !result && !isAtBudget(draft) && threadIdsOf(draft.state, runId).length < WORKFLOW_LIMITS.threadsAtOnce;

    let served = run.requests;
    if (plan) {
      for (const request of run.retries.flatMap((call) => requests[call] ?? []))
        if (hasRoom()) serveAgentCall(draft, plan, request, true);
      for (let next = requests[served]; next; next = requests[++served]) {
        if (next.name === 'phase') enterPhase(draft, runId, phaseIdOf(plan, next.args[0]));
        else if (hasRoom()) serveAgentCall(draft, plan, next);
        else break;
      }
    }
    if (result) endWorkflow(draft, runId, result);
    else draft.append({ type: 'workflow.step', workflow_run_id: runId, answers, requests: served });
    readReports(draft);
  }
}

async function conclude(claim: Claim, runId: string, resultId: string): Promise<void> {
  const record = await claim.find(resultId);
  await claim.commit((draft) => {
    concludeWorkflow(draft, runId, record?.type === 'workflow.result' ? record : { result: 'unknown_error' });
    readReports(draft);
  });
}

function answerOf(record: Logged<'workflow.answer'>): Answer {
  const stamp = { to: record.call, at: Date.parse(record.processed_at) };
  if ('error' in record) return { ...stamp, error: record.error };
  return { ...stamp, value: record.is_json ? JSON.parse(record.text) : record.text };
}

function resultOf(end: ScriptEnd): WorkflowResult {
  return 'error' in end
    ? { result: 'program_error', text: end.error }
    : { result: 'completed', text: end.returned };
}
