import { err } from '../client/terminal.js';
import { gistOf, nameOf, type ToolUseEvent } from '../client/transcript.js';
import { safe, safeJson, safeLine } from '../safe-text.js';
import { type Conversation, promptOf, type Question } from './conversation.js';
import type { Keyboard, KeyboardInput } from './keyboard.js';
import { proposedChange } from './proposed-change.js';

const MAX_LABEL = 50;

/** Answers what an agent asks of its client. */
export class Answers {
  constructor(
    private readonly conversation: Conversation,
    private readonly allowsAll: boolean,
    /** Absent if nobody is there. */
    private readonly keyboard?: () => Keyboard,
    /** Tools that are allowed until this command ends. */
    private readonly trusted = new Set<string>(),
  ) {}

  /** Gives false if it is left unanswered. */
  async answer(question: Question): Promise<boolean> {
    const { wants, call } = question;
    if (wants === 'approval' && (this.allowsAll || this.trusted.has(toolOf(call)))) {
      await this.confirm(call, 'allow');
      return true;
    }
    if (!this.keyboard) return false;
    const { stirred } = this.conversation;
    await this.show(question);
    // Another client has answered meanwhile.
    if (stirred.aborted) return true;
    const reply = await (wants === 'approval' ? this.approve(call) : this.giveResult(call));
    if (reply === 'cancel' || reply === 'escape') await this.conversation.interrupt();
    return reply !== 'end';
  }

  /** Nothing is folded here: what is approved is what was seen. */
  private async show(question: Question): Promise<void> {
    const { wants, call, asker } = question;
    const change = await proposedChange(this.conversation.client, this.conversation.id, question);
    const subject = asker === undefined ? nameOf(call) : `${nameOf(call)} for ${safeLine(asker)}`;
    const heading = wants === 'approval' ? `Allow ${subject}?` : `What is the result of ${subject}?`;
    err.line(`\n${err.paint(['yellow', 'bold'], `? ${heading}`)}`);
    for (const [name, value] of Object.entries(call.input)) {
      if (change?.covers.includes(name)) continue;
      const text = typeof value === 'string' ? safe(value) : safeJson(value, 2);
      err.line(`  ${err.paint('dim', `${safeLine(name)}:`)} ${text.replaceAll('\n', '\n  │ ')}`);
    }
    for (const line of change?.lines ?? []) err.line(`  ${line}`);
    if (this.conversation.habits.hasAsyncTools)
      err.line(err.paint('dim', '  To write to the agent first, begin with ">".'));
  }

  private async approve(call: ToolUseEvent): Promise<KeyboardInput['type']> {
    err.line(
      err.paint('dim', `  y: yes   a: always for ${nameOf(call)}   n: no   n <reason>: no, and say why`),
    );
    for (;;) {
      const reply = await this.ask(call, '[y/a/n]');
      if (reply.type !== 'text') return reply.type;
      const text = reply.text.trim();
      const refusal = /^no?(?:[\s,:.]+(.*))?$/is.exec(text);
      if (/^a(lways)?$/i.test(text)) this.trusted.add(toolOf(call));
      else if (!refusal && !/^y(es)?$/i.test(text)) continue;
      await this.confirm(call, refusal ? 'deny' : 'allow', refusal?.[1] || undefined);
      return reply.type;
    }
  }

  private async giveResult(call: ToolUseEvent): Promise<KeyboardInput['type']> {
    err.line(err.paint('dim', '  Begin with "error:" if the call failed.'));
    const reply = await this.ask(call, 'result:');
    if (reply.type !== 'text') return reply.type;
    const text = reply.text.replace(/^error:\s*/i, '');
    await this.conversation.send({
      type: 'user.custom_tool_result',
      custom_tool_use_id: call.id,
      content: text.trim() === '' ? [] : [{ type: 'text', text }],
      is_error: text !== reply.text,
    });
    return reply.type;
  }

  /**
   * With async tools, a line that begins with ">" is a message, and the question stays open. Other calls may be shown
   * below it meanwhile, so the prompt names its own.
   */
  private async ask(call: ToolUseEvent, wanted: string): Promise<KeyboardInput> {
    const { conversation } = this;
    const prompt = conversation.habits.hasAsyncTools ? `  ${labelOf(call)} ${wanted} ` : `  ${wanted} `;
    const { stirred } = conversation;
    for (;;) {
      const reply = (await this.keyboard?.().ask(prompt, 'answer', stirred)) ?? { type: 'end' };
      const message =
        reply.type === 'text' && conversation.habits.hasAsyncTools && /^>\s*(\S.*)/s.exec(reply.text)?.[1];
      if (!message) return reply;
      await conversation.sendPrompt(promptOf(message));
    }
  }

  private confirm({ id }: ToolUseEvent, result: 'allow' | 'deny', deny_message?: string): Promise<void> {
    return this.conversation.send({ type: 'user.tool_confirmation', tool_use_id: id, result, deny_message });
  }
}

function labelOf(call: ToolUseEvent): string {
  const label = `${nameOf(call)} ${safeLine(gistOf(call))}`;
  return label.length > MAX_LABEL ? `${label.slice(0, MAX_LABEL).toWellFormed()}…` : label;
}

/** What "always" allows. */
export function toolOf(call: ToolUseEvent): string {
  return `${call.type} ${nameOf(call)}`;
}
