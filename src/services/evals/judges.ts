import type { Agents } from '../../catalog/agents.js';
import type { Files } from '../../catalog/files.js';
import type { Feed } from '../../session/log/feed.js';
import type { SessionLog, Wake } from '../../session/log/log.js';
import { receive } from '../../session/rules/input.js';
import type { SessionHead } from '../../session/session.js';
import type { Caller } from '../../store/caller.js';
import type { Database, Sql } from '../../store/database.js';
import { textContent } from '../../wire/content.js';
import { MAIN_HAND } from '../../wire/hands.js';
import type { BackgroundSessions } from '../background/background-sessions.js';
import type { NextStep } from '../background/task-driver.js';
import type { Sessions } from '../sessions/sessions.js';
import type { Visits } from '../visits/visits.js';
import { runCheck } from './check.js';
import { cloneFailure, cloneFailureInHands } from './clone-failures.js';
import { budgetLeft, type EvalLedger, Overtaken } from './ledger.js';
import { firstReading, isNews, lastText, nextReading, readOn } from './readings.js';
import {
  AT_MONTHLY_LIMIT,
  type Check,
  type Judgement,
  type PlannedCase,
  type Reading,
  type Rubric,
  type SavedEval,
  type SavedRun,
  STOPPED,
  unjudged,
} from './rows.js';
import { briefingOf, judgementIn, judgeOf, MAX_JUDGES_STEPS } from './rubric.js';
import type { Trials } from './trials.js';

interface Parts {
  database: Database;
  feed: Feed;
  log: SessionLog;
  agents: Agents;
  files: Files;
  sessions: Sessions;
  visits: Visits;
  background: BackgroundSessions;
  trials: Trials;
  ledger: EvalLedger;
  wake: Wake;
}

/** A run, with its eval and its agent's session, as a step has read them. */
export interface RunAtHand {
  saved: SavedEval;
  run: SavedRun;
  head: SessionHead;
}

/** Takes a run whose agent has stopped to its judgement. That happens in a copy, so the run's own files stay as they were. */
export class Judges {
  constructor(private readonly parts: Parts) {}

  async step(work: RunAtHand, { judging, prompts }: PlannedCase): Promise<NextStep> {
    const { saved, run } = work;
    const notCloned = await cloneFailure(this.parts.log, work.head);
    if (notCloned) return this.decide(run, unjudged(notCloned));
    // A check costs nothing, so it is still run once the budget has ended.
    if (judging.type === 'check' && saved.stop !== 'canceled') return this.check(work, judging);
    if (judging.type === 'rubric' && run.judge) return this.followJudge(work, run.judge, judging);
    if (judging.type === 'rubric' && !saved.stop) return this.startJudge(work, judging, prompts);
    return this.decide(run, unjudged(STOPPED[saved.stop ?? 'canceled']));
  }

  /** Each try has a new copy, so one that a crash cut short, or that another node is making, changes nothing. */
  private async check({ saved, run, head }: RunAtHand, check: Check): Promise<NextStep> {
    const { database, feed, log, files, sessions, visits, ledger } = this.parts;
    const { workspaceId } = head;
    const canceled = new AbortController();
    const look = async (): Promise<void> => {
      if ((await ledger.evals.get(workspaceId, saved.id)).stop === 'canceled') canceled.abort();
    };
    const unsubscribe = feed.subscribe(saved.id, ({ type }) => type === 'deleted' && look().catch(() => {}));
    try {
      await look();
      const { id: sessionId } = await sessions.fork(
        this.copier(saved, run, (sql) => ledger.requireCurrent(sql, run)),
        head.id,
        { budget: null },
        { of: saved.id, isFilesOnly: true },
      );
      const answer = await lastText(log, head, 'agent.message', head.tailStart);
      const archive = check.archive_id ? (await files.open(workspaceId, check.archive_id)).bytes : undefined;
      const address = { workspaceId, sessionId, hand: MAIN_HAND };
      const judgement = await runCheck(visits, address, { check, answer, archive }, canceled.signal);
      // If the agent used no sandbox, the copy is the first to clone.
      const notCloned = await cloneFailureInHands(
        database.read,
        await log.getHead(sessionId, { workspaceId }),
      );
      return await this.decide(run, notCloned ? unjudged(notCloned) : judgement);
    } catch (error) {
      const isMoot = canceled.signal.aborted || (await ledger.findRun(run.id))?.version !== run.version;
      throw isMoot ? new Overtaken() : error;
    } finally {
      unsubscribe();
    }
  }

  private async startJudge(
    { saved, run, head }: RunAtHand,
    { rubric, model }: Rubric,
    prompts: string[],
  ): Promise<NextStep> {
    const { log, agents, sessions, ledger, wake } = this.parts;
    const task = prompts.join('\n\n') || (await lastText(log, head, 'user.message', 0));
    const content = textContent(
      briefingOf(task, rubric, await lastText(log, head, 'agent.message', head.tailStart)),
    );
    const { id } = await sessions.fork(
      this.copier(saved, run, (sql, sessionId) =>
        ledger.updateIn(sql, run, { judge: firstReading(sessionId) }),
      ),
      head.id,
      { budget: budgetLeft(saved) },
      {
        ...(await judgeOf(agents, head, model)),
        open: (draft) => receive(draft, [{ type: 'user.message', content }]),
      },
    );
    wake(id);
    return 'now';
  }

  private async followJudge({ saved, run }: RunAtHand, last: Reading, rubric: Rubric): Promise<NextStep> {
    const { log, background, ledger } = this.parts;
    const head = await background.find(run.workspace_id, last.session_id);
    if (!head) return this.decide(run, unjudged("The judge's session was deleted."));
    const judge = readOn(head, last);
    if (isNews(judge, last, head)) {
      await ledger.update(run, { judge });
      return 'now';
    }
    const ending = await background.endingOf(head);
    if (ending?.type === 'finished')
      return this.decide(run, judgementIn(await lastText(log, head, 'agent.message', 0)));
    if (saved.stop) return this.decide(run, unjudged(STOPPED[saved.stop]));
    if (ending) return this.decide(run, unjudged(`The judge did not finish. ${ending.reason}`));
    if (head.limit?.is_reached) return this.decide(run, unjudged(AT_MONTHLY_LIMIT));
    const until = nextReading(head, last, rubric.timeout_seconds);
    if (until !== undefined && last.steps < MAX_JUDGES_STEPS)
      return { sessions: [head.id], inputs: [saved.id], until, atEachRequest: true };
    const limits = `${rubric.timeout_seconds} s and ${MAX_JUDGES_STEPS} steps`;
    return this.decide(run, unjudged(`The judge gave no verdict within ${limits}.`));
  }

  private copier(
    { actor, payer }: SavedEval,
    run: SavedRun,
    alongside: (sql: Sql, sessionId: string) => Promise<unknown>,
  ): Caller {
    const caller = { workspaceId: run.workspace_id, actor, payer };
    return this.parts.trials.maker(caller, { owner_id: run.id, role: 'copy' }, alongside);
  }

  private async decide(run: SavedRun, judgement: Judgement): Promise<NextStep> {
    await this.parts.ledger.update(run, { judgement });
    return 'now';
  }
}
