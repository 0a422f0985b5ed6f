// One session as a client takes part in it. It is followed all the time, since other clients may take part too.

import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import type Anthropic from '@anthropic-ai/sdk';
import type { BetaManagedAgentsEventParams as EventParams } from '@anthropic-ai/sdk/resources/beta/sessions/events';
import { WorkflowProgress } from '../../session/state/workflow-progress.js';
import type { HandPreparation } from '../../wire/diagnosis.js';
import type { StopReason } from '../../wire/events.js';
import type { SessionResource } from '../../wire/sessions.js';
import { type FollowedItem, follow, hasRecordsToShow } from '../client/follow.js';
import { diagnosisOf, showPreparation } from '../client/preparations.js';
import type { ProgressListeners } from '../client/progress.js';
import { showStatus } from '../client/terminal.js';
import { nameOf, type ToolUseEvent } from '../client/transcript.js';

export interface Question {
  wants: 'approval' | 'result';
  call: ToolUseEvent;
  /** The id of the event at which the session stopped to ask. */
  askedAt: string;
  /** The label of the workflow's agent that made the call, if one did. */
  asker?: string;
}

/** Where a session stops, until a client does something. */
export type StoppingPoint =
  | { type: Exclude<StopReason['type'], 'requires_action'> | 'ended' }
  | { type: 'requires_action'; question: Question };

interface OpenCall {
  call: ToolUseEvent;
  answer?: 'allow' | 'deny';
  /** Set once this client has begun to send what the call wants, and until the log shows that. */
  isAnswering?: boolean;
}

/** How a client takes part in a session. */
interface Habits {
  hasAsyncTools: boolean;
  followsRecords: boolean;
  /**
   * With async tools or a workflow run, an idle may be long in coming. So it answers these as soon as a call wants them.
   * Anything else waits until the session is idle.
   */
  answersAtOnce: Question['wants'][];
}

export function habitsIn(session: SessionResource, isAttended: boolean, { yes }: { yes?: boolean }): Habits {
  const unattended: Question['wants'][] = yes ? ['approval'] : [];
  return {
    hasAsyncTools: session.async_tools.type === 'enabled',
    followsRecords: hasRecordsToShow(session),
    answersAtOnce: isAttended ? ['approval', 'result'] : unattended,
  };
}

const PLAIN_HABITS: Habits = { hasAsyncTools: false, followsRecords: false, answersAtOnce: [] };
/** With the SDK's pauses, this outlasts a restart of about 40 seconds. */
const SEND_RETRIES = 8;
const QUIET = /^(link|session\.(updated|usage)|system\.message)$/;

/** With a rubric, the agent works until a grader finds it met. */
export function promptOf(
  text: string,
  rubric?: string,
): Extract<EventParams, { type: 'user.message' | 'user.define_outcome' }> {
  return rubric === undefined
    ? { type: 'user.message', content: [{ type: 'text', text }] }
    : { type: 'user.define_outcome', description: text, rubric: { type: 'text', content: rubric } };
}

/** The id of the last change of status. A session that has had no message has none. */
export async function lastStatusIn(client: Anthropic, sessionId: string): Promise<string | undefined> {
  const { data } = await client.beta.sessions.events.list(sessionId, {
    order: 'desc',
    limit: 1,
    types: [
      'session.status_idle',
      'session.status_running',
      'session.status_rescheduled',
      'session.thread_status_running',
    ],
  });
  return data[0]?.id;
}

export class Conversation {
  /** Of the latest turn. */
  wasInterrupted = false;
  lacksRepository = false;
  /** The latest verdict on the latest outcome. */
  grade: string | undefined;
  private rest: StoppingPoint | undefined;
  private failure: { error: unknown } | undefined;
  /** What the spinner says, unless a sandbox is being prepared. */
  private activity = 'Working';
  private isPreparing = false;
  private runningSince: number | undefined;
  private isGrading = false;
  private change = new AbortController();
  private readonly closing = new AbortController();
  /** Each lets a prompt go that waits for the open questions to be answered. */
  private readonly heldPrompts: (() => void)[] = [];
  private sending: Promise<unknown> = Promise.resolve();
  /** Calls with no result yet, and whether each has been answered. */
  private readonly calls = new Map<string, OpenCall>();
  private catchUpTo: string | undefined;
  private readonly workflows = new WorkflowProgress();
  readonly habits: Habits;

  /** It does not rest before the event `catchUpTo`, which is the last change of status in the history. */
  constructor(
    readonly client: Anthropic,
    readonly id: string,
    private readonly show: (item: FollowedItem) => void,
    { catchUpTo, habits = PLAIN_HABITS }: { catchUpTo?: string; habits?: Habits } = {},
  ) {
    [this.catchUpTo, this.habits] = [catchUpTo, habits];
    this.rest = catchUpTo ? undefined : { type: 'end_turn' };
    this.listen().then(
      () => this.closing.signal.aborted || this.settle({ type: 'ended' }),
      (error: unknown) => {
        this.failure = { error };
        this.settle(undefined);
      },
    );
  }

  get isBusy(): boolean {
    return this.rest === undefined;
  }

  get isInTurn(): boolean {
    return this.isBusy || this.rest?.type === 'requires_action';
  }

  /** Aborts when the present rest is over. */
  get stirred(): AbortSignal {
    return this.change.signal;
  }

  async rested(): Promise<StoppingPoint> {
    while (!this.failure) {
      if (this.rest) return this.rest;
      await once(this.change.signal, 'abort');
    }
    throw this.failure.error;
  }

  /** Without async tools, the server takes no prompt while it waits for an answer, so one is held until then. */
  async sendPrompt(prompt: ReturnType<typeof promptOf>): Promise<void> {
    if (this.holdsPrompts) await new Promise<void>((release) => this.heldPrompts.push(release));
    await (this.standingQuestion ? this.post(prompt) : this.send(prompt));
  }

  /** Stops following the session, which goes on by itself. */
  async close(): Promise<void> {
    this.closing.abort();
    this.settle({ type: 'end_turn' });
    await this.sending;
  }

  /** A question of a workflow's agent holds nothing up. */
  private get holdsPrompts(): boolean {
    return [...this.calls.values()].some((open) => wantOf(open) && !this.isInBackground(open.call));
  }

  private isInBackground(call: ToolUseEvent): boolean {
    return this.habits.hasAsyncTools || this.workflows.agentOn(call.session_thread_id) !== undefined;
  }

  private isPutAtOnce({ call, wants }: Question): boolean {
    return this.isInBackground(call) && this.habits.answersAtOnce.includes(wants);
  }

  /** One that was put as soon as its call came. It stands until it is answered, whatever else the agent does. */
  private get standingQuestion(): Question | undefined {
    const question = this.rest?.type === 'requires_action' ? this.rest.question : undefined;
    return question && this.isPutAtOnce(question) ? question : undefined;
  }

  /** For an event that leads to another idle. */
  async send(event: EventParams): Promise<void> {
    const before = this.rest;
    const asked = this.calls.get(this.standingQuestion?.call.id ?? '');
    if (asked) asked.isAnswering = true;
    this.settle(undefined);
    showStatus('Working');
    await this.post(event).catch(async (error: unknown) => {
      // A script or a run may end, and close its calls, while an answer is on its way.
      if (asked && event.type !== 'user.interrupt' && !(await this.isAwaited(asked.call))) return;
      if (asked) asked.isAnswering = false;
      if (this.isBusy) this.settle(before);
      throw error;
    });
  }

  private async isAwaited({ id }: ToolUseEvent): Promise<boolean> {
    return (await diagnosisOf(this.client, this.id)).awaited_event_ids.includes(id);
  }

  async interrupt(): Promise<void> {
    for (const open of this.calls.values()) open.isAnswering ||= this.isInBackground(open.call);
    if (this.rest?.type === 'requires_action') return this.send({ type: 'user.interrupt' });
    if (!this.isBusy) return;
    showStatus('Interrupting. Ctrl-C again leaves');
    await this.post({ type: 'user.interrupt' });
  }

  /** In order, so that an interrupt cannot overtake the message that it is for. */
  private post(event: EventParams): Promise<unknown> {
    const options = { maxRetries: SEND_RETRIES, headers: { 'Idempotency-Key': randomUUID() } };
    const sent = this.sending.then(() =>
      this.client.beta.sessions.events.send(this.id, { events: [event] }, options),
    );
    this.sending = sent.catch(() => {});
    return sent;
  }

  private async listen(): Promise<void> {
    const progress: ProgressListeners = {
      onPreparation: (preparation) => this.takePreparation(preparation),
      onRunning: (since) => {
        this.runningSince = since;
        if (since !== undefined && this.isBusy) this.showActivity();
      },
    };
    const { signal } = this.closing;
    const records = this.habits.followsRecords;
    for await (const item of follow(this.client, this.id, { previews: true, records, progress, signal })) {
      if (signal.aborted) return;
      if ('id' in item && item.id === this.catchUpTo) this.catchUpTo = undefined;
      // Whoever is being asked for input makes way before anything is shown.
      if (this.rest && !this.standingQuestion && !QUIET.test(item.type)) this.change.abort();
      if (this.isBusy || item.type !== 'link') this.show(item);
      this.take(item);
      if ('id' in item && !this.catchUpTo) this.askAtOnce(item.id);
      if (!this.holdsPrompts) for (const release of this.heldPrompts.splice(0)) release();
      if (this.change.signal.aborted) this.change = new AbortController();
    }
  }

  private take(item: FollowedItem): void {
    this.workflows.take(item);
    switch (item.type) {
      case 'user.message':
        [this.wasInterrupted, this.lacksRepository] = [false, false];
        break;
      case 'user.define_outcome':
        [this.wasInterrupted, this.lacksRepository, this.grade] = [false, false, undefined];
        break;
      case 'span.outcome_evaluation_start':
        this.isGrading = true;
        break;
      case 'span.outcome_evaluation_end':
        [this.isGrading, this.grade] = [false, item.result];
        break;
      case 'user.interrupt':
        this.wasInterrupted = true;
        break;
      case 'session.error':
        this.lacksRepository ||= item.error.type.startsWith('repository_');
        break;
      case 'agent.tool_use':
      case 'agent.mcp_tool_use':
      case 'agent.custom_tool_use':
        this.calls.set(item.id, { call: item });
        break;
      case 'user.tool_confirmation': {
        const open = this.calls.get(item.tool_use_id);
        if (open) [open.answer, open.isAnswering] = [item.result, false];
        break;
      }
      case 'agent.tool_result':
      case 'user.tool_result':
        this.calls.delete(item.tool_use_id);
        break;
      case 'agent.mcp_tool_result':
        this.calls.delete(item.mcp_tool_use_id);
        break;
      case 'user.custom_tool_result':
        this.calls.delete(item.custom_tool_use_id);
        break;
      case 'session.thread_status_idle':
        if (item.stop_reason.type !== 'requires_action') this.forgetCallsOf(item.session_thread_id);
        break;
      case 'session.thread_status_terminated':
        this.forgetCallsOf(item.session_thread_id);
        break;
      case 'session.status_running':
      case 'session.status_rescheduled':
        if (!this.standingQuestion) this.settle(undefined);
        break;
      case 'session.status_idle':
        if (item.stop_reason.type !== 'requires_action') this.calls.clear();
        else if (this.standingQuestion) break;
        if (!this.catchUpTo) this.settle(this.restFor(item.stop_reason, item.id));
        break;
      case 'session.status_terminated':
        this.settle({ type: 'ended' });
        break;
    }
    if (!this.isBusy) return;
    this.activity = this.activityAfter(item);
    this.showActivity();
  }

  /** The results of another thread's calls are not seen here. */
  private forgetCallsOf(threadId: string): void {
    for (const [id, { call }] of this.calls) if (call.session_thread_id === threadId) this.calls.delete(id);
  }

  private askAtOnce(askedAt: string): void {
    const { standingQuestion: standing } = this;
    const asked = standing && this.calls.get(standing.call.id);
    if (asked && wantOf(asked) === standing.wants) return;
    if (standing) this.settle(undefined);
    for (const open of this.isBusy ? this.calls.values() : []) {
      const question = this.questionOf(open, askedAt);
      if (!question || !this.isPutAtOnce(question)) continue;
      this.settle({ type: 'requires_action', question });
      return;
    }
  }

  private questionOf(open: OpenCall, askedAt: string): Question | undefined {
    const [wants, { call }] = [wantOf(open), open];
    return (
      wants && { wants, call, askedAt, asker: this.workflows.agentOn(call.session_thread_id)?.thread.label }
    );
  }

  /** A call's time is counted from its start, which may have been before this client came. */
  private showActivity(): void {
    const since = this.activity.startsWith('Running') ? this.runningSince : undefined;
    if (!this.isPreparing) showStatus(this.activity, since);
  }

  private takePreparation(preparation: HandPreparation | undefined): void {
    this.isPreparing = preparation !== undefined;
    if (!this.isBusy) return;
    if (preparation) showPreparation(preparation);
    else this.showActivity();
  }

  /** A call that a worker is to answer is no rest for this client. */
  private restFor(reason: StopReason, askedAt: string): StoppingPoint | undefined {
    if (reason.type !== 'requires_action') return reason;
    for (const open of reason.event_ids.flatMap((id) => this.calls.get(id) ?? [])) {
      const question = this.questionOf(open, askedAt);
      if (question) return { type: reason.type, question };
    }
    return undefined;
  }

  private activityAfter(item: FollowedItem): string {
    if (item.type === 'link' && !item.isUp) return 'Reconnecting';
    if (item.type === 'session.status_rescheduled') return 'Waiting to try again';
    if (item.type === 'session.status_idle' && !this.workflows.isAnyRunning) return 'Waiting for a worker';
    if (this.isGrading) return 'Grading';
    // A child's calls are seen here, and their results are not.
    const open = [...this.calls.values()].find(({ call }) => !call.session_thread_id);
    if (open) return `Running ${nameOf(open.call)}`;
    return this.workflows.isAnyRunning ? 'Working' : 'Thinking';
  }

  private settle(rest: StoppingPoint | undefined): void {
    this.rest = rest;
    if (rest || this.failure) showStatus();
    this.change.abort();
    this.change = new AbortController();
  }
}

function wantOf({ call, answer, isAnswering }: OpenCall): Question['wants'] | undefined {
  if (isAnswering || answer === 'deny' || call.evaluated_permission === 'deny') return undefined;
  if (call.evaluated_permission === 'ask' && !answer) return 'approval';
  return call.type === 'agent.custom_tool_use' ? 'result' : undefined;
}
