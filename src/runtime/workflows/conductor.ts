// Takes a workflow run's script from one step to the next. All that it holds can be had again from the log.

import { Mutex } from '../../base/mutex.js';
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
import { PRINTERS, printoutOf } from '../scripts/printout.js';
import type { Answer, OpenScript, Script, ScriptEnd, ScriptRequest } from '../scripts/script.js';
import type { ScriptParts } from '../tasks/running-scripts.js';
import { phaseIdOf, serveAgentCall } from './agent-calls.js';

const READ: LoggedEvent['type'][] = ['workflow_run.created', 'workflow.script', 'workflow.answer'];
const TELLS = ['phase', ...PRINTERS];

/** The conductors of one claim. Each is made when its run is first due, and kept for the next claim if the run is still open. */
export class Conductors {
  private readonly byRun = new Map<string, Conductor>();
  /** The conductors whose scripts may have seen more than is on disk. */
  private readonly advancing = new Set<Conductor>();
  /** A session's runs take turns, so that together they take one processor, and wait for one new process at a time. */
  private readonly turns = new Mutex();

  constructor(
    private readonly claim: Claim,
    private readonly parts: ScriptParts,
  ) {
    claim.on('change', () => this.dropEnded());
    claim.signal.addEventListener('abort', () => this.pause());
  }

  async advance(run: WorkflowRun): Promise<void> {
    const { claim, byRun, advancing, parts } = this;
    if (run.resultId) return conclude(claim, run.id, run.resultId);
    const conductor =
      byRun.get(run.id) ??
      parts.pausedScripts.take(claim.head.id, run.id, Conductor) ??
      new Conductor(run, parts.openScript);
    byRun.set(run.id, conductor);
    advancing.add(conductor);
    await this.turns.run(() => conductor.play(claim));
    if (byRun.has(run.id)) await claim.commit((draft) => conductor.act(draft));
    advancing.delete(conductor);
  }

  private dropEnded(): void {
    for (const [id, conductor] of this.byRun) {
      const run = workflowOf(this.claim.head.state, id);
      if (run && !run.resultId) continue;
      this.byRun.delete(id);
      conductor.close();
    }
  }

  private pause(): void {
    for (const conductor of this.byRun.values()) {
      if (this.advancing.has(conductor)) conductor.close();
      else this.parts.pausedScripts.keep(this.claim.head.id, conductor);
    }
    this.byRun.clear();
  }
}

class Conductor {
  readonly id: string;
  /** How many answers its script has been given, and their length in all. */
  readonly given = { answers: 0, characters: 0 };

  private readonly unwanted = new AbortController();
  /** The position from which the log is still to be read. */
  private position: number;
  private plan: Logged<'workflow_run.created'> | undefined;
  private script: Script | undefined;
  /** Every request that the script has made, by its number. */
  private readonly requests: ScriptRequest[] = [];
  private agents = 0;
  private result: WorkflowResult | undefined;

  constructor(
    { id, position }: WorkflowRun,
    private readonly openScript: OpenScript,
  ) {
    [this.id, this.position] = [id, position];
  }

  /** Gives the script the answers that it has not had, which after a crash is all of them. */
  async play(claim: Claim): Promise<void> {
    const answers = await this.read(claim);
    this.result ??= await this.step(answers).catch(
      (error: unknown): WorkflowResult => ({ result: 'unknown_error', text: messageOf(error) }),
    );
  }

  close(): void {
    this.unwanted.abort();
  }

  private async read(claim: Claim): Promise<Answer[]> {
    const answers: Answer[] = [];
    const to = claim.head.state.length;
    while (this.position < to) {
      const { events, more } = await claim.search({ from: this.position, to, types: READ, limit: 1000 });
      for (const event of events) {
        if (!('workflow_run_id' in event) || event.workflow_run_id !== this.id) continue;
        if (event.type === 'workflow_run.created') this.plan = event;
        else if (event.type === 'workflow.script') this.script = this.open(event);
        else if (event.type === 'workflow.answer') {
          answers.push(answerOf(event));
          this.given.characters += 'text' in event ? event.text.length : 0;
        }
      }
      this.position = more ? (events.at(-1)?.position ?? to) + 1 : to;
    }
    return answers;
  }

  private open({ script: source, processed_at }: Logged<'workflow.script'>): Script {
    const program = { source, startedAt: Date.parse(processed_at), asks: ['agent'], tells: TELLS };
    return this.openScript(program, this.unwanted.signal);
  }

  private async step(answers: Answer[]): Promise<WorkflowResult | undefined> {
    if (!this.script) throw new Error('The log does not have the script.');
    const { requests, end } = await this.script.step(answers);
    this.given.answers += answers.length;
    this.requests.push(...requests);
    this.agents += requests.filter(({ name }) => name === 'agent').length;
    if (this.agents > WORKFLOW_LIMITS.agents) return { result: 'thread_limit_error' };
    return end && { ...resultOf(end), notes: this.notesAt(end) };
  }

  private notesAt(end: ScriptEnd): string | undefined {
    const unanswered = 'error' in end ? 0 : this.agents - this.given.answers;
    const notes = [
      unanswered > 0 &&
        `The script did not wait for ${unanswered} of its calls of agent(), so those agents were stopped or never started.`,
      printoutOf(this.requests.filter(({ name }) => PRINTERS.includes(name))),
    ];
    return notes.filter(Boolean).join('\n') || undefined;
  }

  /** Requests take effect in the order made, so one number in the log says which have. That number commits with their effects. */
  act(draft: Draft): void {
    const { id: runId, plan, requests, result } = this;
    const { answers } = this.given;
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
        else if (next.name !== 'agent') continue;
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
