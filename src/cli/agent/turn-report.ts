// What `run` and `chat` do alike.

import type Anthropic from '@anthropic-ai/sdk';
import type { Diagnosis } from '../../wire/diagnosis.js';
import type { SessionResource } from '../../wire/sessions.js';
import { describeReached } from '../../wire/spend-limits.js';
import { dollars } from '../client/format.js';
import { err, out } from '../client/terminal.js';
import { EXIT, exit } from '../exit.js';
import { safeLine } from '../safe-text.js';
import type { Answers } from './answers.js';
import type { Conversation, StoppingPoint } from './conversation.js';

export const STOPS: Record<Exclude<StoppingPoint['type'], 'end_turn'>, string> = {
  requires_action: 'Waiting for an answer',
  retries_exhausted: 'Failed',
  budget_reached: "Stopped at the session's budget",
  refusal: 'The model refused',
  ended: 'The session has ended',
};

/** Says which monthly limit has paused a session. Nothing, unless that is why it stopped. */
export async function limitNotice(
  client: Anthropic,
  id: string,
  stop: StoppingPoint['type'],
): Promise<string | undefined> {
  if (stop !== 'budget_reached') return undefined;
  const { spend_limit } = await client.get<Diagnosis>(`/v1/sessions/${id}/diagnosis`);
  return spend_limit && safeLine(describeReached(spend_limit));
}

export const AT_LIMIT = 'Paused at a monthly limit';

/** Waits for the end of the turn, or for a question that gets no answer. The first Ctrl-C interrupts, and the second leaves. */
export async function reportTurn(conversation: Conversation, answers: Answers): Promise<StoppingPoint> {
  let isInterrupting = false;
  const interrupt = (): void => {
    if (isInterrupting) return void exit(EXIT.interrupted);
    isInterrupting = true;
    conversation.interrupt().catch(() => exit(EXIT.interrupted));
  };
  process.on('SIGINT', interrupt);
  try {
    for (;;) {
      const rest = await conversation.rested();
      if (rest.type !== 'requires_action' || !(await answers.answer(rest.question))) return rest;
    }
  } finally {
    process.off('SIGINT', interrupt);
  }
}

export function printSessionHeading({ id, agent }: SessionResource): void {
  err.line(err.paint('dim', safeLine(`${agent.name} · ${agent.model.id} · ${id}`)));
}

export function shownCost({ usage }: SessionResource): string[] {
  return usage.list_cost && Number(usage.list_cost.amount) > 0 ? [dollars(usage.list_cost)] : [];
}

export function sayHowToResume({ id }: SessionResource): void {
  out.endLine();
  err.line(err.paint('dim', `Carry on with: cuttle chat ${safeLine(id)}`));
}
