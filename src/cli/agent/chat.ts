import { once } from 'node:events';
import type Anthropic from '@anthropic-ai/sdk';
import { messageOf } from '../../wire/errors.js';
import { UNATTENDED_KEY } from '../../wire/metadata.js';
import type { SessionResource } from '../../wire/sessions.js';
import { connect, type ServerConnection } from '../client/connection.js';
import type { FollowedItem } from '../client/follow.js';
import { setPane } from '../client/footer.js';
import { fit } from '../client/format.js';
import { err, out, withProgress } from '../client/terminal.js';
import { shownText, TranscriptPrinter } from '../client/transcript.js';
import { WorkflowLines } from '../client/workflow-lines.js';
import { EXIT, exitOnSignals, Failure, failureOf, onExit } from '../exit.js';
import { FolderWork } from '../folder/work.js';
import { safeLine } from '../safe-text.js';
import { printDiff } from '../sessions/diff.js';
import { requireOpen, sessionNamed } from '../sessions/lookup.js';
import { describeTokens } from '../sessions/show.js';
import { Answers } from './answers.js';
import { budgetOf, describeSpending, largerBudget } from './budget.js';
import { Conversation, habitsIn, lastStatusIn, promptOf, type StoppingPoint } from './conversation.js';
import { Keyboard, type KeyboardInput } from './keyboard.js';
import { OpenPorts } from './open-ports.js';
import { OutputSaver } from './outputs.js';
import { chatHelp, parseChatLine } from './slash-commands.js';
import type { WorkFlags } from './start.js';
import { planFrom, startSession, titleOf, withFilesNamed } from './start.js';
import {
  AT_LIMIT,
  limitNotice,
  printSessionHeading,
  reportTurn,
  STOPS,
  sayHowToResume,
  shownCost,
} from './turn-report.js';
import { forkBeforeLastTurn, PROMPT_TYPES } from './undo.js';

/** How many of a session's latest messages are shown again, with what followed them. */
const RECALLED_MESSAGES = 3;
const START_FLAGS = [
  'agent',
  'environment',
  'model',
  'harness',
  'repo',
  'file',
  'vault',
  'memory',
  'detach',
] as const;

export async function chat(id: string | undefined, flags: WorkFlags): Promise<void> {
  const stray = id !== undefined && START_FLAGS.find((name) => flags[name] !== undefined);
  if (stray)
    throw new Failure(`--${stray} is for a new session. Leave it out, or leave out the id.`, EXIT.usage);
  if (id !== undefined && flags.asyncTools)
    throw new Failure('--async-tools is for a new session. Leave it out, or leave out the id.', EXIT.usage);
  if (id !== undefined && !/^(sesn_\w+|last)$/.test(id))
    throw new Failure(
      'That is not the id of a session, or "last". For one task, use `cuttle run`.',
      EXIT.usage,
    );
  if (flags.detach && flags.rubric !== undefined)
    throw new Failure(
      '--rubric grades a task, and `chat --detach` sends none. Use `cuttle run --detach`.',
      EXIT.usage,
    );
  const plan = planFrom(flags);
  exitOnSignals();
  const folder = await FolderWork.from(flags, id === undefined);
  const server = await connect({ start: true });
  const { client } = server;
  const session = await (id === undefined ? startSession(client, plan) : sessionNamed(client, id));
  requireOpen(session);
  await folder?.copyTo(client, session.id);
  if (flags.detach) {
    out.line(safeLine(session.id));
    return sayHowToResume(session);
  }
  if (id !== undefined && plan.budget) await client.beta.sessions.update(session.id, { budget: plan.budget });
  if (UNATTENDED_KEY in session.metadata)
    await client.beta.sessions.update(session.id, { metadata: { [UNATTENDED_KEY]: null } });
  await new Chat(server, flags, plan.rubric, folder).hold(session);
}

/** The session that the chat is in. `/undo` moves it to another. */
interface JoinedSession {
  session: SessionResource;
  conversation: Conversation;
  outputs: OutputSaver;
  /** Whether it has had no message yet. */
  isNew: boolean;
}

class Chat {
  private readonly client: Anthropic;
  private readonly keyboard = new Keyboard();
  private readonly prompt = err.paint('bold', '› ');
  private readonly transcript: TranscriptPrinter;
  private readonly trustedTools = new Set<string>();
  /** Messages that were sent, and that the agent has not taken up yet. */
  private readonly unread: string[] = [];
  /** It is for the first message that is sent. */
  private rubric: string | undefined;
  private ports: OpenPorts | undefined;
  private isLeaving = false;

  constructor(
    private readonly server: ServerConnection,
    private readonly flags: WorkFlags,
    private readonly givenRubric: string | undefined,
    private readonly folder: FolderWork | undefined,
  ) {
    this.rubric = givenRubric;
    this.client = server.client;
    this.transcript = new TranscriptPrinter({ verbose: flags.verbose });
  }

  async hold(first: SessionResource): Promise<void> {
    printSessionHeading(first);
    if (this.keyboard.isTerminal) {
      err.line(err.paint('dim', '/help lists the commands. Esc interrupts the agent. Ctrl-D leaves.'));
      setPane('unread', () => this.unread.map((text) => err.paint('dim', `› ${oneLine(text)} (waiting)`)));
    }
    let joined = await this.join(first, RECALLED_MESSAGES);
    this.transcript.continueBelow();
    onExit(() => sayHowToResume(joined.session));

    let rest: StoppingPoint;
    do {
      rest = await this.watchTurn(joined);
      if (rest.type === 'ended' || rest.type === 'requires_action') break;
      const { stirred } = joined.conversation;
      await joined.outputs.saveNew();
      if (rest.type !== 'end_turn') await this.explainStop(joined, rest.type);
      joined = await this.takeInputAtRest(joined, stirred);
    } while (!this.isLeaving);
    this.keyboard.closeMessages();
    this.ports?.stop();
    await joined.conversation.close();

    if (rest.type === 'ended') throw new Failure(`${STOPS.ended}.`);
    const final = await this.client.beta.sessions.retrieve(joined.session.id);
    if (shownCost(final).length > 0) err.line(err.paint('dim', describeSpending(final)));
    if (final.status === 'running') err.line(err.paint('dim', 'The agent is still at work.'));
    const { grade } = joined.conversation;
    if (rest.type === 'requires_action') process.exitCode = EXIT.waiting;
    else if (rest.type !== 'end_turn' || joined.outputs.hasFailed) process.exitCode = EXIT.failed;
    else if (this.flags.rubric !== undefined && grade !== 'satisfied') process.exitCode = EXIT.unmet;
    const back = await this.folder?.finish(this.client, final.id, {
      isFinished: !process.exitCode && final.status === 'idle' && !joined.conversation.wasInterrupted,
      keyboard: this.keyboard.isTerminal ? () => this.keyboard : undefined,
    });
    process.exitCode ||= back?.code;
  }

  /** Follows a session, and shows its history from so many messages back. */
  private async join(session: SessionResource, recalled: number): Promise<JoinedSession> {
    const outputs = new OutputSaver(this.client, session.id, this.flags.output);
    const [{ messages, lastStatus }] = await Promise.all([this.history(session), outputs.skipPresent()]);
    let showFrom = recalled === 0 ? lastStatus : undefined;
    if (recalled > 0 && messages.length > recalled) {
      showFrom = messages[recalled - 1];
      err.line(err.paint('dim', `For what came earlier: cuttle sessions tail --all ${session.id}`));
    }
    const workflows = new WorkflowLines();
    this.transcript.workflows = workflows;
    const show = (item: FollowedItem): void => {
      if ('id' in item && item.id === showFrom) showFrom = undefined;
      if (item.type === 'user.message') this.markRead(shownText(item.content));
      if (item.type === 'user.define_outcome') this.markRead(item.description);
      if (showFrom) workflows.take(item);
      else this.transcript.show(item);
    };
    const conversation = new Conversation(this.client, session.id, show, {
      catchUpTo: lastStatus,
      habits: habitsIn(session, this.keyboard.isTerminal, this.flags),
    });
    this.ports?.stop();
    this.ports = new OpenPorts(this.server, session.id);
    return { session, conversation, outputs, isNew: messages.length === 0 };
  }

  /** A person may go on typing during a turn. A pipe's next line waits for its end. */
  private async watchTurn(joined: JoinedSession): Promise<StoppingPoint> {
    const { conversation } = joined;
    const answers = new Answers(
      conversation,
      Boolean(this.flags.yes),
      () => this.keyboard,
      this.trustedTools,
    );
    const over = new AbortController();
    const turn = reportTurn(conversation, answers).finally(() => over.abort());
    const [rest] = await Promise.all([
      turn,
      this.keyboard.isTerminal && conversation.isInTurn && this.takeInputDuring(joined, over.signal),
    ]);
    return rest;
  }

  private async takeInputDuring(joined: JoinedSession, over: AbortSignal): Promise<void> {
    const { conversation } = joined;
    while (!over.aborted && !this.isLeaving) {
      const input = await this.keyboard.ask(this.prompt, 'message', over);
      if (input.type === 'cancel') process.emit('SIGINT', 'SIGINT');
      else if (input.type === 'escape') await conversation.interrupt();
      else await this.take(joined, input, true);
    }
    // A temporary server ends with this command, and would take the work up again whenever the next one starts.
    if (!over.aborted)
      await (this.server.local?.isTemporary ? conversation.interrupt() : conversation.close());
  }

  /** Until there is a turn to watch, whichever client began it, or the person leaves. */
  private async takeInputAtRest(joined: JoinedSession, stirred: AbortSignal): Promise<JoinedSession> {
    for (let wasCancelled = false; !stirred.aborted && !this.isLeaving; ) {
      const input = await this.keyboard.ask(this.prompt, 'message', stirred);
      if (input.type === 'cancel' && wasCancelled) this.isLeaving = true;
      else if (input.type === 'cancel') err.line(err.paint('dim', 'Ctrl-C again leaves.'));
      wasCancelled = input.type === 'cancel';
      const fork = await this.take(joined, input, false);
      if (fork) return fork;
    }
    return joined;
  }

  /** Gives the session to move to, if any. */
  private async take(
    joined: JoinedSession,
    input: KeyboardInput,
    isInTurn: boolean,
  ): Promise<JoinedSession | undefined> {
    if (input.type === 'end') this.isLeaving = true;
    if (input.type !== 'text' || input.text.trim() === '') return undefined;
    try {
      const line = parseChatLine(input.text);
      if (line.type === 'message') {
        const saying = this.say(joined, line.text);
        // During a turn a message may have to wait for an answer, which is typed next.
        await (isInTurn ? void saying.catch((error: unknown) => this.complain(error)) : saying);
        return undefined;
      }
      if (line.type !== 'exit') this.transcript.aside(err.paint('bold', `› ${safeLine(input.text)}`));
      if (line.type === 'exit') this.isLeaving = true;
      else if (line.type === 'help') err.line(chatHelp());
      else if (line.type === 'cost') await this.showCost(joined);
      else if (line.type === 'diff') await printDiff(this.client, joined.session.id);
      else if (line.type === 'budget') await this.setBudget(joined, line.argument);
      else if (!isInTurn) return await this.undo(joined);
      else throw new Failure('The agent is still at work. Interrupt it with Esc, and then use /undo.');
    } catch (error) {
      // A script cannot see that a line failed, and its next lines may rely on that one.
      if (!process.stdin.isTTY) throw error;
      this.complain(error);
    }
    return undefined;
  }

  private complain(error: unknown): void {
    const lines = messageOf(failureOf(error) ?? error).split('\n');
    this.transcript.aside(err.paint('red', `✗ ${lines.map(safeLine).join('\n  ')}`));
  }

  private async say(joined: JoinedSession, text: string): Promise<void> {
    const { session, conversation, isNew } = joined;
    const { rubric } = this;
    const message = isNew ? withFilesNamed(this.folder?.introduce(text) ?? text, session) : text;
    [joined.isNew, this.rubric] = [false, undefined];
    this.unread.push(message);
    try {
      // The title comes first, and so `/undo` has an event to go back to.
      if (isNew && !session.title)
        await this.client.beta.sessions.update(session.id, { title: titleOf(text) });
      await conversation.sendPrompt(promptOf(message, rubric));
    } catch (error) {
      [joined.isNew, this.rubric] = [isNew, rubric];
      this.markRead(message);
      throw error;
    }
  }

  private markRead(message: string): void {
    if (this.unread.includes(message)) this.unread.splice(this.unread.indexOf(message), 1);
  }

  private async explainStop({ session }: JoinedSession, reason: keyof typeof STOPS): Promise<void> {
    const notice = await limitNotice(this.client, session.id, reason);
    this.transcript.remark('red', `■ ${notice ? AT_LIMIT : STOPS[reason]}`);
    if (notice) return err.line(notice);
    if (reason !== 'budget_reached') return;
    const now = await this.client.beta.sessions.retrieve(session.id);
    err.line(`${describeSpending(now)} To go on, raise that: /budget ${largerBudget(now)}`);
  }

  private async showCost({ session }: JoinedSession): Promise<void> {
    const now = await this.client.beta.sessions.retrieve(session.id);
    err.line(`${describeSpending(now)}\n${err.paint('dim', `Tokens: ${describeTokens(now)}`)}`);
  }

  /** A turn that the budget had stopped goes on by itself. */
  private async setBudget({ session, conversation }: JoinedSession, amount: string): Promise<void> {
    const { stirred, isBusy } = conversation;
    const now = await this.client.beta.sessions.update(session.id, { budget: budgetOf(amount, '/budget') });
    err.line(describeSpending(now));
    if (now.status === 'running' && !isBusy && !stirred.aborted) await once(stirred, 'abort');
  }

  private async undo({ session, conversation }: JoinedSession): Promise<JoinedSession> {
    const { fork, message } = await withProgress('Going back', () =>
      forkBeforeLastTurn(this.client, session.id),
    );
    const joined = await this.join(fork, 0);
    await Promise.all([conversation.close(), joined.conversation.rested()]);
    this.unread.length = 0;
    if (joined.isNew) this.rubric = this.givenRubric;
    err.line(`↶ Took back "${oneLine(message)}"`);
    err.line(err.paint('dim', `This is now the fork ${fork.id}.\nThe turn is kept in ${session.id}.`));
    return joined;
  }

  /** Ids, newest first. */
  private async history({ id }: SessionResource): Promise<{ messages: string[]; lastStatus?: string }> {
    const [messages, lastStatus] = await Promise.all([
      this.client.beta.sessions.events.list(id, { order: 'desc', limit: 20, types: [...PROMPT_TYPES] }),
      lastStatusIn(this.client, id),
    ]);
    return {
      messages: messages.data.filter(({ processed_at }) => processed_at).map(({ id }) => id),
      lastStatus,
    };
  }
}

function oneLine(text: string): string {
  return fit(safeLine(text.slice(0, 1000)), Math.min(err.columns, 100) - 16);
}
