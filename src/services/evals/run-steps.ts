import type { HandEnds } from '../../hands/hand-records.js';
import type { SessionLog, Wake } from '../../session/log/log.js';
import type { Draft } from '../../session/rules/draft.js';
import { receive } from '../../session/rules/input.js';
import type { SessionHead } from '../../session/session.js';
import { hasWork } from '../../session/state/state.js';
import type { Database } from '../../store/database.js';
import { textContent } from '../../wire/content.js';
import { ApiError } from '../../wire/errors.js';
import type { EvalVariant } from '../../wire/evals.js';
import type { BackgroundSessions } from '../background/background-sessions.js';
import type { NextStep, TaskKind, TaskRef } from '../background/task-driver.js';
import { resumeFork } from '../fork/opening.js';
import type { Sessions } from '../sessions/sessions.js';
import type { Judges, RunAtHand } from './judges.js';
import { budgetLeft, type EvalLedger, Overtaken } from './ledger.js';
import { firstReading, isNews, nextReading, readOn } from './readings.js';
import {
  AT_MONTHLY_LIMIT,
  type Judgement,
  type PlannedCase,
  partOf,
  type SavedEval,
  type SavedRun,
  STOPPED,
  UNDER_WAY,
  unjudged,
} from './rows.js';
import { agentOf, type Trials, trialFor } from './trials.js';

const KEEPS_FAILING =
  "The server could not run or judge it, as when no sandbox can be had. Its log has the cause, under this run's id.";

interface Parts extends Pick<HandEnds, 'rest'> {
  database: Database;
  log: SessionLog;
  sessions: Sessions;
  background: BackgroundSessions;
  trials: Trials;
  ledger: EvalLedger;
  judges: Judges;
  wake: Wake;
}

/**
 * The life of a run that its eval has let start. It makes its session, gives it each prompt, closes it, has it judged, and
 * erases the copies that were made for that. Each step commits together with the record of it, so none is taken twice.
 */
export class RunSteps implements TaskKind {
  constructor(private readonly parts: Parts) {}

  unfinished(): Promise<TaskRef[]> {
    const runs = this.parts.database.read.selectFrom('eval_runs');
    return runs.select(['id', 'workspace_id as workspaceId']).where('status', 'in', UNDER_WAY).execute();
  }

  async step({ id }: TaskRef, keepsFailing: boolean): Promise<NextStep> {
    const run = await this.parts.ledger.findRun(id);
    if (!run || !UNDER_WAY.includes(run.status)) return 'none';
    const work = keepsFailing && !run.judgement ? this.giveUp(run, KEEPS_FAILING) : this.advance(run);
    return work
      .catch((error: unknown) => {
        // A sandbox that could not be had is worth another try. Any other refusal would only be repeated.
        const isRefusal = error instanceof ApiError && error.status < 500 && error.status !== 409;
        if (!isRefusal || run.judgement) throw error;
        return this.giveUp(run, `It could not go on. ${error.message}`);
      })
      .catch((error: unknown) => (error instanceof Overtaken ? 'now' : Promise.reject(error)));
  }

  private async advance(run: SavedRun): Promise<NextStep> {
    const { database, background, ledger, judges } = this.parts;
    if (run.judgement) return this.finish(run, run.judgement);
    const saved = await ledger.evals.get(run.workspace_id, run.eval_id);
    if (!run.agent) return this.start(saved, run);
    const head = await background.find(run.workspace_id, run.agent.session_id);
    if (!head) return this.giveUp(run, 'Its session was deleted.');
    if (run.status === 'judging')
      return judges.step({ saved, run, head }, await partOf(database.read, run, 'case'));
    if (!run.is_closing) return this.follow({ saved, run, head });
    return (await this.close(run, 'agent')) ?? this.change(run, { status: 'judging' });
  }

  private async start(saved: SavedEval, run: SavedRun): Promise<NextStep> {
    const { database, log, sessions, trials, ledger, wake } = this.parts;
    const { workspace_id: workspaceId } = run;
    if (saved.stop) return this.giveUp(run, STOPPED[saved.stop]);
    const workspaces = database.read.selectFrom('workspaces').select('archived_at');
    if ((await workspaces.where('id', '=', workspaceId).executeTakeFirst())?.archived_at)
      return this.giveUp(run, 'Its workspace was archived.');
    const { start_id, has_past, prompts } = await partOf<PlannedCase>(database.read, run, 'case');
    const variant = await partOf<EvalVariant>(database.read, run, 'variant');
    const [prompt] = prompts;
    const maker = trials.maker(
      { workspaceId, actor: saved.actor, payer: saved.payer },
      { owner_id: saved.id, role: 'run' },
      (sql, sessionId) => ledger.updateIn(sql, run, { agent: firstReading(sessionId), prompts_sent: 1 }),
    );
    const start = await log.getHead(start_id, { workspaceId });
    const request = {
      agent: agentOf(variant, start),
      title: `Eval: ${run.case}, ${run.variant}, attempt ${run.attempt}`,
      budget: budgetLeft(saved),
    };
    const open = (draft: Draft): unknown => (prompt === undefined ? resumeFork(draft) : say(draft, prompt));
    const trial = { ...trialFor(variant, start, has_past), maxSteps: saved.max_steps, open };
    wake((await sessions.fork(maker, start_id, request, trial)).id);
    return 'now';
  }

  /** What the session has spent is counted before it is given more to do. */
  private async follow({ saved, run, head }: RunAtHand): Promise<NextStep> {
    const { database, background } = this.parts;
    const last = run.agent ?? firstReading(head.id);
    const agent = readOn(head, last);
    const threads = Object.values(head.state.threads);
    if (isNews(agent, last, head)) return this.change(run, { agent });
    const ending = await background.endingOf(head);
    // A refusal is the agent's own answer.
    const hasAnswered = ending?.type === 'finished' || ending?.stopReason === 'refusal';
    const prompt = hasAnswered
      ? (await partOf<PlannedCase>(database.read, run, 'case')).prompts[run.prompts_sent]
      : undefined;
    if (hasAnswered && prompt === undefined) return this.change(run, { is_closing: true });
    if (!hasWork(head.state) && agent.steps >= saved.max_steps)
      return this.change(run, { is_closing: true, stopped_by: 'max_steps' });
    if (ending?.type === 'cut_short' && ending.isOwnDoing)
      return this.change(run, { is_closing: true, stopped_by: 'own_error' });
    if (saved.stop) return this.giveUp(run, STOPPED[saved.stop]);
    if (ending && !hasAnswered) return this.giveUp(run, `Its session did not finish. ${ending.reason}`);
    if (head.limit?.is_reached) return this.giveUp(run, AT_MONTHLY_LIMIT);

    const until = nextReading(head, last, saved.timeout_seconds);
    if (until === undefined) {
      if (threads.some(({ setbacks }) => setbacks?.some(({ kind }) => kind !== 'too_long')))
        return this.giveUp(run, 'Its time ran out while requests to the model were failing.');
      return this.change(run, { is_closing: true, stopped_by: 'timeout' });
    }
    if (prompt !== undefined) return this.send(run, head, prompt);
    return { sessions: [head.id], inputs: [saved.id], until, atEachRequest: true };
  }

  private async send(run: SavedRun, { id, workspaceId }: SessionHead, prompt: string): Promise<NextStep> {
    const { log, ledger, wake } = this.parts;
    await log.commit(
      id,
      (draft) => say(draft, prompt),
      { workspaceId },
      async (sql) => {
        await ledger.updateIn(sql, run, { prompts_sent: run.prompts_sent + 1 });
      },
    );
    wake(id);
    return 'now';
  }

  /** Stops one of its sessions, saves its files, and counts the last that it spent. Gives nothing once all that is done. */
  private async close(run: SavedRun, whose: 'agent' | 'judge'): Promise<NextStep | undefined> {
    const { background, rest } = this.parts;
    const last = run[whose];
    const head = last && (await background.find(run.workspace_id, last.session_id));
    if (!last || !head) return undefined;
    if (head.state.archivedAt === null)
      return (await background.close(head, async () => {})) ? 'now' : { sessions: [head.id] };
    if (head.state.length > last.position) return this.change(run, { [whose]: readOn(head, last) });
    await rest(head.definition.hands);
    return undefined;
  }

  private async finish(run: SavedRun, { status }: Judgement): Promise<NextStep> {
    const closing = (await this.close(run, 'agent')) ?? (await this.close(run, 'judge'));
    if (closing) return closing;
    const stopping = await this.parts.trials.eraseSome(run.id, ['copy']);
    if (!stopping) return this.change(run, { status });
    return stopping.length > 0 ? { sessions: stopping } : 'now';
  }

  private giveUp(run: SavedRun, reason: string): Promise<NextStep> {
    return this.change(run, { judgement: unjudged(reason) });
  }

  private async change(run: SavedRun, change: Partial<SavedRun>): Promise<NextStep> {
    await this.parts.ledger.update(run, change);
    return 'now';
  }
}

function say(draft: Draft, prompt: string): void {
  receive(draft, [{ type: 'user.message', content: textContent(prompt) }]);
}
