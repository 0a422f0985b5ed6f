// One session as an editor takes part in it.

import { once } from 'node:events';
import type * as acp from '@agentclientprotocol/sdk';
import { Mutex } from '../../base/mutex.js';
import { messageOf } from '../../wire/errors.js';
import type { SessionResource } from '../../wire/sessions.js';
import { toolOf } from '../agent/answers.js';
import { describeSpending, largerBudget } from '../agent/budget.js';
import {
  Conversation,
  habitsIn,
  lastStatusIn,
  type Question,
  type StoppingPoint,
} from '../agent/conversation.js';
import { savedText } from '../agent/proposed-change.js';
import { titleOf } from '../agent/start.js';
import { limitNotice, STOPS } from '../agent/turn-report.js';
import type { ServerConnection } from '../client/connection.js';
import type { FollowedItem } from '../client/follow.js';
import { nameOf, type ToolUseEvent } from '../client/transcript.js';
import { Failure, failureOf } from '../exit.js';
import { Mirror } from '../folder/mirror.js';
import { messageFrom } from './content.js';
import { saveDeliveries } from './deliveries.js';
import type { Project } from './project.js';
import { BRIEFING, remark, reportOf, Updates } from './updates.js';

const NO_CUSTOM_TOOLS = 'This tool is not available, because the user is in an editor that cannot run it.';

interface Parts {
  server: ServerConnection;
  session: SessionResource;
  project: Project;
  editor: acp.AgentContext;
  allowsAll: boolean;
  /** They are said at the first prompt, since an editor drops what comes before it knows the session. */
  cautions: string[];
}

type Ending = Exclude<StoppingPoint['type'], 'requires_action'>;

export class EditorSession {
  private readonly id: string;
  private readonly conversation: Conversation;
  private readonly mirror: Mirror;
  private readonly updates: Updates;
  private readonly turns = new Mutex();
  private readonly outbox = new Mutex();
  private readonly trustedTools = new Set<string>();
  /** The editor's answers that are awaited, by the id of their call. */
  private readonly asked = new Map<string, Promise<acp.RequestPermissionResponse>>();
  /** It is for all the prompts that have come so far. */
  private cancellation = new AbortController();
  private isNew: boolean;
  /** The editor shows its own prompts. */
  private awaitsEcho = false;
  private lastError: string | undefined;

  /** Resolves once the editor has been sent the history. */
  static async join(parts: Parts): Promise<EditorSession> {
    const lastStatus = await lastStatusIn(parts.server.client, parts.session.id);
    const replay = new AbortController();
    const replayed = once(replay.signal, 'abort');
    const joined = new EditorSession(parts, lastStatus, () => replay.abort());
    await Promise.race([replayed, joined.conversation.rested()]);
    if (lastStatus) await joined.catchUp();
    return joined;
  }

  private constructor(
    private readonly parts: Parts,
    lastStatus: string | undefined,
    onReplayed: () => void,
  ) {
    const { server, session, project } = parts;
    this.id = session.id;
    this.isNew = lastStatus === undefined;
    this.mirror = new Mirror(server, this.id, project.folder, !this.isNew);
    this.updates = new Updates(project, (call) =>
      savedText(server.client, this.id, { call, askedAt: call.id }).catch(() => undefined),
    );
    const show = (item: FollowedItem): void => {
      this.show(item);
      if ('id' in item && item.id === lastStatus) onReplayed();
    };
    const habits = habitsIn(session, true, {});
    this.conversation = new Conversation(server.client, this.id, show, { catchUpTo: lastStatus, habits });
  }

  async prompt(prompt: acp.ContentBlock[]): Promise<acp.StopReason> {
    const message = messageFrom(prompt, this.parts.project);
    const { signal } = this.cancellation;
    try {
      const ending = await this.turns.run(() => this.takeTurn(message, signal));
      return signal.aborted ? 'cancelled' : await this.stopReasonFor(ending);
    } catch (error) {
      if (!signal.aborted) throw error;
      this.complain(error);
      return 'cancelled';
    } finally {
      await this.sent();
    }
  }

  cancel(): void {
    this.cancellation.abort();
    this.cancellation = new AbortController();
  }

  async close(): Promise<void> {
    this.cancel();
    await this.turns.run(() => this.conversation.close());
  }

  private async catchUp(): Promise<void> {
    if (this.conversation.isInTurn)
      this.tell([
        remark('The last turn has not ended. Your next message waits for it, and brings its changes.'),
      ]);
    else await this.pull().catch((error: unknown) => this.complain(error));
    await this.sent();
  }

  private async takeTurn(
    { text, content }: ReturnType<typeof messageFrom>,
    cancelled: AbortSignal,
  ): Promise<Ending> {
    this.tell(this.parts.cautions.splice(0).map(remark));
    if (cancelled.aborted) return 'end_turn';
    // A turn may be left from before the editor's restart, or be another client's.
    if ((await this.attend(cancelled)) === 'ended') return 'ended';
    await this.pull();
    await this.mirror.push();
    if (this.isNew) await this.entitle(titleOf(text) || 'An attachment');
    if (cancelled.aborted) return 'end_turn';

    const briefing = this.isNew ? [{ type: 'text', text: BRIEFING } as const] : [];
    [this.awaitsEcho, this.lastError] = [true, undefined];
    const sending = this.conversation.sendPrompt({
      type: 'user.message',
      content: [...content, ...briefing],
    });
    try {
      const [ending] = await Promise.all([this.attend(cancelled), sending]);
      this.isNew = false;
      await this.pull();
      return ending;
    } finally {
      this.awaitsEcho = false;
    }
  }

  private async entitle(title: string): Promise<void> {
    await this.parts.server.client.beta.sessions.update(this.id, { title });
    this.tell([{ sessionUpdate: 'session_info_update', title }]);
  }

  /** Until the turn ends. It fails if the turn is cancelled and cannot be interrupted. */
  private async attend(cancelled: AbortSignal): Promise<Ending> {
    const { conversation } = this;
    const over = new AbortController();
    const answerAll = async (): Promise<Ending> => {
      for (;;) {
        const rest = await conversation.rested();
        if (rest.type !== 'requires_action') return rest.type;
        if (cancelled.aborted) await once(conversation.stirred, 'abort');
        else await this.answer(rest.question, over.signal);
      }
    };
    try {
      return await new Promise((resolve, reject) => {
        cancelled.addEventListener('abort', () => conversation.interrupt().catch(reject), {
          signal: over.signal,
        });
        answerAll().then(resolve, reject);
      });
    } finally {
      this.asked.clear();
      over.abort();
    }
  }

  private async answer({ wants, call }: Question, over: AbortSignal): Promise<void> {
    const { conversation } = this;
    if (wants === 'result')
      return conversation.send({
        type: 'user.custom_tool_result',
        custom_tool_use_id: call.id,
        content: [{ type: 'text', text: NO_CUSTOM_TOOLS }],
        is_error: true,
      });
    const confirm = (result: 'allow' | 'deny'): Promise<void> =>
      conversation.send({ type: 'user.tool_confirmation', tool_use_id: call.id, result });
    if (this.parts.allowsAll || this.trustedTools.has(toolOf(call))) return confirm('allow');

    // Any event may be another client's answer. If the question still stands after it, so does the request.
    const request = this.asked.get(call.id) ?? this.ask(call, over);
    this.asked.set(call.id, request);
    const response = await Promise.race([once(conversation.stirred, 'abort').then(() => undefined), request]);
    if (!response) return;
    const { outcome } = response;
    if (outcome.outcome === 'cancelled') return this.cancel();
    if (outcome.optionId === 'always') this.trustedTools.add(toolOf(call));
    await confirm(['allow', 'always'].includes(outcome.optionId) ? 'allow' : 'deny');
  }

  private async ask(call: ToolUseEvent, over: AbortSignal): Promise<acp.RequestPermissionResponse> {
    await this.sent();
    const options: acp.PermissionOption[] = [
      { optionId: 'allow', kind: 'allow_once', name: 'Allow' },
      { optionId: 'always', kind: 'allow_always', name: `Always allow ${nameOf(call)}` },
      { optionId: 'deny', kind: 'reject_once', name: 'Deny' },
    ];
    const request = { sessionId: this.id, toolCall: await this.updates.describe(call), options };
    return this.parts.editor.request('session/request_permission', request, { cancellationSignal: over });
  }

  /** The protocol has no stop reason for a failure or a budget, so those are errors. */
  private async stopReasonFor(ending: Ending): Promise<acp.StopReason> {
    if (ending === 'end_turn') return this.conversation.wasInterrupted ? 'cancelled' : ending;
    if (ending === 'refusal') return ending;
    if (ending === 'ended') throw new Failure(`${STOPS.ended}. Start another.`);
    if (ending === 'retries_exhausted') throw new Failure(this.lastError ?? STOPS[ending]);
    const { client } = this.parts.server;
    const notice = await limitNotice(client, this.id, ending);
    if (notice) throw new Failure(notice);
    const now = await client.beta.sessions.retrieve(this.id);
    throw new Failure(
      `${STOPS[ending]}. ${describeSpending(now)} To go on, run \`cuttle chat ${this.id} --budget ${largerBudget(now)}\`.`,
    );
  }

  private async pull(): Promise<void> {
    this.tell(reportOf(await this.mirror.pull()));
    this.tell(await saveDeliveries(this.parts.server.client, this.id));
  }

  private show(item: FollowedItem): void {
    if (item.type === 'session.error') this.lastError = item.error.message;
    if (item.type === 'user.message' && this.awaitsEcho) this.awaitsEcho = false;
    else this.post(() => this.updates.of(item));
  }

  private complain(error: unknown): void {
    this.tell([remark(`✗ ${messageOf(failureOf(error) ?? error)}`)]);
  }

  private tell(updates: acp.SessionUpdate[]): void {
    this.post(async () => updates);
  }

  /** In order. It fails only once the editor has gone, which ends the command. */
  private post(updates: () => Promise<acp.SessionUpdate[]>): void {
    const notify = async (): Promise<void> => {
      for (const update of await updates())
        await this.parts.editor.notify('session/update', { sessionId: this.id, update });
    };
    this.outbox.run(notify).catch(() => {});
  }

  private sent(): Promise<void> {
    return this.outbox.run(async () => {});
  }
}
