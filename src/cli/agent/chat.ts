import Anthropic from '@anthropic-ai/sdk';
import type { SessionResource } from '../../wire/sessions.js';
import { connect } from '../client/connection.js';
import type { FollowedItem } from '../client/follow.js';
import { err } from '../client/terminal.js';
import { shownText, TranscriptPrinter } from '../client/transcript.js';
import { EXIT, exitOnSignals, Failure, failureOf, onExit } from '../exit.js';
import { sessionNamed } from '../sessions/lookup.js';
import { Answers } from './answers.js';
import { Conversation } from './conversation.js';
import { Keyboard } from './keyboard.js';
import { OutputSaver } from './outputs.js';
import type { WorkFlags } from './start.js';
import { planFrom, startSession, titleOf, withFilesNamed } from './start.js';
import { printSessionHeading, reportTurn, STOPS, sayHowToResume, shownCost } from './turn-report.js';

/** How many of a session's latest messages are shown again, with what followed them. */
const RECALLED_MESSAGES = 3;
const START_FLAGS = ['agent', 'environment', 'model', 'repo', 'file'] as const;

export async function chat(id: string | undefined, flags: WorkFlags): Promise<void> {
  const stray = id !== undefined && START_FLAGS.find((name) => flags[name] !== undefined);
  if (stray)
    throw new Failure(`--${stray} is for a new session. Leave it out, or leave out the id.`, EXIT.usage);
  if (id !== undefined && !/^(sesn_\w+|last)$/.test(id))
    throw new Failure(
      'That is not the id of a session, or "last". For one task, use `cuttle run`.',
      EXIT.usage,
    );
  const plan = planFrom(flags);
  exitOnSignals();
  const { client } = await connect({ start: true });
  const session = await (id === undefined ? startSession(client, plan) : sessionNamed(client, id));
  if (session.archived_at || session.status === 'terminated')
    throw new Failure(
      `This session has ended. \`cuttle sessions fork ${session.id}\` makes one that carries on.`,
    );
  await new Chat(client, session, flags).hold();
}

class Chat {
  private readonly keyboard = new Keyboard();
  private readonly transcript: TranscriptPrinter;
  private readonly outputs: OutputSaver;
  /** The history before this event is not shown. */
  private showFrom: string | undefined;
  /** The message that is on the screen already, since it was typed there. */
  private typed: string | undefined;

  constructor(
    private readonly client: Anthropic,
    private readonly session: SessionResource,
    private readonly flags: WorkFlags,
  ) {
    this.transcript = new TranscriptPrinter({ verbose: flags.verbose });
    this.outputs = new OutputSaver(client, session.id, flags.output);
  }

  async hold(): Promise<void> {
    const { client, session, transcript } = this;
    const { messages, lastStatus } = await this.history();
    if (messages.length > RECALLED_MESSAGES) this.showFrom = messages[RECALLED_MESSAGES - 1];
    await this.outputs.skipPresent();
    printSessionHeading(session);
    if (this.keyboard.isTerminal) err.line(err.paint('dim', 'Ctrl-C interrupts the agent. Ctrl-D leaves.'));
    if (this.showFrom)
      err.line(err.paint('dim', `For what came earlier: cuttle sessions tail --all ${session.id}`));
    transcript.continueBelow();
    onExit(() => sayHowToResume(session));

    const conversation = new Conversation(client, session.id, (item) => this.show(item), lastStatus);
    const answers = new Answers(conversation, Boolean(this.flags.yes), () => this.keyboard);
    let isFirst = messages.length === 0;
    let rest = await reportTurn(conversation, answers);
    while (rest.type !== 'ended' && rest.type !== 'requires_action') {
      const { stirred } = conversation;
      await this.outputs.saveNew();
      if (rest.type !== 'end_turn') transcript.remark('red', `■ ${STOPS[rest.type]}`);
      const text = await this.nextMessage(stirred);
      if (text === null) break;
      const saying = text === undefined ? undefined : this.say(conversation, text, isFirst);
      isFirst &&= text === undefined;
      [rest] = await Promise.all([reportTurn(conversation, answers), saying]);
    }
    if (rest.type === 'ended') throw new Failure(`${STOPS.ended}.`);
    for (const cost of shownCost(await client.beta.sessions.retrieve(session.id)))
      err.line(err.paint('dim', `This session has cost ${cost}.`));
    if (rest.type === 'requires_action') process.exitCode = EXIT.waiting;
    else if (rest.type !== 'end_turn' || this.outputs.hasFailed) process.exitCode = EXIT.failed;
  }

  /** Gives null to leave, and nothing if another client has spoken first. */
  private async nextMessage(stirred: AbortSignal): Promise<string | null | undefined> {
    if (stirred.aborted) return undefined;
    if (this.keyboard.isTerminal) err.line();
    for (let wasCancelled = false; ; ) {
      const reply = await this.keyboard.ask(err.paint('bold', '› '), 'message', stirred);
      if (reply.type === 'overtaken') return undefined;
      if (reply.type === 'end' || (reply.type === 'cancel' && wasCancelled)) return null;
      if (reply.type === 'text' && /^\/(exit|quit)$/.test(reply.text.trim())) return null;
      if (reply.type === 'text' && reply.text.trim() !== '') return reply.text;
      wasCancelled = reply.type === 'cancel';
      if (wasCancelled) err.line(err.paint('dim', 'Ctrl-C again leaves.'));
    }
  }

  /** A message that is refused does not end the chat. */
  private async say(conversation: Conversation, text: string, isFirst: boolean): Promise<void> {
    const { client, session } = this;
    const message = isFirst ? withFilesNamed(text, session) : text;
    if (this.keyboard.isTerminal) this.typed = message;
    try {
      await conversation.say(message);
      if (isFirst && !session.title) await client.beta.sessions.update(session.id, { title: titleOf(text) });
    } catch (error) {
      if (!(error instanceof Anthropic.BadRequestError && this.keyboard.isTerminal)) throw error;
      this.transcript.remark('red', `✗ ${failureOf(error)?.message}`);
    }
  }

  private show(item: FollowedItem): void {
    if ('id' in item && item.id === this.showFrom) this.showFrom = undefined;
    if (item.type === 'user.message' && shownText(item.content) === this.typed) this.typed = undefined;
    else if (!this.showFrom) this.transcript.show(item);
  }

  /** Ids, newest first. */
  private async history(): Promise<{ messages: string[]; lastStatus?: string }> {
    const { events } = this.client.beta.sessions;
    const [messages, statuses] = await Promise.all([
      events.list(this.session.id, { order: 'desc', limit: 20, types: ['user.message'] }),
      events.list(this.session.id, {
        order: 'desc',
        limit: 1,
        types: ['session.status_idle', 'session.status_running', 'session.status_rescheduled'],
      }),
    ]);
    return {
      messages: messages.data.filter(({ processed_at }) => processed_at).map(({ id }) => id),
      lastStatus: statuses.data[0]?.id,
    };
  }
}
