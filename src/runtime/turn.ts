import type { Logger } from 'pino';
import { findHarness, harnessFor } from '../catalog/agents.js';
import type { DisposableHands } from '../hands/disposable-hands.js';
import type { Hand } from '../hands/hand.js';
import type { Harness } from '../harness/harness.js';
import { nativeHarness } from '../harness/native/index.js';
import { textOfEvent } from '../session/event-text.js';
import { latestTurn } from '../session/events.js';
import { type HeldHand, isDisposable } from '../session/held-hand.js';
import { waitingFor } from '../session/rules/draft.js';
import {
  failTurn,
  finishTurn,
  interruptTurn,
  resumeAfterInterrupt,
  type TurnResult,
} from '../session/rules/endings.js';
import { resumeTurn, settleStatus, waitForClient } from '../session/rules/turns.js';
import type { Bearer, SessionHead } from '../session/session.js';
import { isAtBudget } from '../session/state/budget.js';
import { activeOutcome } from '../session/state/outcome-state.js';
import { hasWork, threadOf } from '../session/state/state.js';
import { agentOf } from '../session/state/thread-agents.js';
import { dueWorkflows } from '../session/state/workflow-state.js';
import type { Claim } from './claim.js';
import { chargeUnfinished } from './effects/charges.js';
import { HeldHands } from './effects/hand-calls.js';
import { ModelEffects, type ModelParts } from './effects/model-effects.js';
import { ProxyCalls, type ProxyParts } from './effects/proxy-calls.js';
import { bindSession } from './effects/session-effects.js';
import { bindHands, resultOf } from './effects/tool-effects.js';
import { faultOf, sessionError } from './failures.js';
import { Run } from './run.js';
import type { ScriptParts } from './tasks/running-scripts.js';
import { TaskRunner } from './tasks/task-runner.js';
import { awaitVerdict, isGrading, waitsForCopies } from './team/grading.js';
import { Toolbox, type ToolboxParts } from './toolbox.js';
import { endingOf, taskOf } from './workflows/answers.js';
import { Conductors } from './workflows/conductor.js';

export interface RuntimeParts extends ModelParts, ProxyParts, ScriptParts, ToolboxParts {
  config: ModelParts['config'] & ToolboxParts['config'];
  /** The first is the default. */
  harnesses: readonly Harness[];
  handOf(hand: HeldHand, bearer: Bearer): Hand;
  copies: Pick<DisposableHands, 'make' | 'discard'>;
  logger: Logger;
}

/** Runs every thread and workflow run that has work, all at once, until none has. */
export function runThreads(claim: Claim, parts: RuntimeParts): Promise<void> {
  const running = new Set<string>();
  const conductors = new Conductors(claim, parts);
  const idle = new Promise<void>((resolve) => {
    const start = (id: string, work: () => Promise<void>): void => {
      running.add(id);
      work().then(
        () => running.delete(id) && look(),
        (error: unknown) => claim.release(error),
      );
    };
    const look = (): void => {
      if (claim.signal.aborted) return;
      const { state } = claim.head;
      for (const [id, thread] of Object.entries(state.threads))
        if (!running.has(id) && hasWork(thread) && !waitsForCopies(thread, state))
          start(id, () => runTurn(claim, id, parts));
      for (const run of dueWorkflows(state))
        if (!running.has(run.id)) start(run.id, () => conductors.advance(run));
      if (running.size === 0) resolve();
    };
    claim.on('change', look);
    look();
  });
  return claim.unlessReleased(idle);
}

/** Runs a thread's harness until it returns or is stopped, and logs what that means for the turn. */
async function runTurn(claim: Claim, threadId: string, parts: RuntimeParts): Promise<void> {
  // Any other harness is promised its recent events whole, with no wait.
  const isNative = findHarness(agentOf(claim.head, threadId).metadata, parts.harnesses) === nativeHarness;
  await claim.load(threadId, isNative ? 'light' : 'whole');
  // The proxies learn from the store who a child is.
  if (threadId !== claim.head.definition.primaryThreadId) await claim.synced();
  const run = new Run(claim, threadId, await taskOf(claim, threadId));
  const copies = run.hands.filter(isDisposable);
  if (copies.length > 0) await parts.copies.make(claim.head, copies);
  const hands = new HeldHands(run, (hand) => parts.handOf(hand, run.bearer));
  let tasks: TaskRunner | undefined;

  runHarness(run, hands, parts, (made) => {
    tasks = made;
  }).then(
    () => run.stop('returned'),
    (error: unknown) => run.fail(error),
  );
  const stop = await run.stopped;
  claim.signal.throwIfAborted();
  const { failure } = run;
  const seen = claim.head;

  const fault = failure && faultOf(failure.error);
  if (fault)
    parts.logger.warn({ session: claim.head.id, part: fault.part, reason: fault.message }, 'turn failed');
  await claim.unlessReleased(hands.settle());

  const finish = stop === 'returned' && !fault ? await finishOf(run, parts) : undefined;
  await claim.commit((draft) => {
    const thread = draft.thread(threadId);
    chargeUnfinished(run, parts.config, thread);
    if (thread.awaits('user.interrupt')) {
      interruptTurn(thread);
      settleStatus(draft);
      resumeAfterInterrupt(thread);
    } else if (stop === 'waiting') {
      if (run.isAsync && awaitedIn(seen, threadId) !== awaitedIn(draft.head, threadId)) resumeTurn(thread);
      else waitForClient(thread);
      settleStatus(draft);
    } else if (fault) {
      thread.append(fault);
      failTurn(thread, sessionError(failure?.error, 'exhausted'));
    } else {
      finishTurn(thread, finish);
    }
  });
  tasks?.scripts.pause();
  if (copies.length > 0 && !run.thread.origin) await parts.copies.discard(claim.head, copies);
  if (!hasWork(claim.head.state)) hands.idle();
}

/** All that a waiting run waits for. If that changes as the run stops, the thread may have work. */
function awaitedIn(head: SessionHead, threadId: string): string {
  const calls = threadOf(head.state, threadId).calls.map(({ id, permission, runsOn }) => [
    id,
    permission,
    runsOn,
  ]);
  return JSON.stringify([calls, waitingFor(head, threadId), isAtBudget(head)]);
}

async function finishOf(run: Run, { checkSchema }: RuntimeParts): Promise<TurnResult> {
  const turn = latestTurn(run.events());
  const submitted = turn.flatMap((event) => (event.type === 'turn.yielded' && event.report) || []);
  const said = turn.findLast((event) => event.type === 'agent.message');
  const active = run.thread.origin ? undefined : activeOutcome(run.claim.head.state);
  const defined = active && (await run.claim.find(active.definedBy));
  return {
    said: submitted.length > 0 ? submitted : said?.content.filter((block) => block.type === 'text'),
    ending: run.task && (await endingOf(run, checkSchema, said ? textOfEvent(said) : '')),
    outcome: defined?.type === 'user.define_outcome' ? defined : undefined,
  };
}

async function runHarness(
  run: Run,
  hands: HeldHands,
  parts: RuntimeParts,
  onTasks: (tasks: TaskRunner) => void,
): Promise<void> {
  const { signal, agent, thread } = run;
  signal.throwIfAborted();
  if (thread.verdict) return;
  if (!thread.origin && isGrading(run)) return awaitVerdict(run);
  const harness = harnessFor(agent.metadata, parts.harnesses);

  const proxy = new ProxyCalls(run, parts);
  const toolbox = new Toolbox(run, parts, {
    mcp: await proxy.listMcpTools(),
    search: await parts.proxy.canSearch(agent.model.id),
  });
  await toolbox.refresh();
  const model = new ModelEffects(run, toolbox, parts, harness === nativeHarness);
  const runners = { hands, proxy };
  const tasks = run.isAsync ? new TaskRunner(run, toolbox, runners, parts) : undefined;
  const context = {
    session: bindSession(run, model),
    hands: bindHands(
      run,
      toolbox,
      (call) => tasks?.calls.resultOf(call) ?? resultOf(run, toolbox, runners, call),
    ),
    model,
    signal,
  };
  if (!tasks) return harness.run(context);
  onTasks(tasks);
  await tasks.around(async () => harness.run(context));
}
