import { randomUUID } from 'node:crypto';
import Anthropic from '@anthropic-ai/sdk';
import { all, message, ofType, text } from '../support/conversation.js';
import { childrenIn } from '../support/team.js';
import type { Dice } from './dice.js';

const MAX_TURNS = 8;
/** Long enough for an idle sandbox to be reaped. */
const MAX_REST_MS = 1000;
/** A turn is disturbed at one of this many events, unless it is over by then. */
const DISTURBANCE_RANGE = 40;

/** The client of one session. It acts only on what it is streamed, so it never nudges a session that has stalled. */
export class User {
  sessionId = '';
  readonly acknowledged = [];
  readonly streamed = [];
  finished = false;
  /** Why the server refused a request, which ends the conversation. */
  refusal: string | undefined;
  private readonly answered = new Set<string>();
  /** Half the users send an Idempotency-Key. The others have only the SDK's count of its retries. */
  private readonly sendsKeys: boolean;

  constructor(
    private readonly client: Anthropic,
    private readonly dice: Dice,
    private readonly patience: AbortSignal,
  ) {
    this.sendsKeys = dice.oneIn(2);
  }

  private get sessions() {
    return this.client.beta.sessions;
  }

  /** Takes a few turns, or fewer if `goOn` says so, and archives the session. That may be a fork of `earlier`'s. */
  async converse(params: { agent: string; environment_id: string }, goOn: () => boolean, earlier?: User) {
    const isFork = earlier && this.dice.oneIn(2) && (await this.fork(earlier));
    const opening = { ...params, initial_events: [newMessage()] };
    if (isFork) await this.send(newMessage());
    else this.sessionId = (await this.sessions.create(opening, this.options(true))).id;
    let turnsLeft = this.dice.below(MAX_TURNS);
    let disturbIn = this.dice.below(DISTURBANCE_RANGE);

    for await (const event of this.follow()) {
      if (event.type !== 'session.status_idle') {
        if (disturbIn-- === 0) await this.disturb();
      } else if (event.stop_reason.type === 'requires_action') {
        for (const id of event.stop_reason.event_ids) await this.answer(id);
      } else if (this.allMessagesTaken()) {
        if (turnsLeft-- === 0 || !goOn()) break;
        disturbIn = this.dice.below(DISTURBANCE_RANGE);
        if (this.dice.oneIn(3)) await this.dice.pause(MAX_REST_MS);
        await this.send(newMessage());
      } else if (event.stop_reason.type === 'retries_exhausted') {
        // After a failed turn, unread messages wait for the next.
        await this.send(newMessage());
      }
    }
    await this.sessions.archive(this.sessionId, {}, this.options());
    this.finished = true;
  }

  /** Forks at the result of some call, and says whether it could. The audit knows a child by its id alone, so none is inherited. */
  private async fork({ sessionId, streamed }: User) {
    const results = ofType(streamed, 'agent.tool_result');
    if (results.length === 0 || childrenIn(streamed).length > 0) return false;
    const request = { body: { event_id: this.dice.pick(results).id }, ...this.options(true) };
    try {
      this.sessionId = (await this.client.post(`/v1/sessions/${sessionId}/fork`, request)).id;
    } catch (error) {
      // Its sandbox was killed before the checkpoint.
      if (error.message.includes('files_not_saved')) return false;
      throw error;
    }
    this.streamed.push(...(await all(this.sessions.events.list(this.sessionId))));
    return true;
  }

  /** The session's events from its first, over as many connections as it takes. */
  private async *follow() {
    for (;;) {
      const headers = { 'Last-Event-ID': this.streamed.at(-1)?.id ?? this.sessionId };
      const stream = await this.sessions.events.stream(
        this.sessionId,
        {},
        { headers, signal: this.patience },
      );
      try {
        for await (const event of stream) {
          this.streamed.push(event);
          yield event;
        }
      } catch (error) {
        // That is how fetch reports a connection that broke.
        if (!(error instanceof TypeError || error instanceof Anthropic.APIConnectionError)) throw error;
      }
    }
  }

  private async disturb() {
    await this.send(this.dice.oneIn(3) ? { type: 'user.interrupt' } : newMessage()).catch((error) => {
      // The session has come to wait for an answer, and the stream has yet to say so.
      if (!error.message.includes('waiting on responses')) throw error;
    });
  }

  private async answer(id: string) {
    if (this.answered.has(id)) return;
    this.answered.add(id);
    await this.send(
      this.streamed.find((event) => event.id === id).type === 'agent.custom_tool_use'
        ? { type: 'user.custom_tool_result', custom_tool_use_id: id, content: text('Found.') }
        : { type: 'user.tool_confirmation', tool_use_id: id, result: this.dice.oneIn(6) ? 'deny' : 'allow' },
    );
  }

  private async send(event) {
    const { data } = await this.sessions.events.send(this.sessionId, { events: [event] }, this.options());
    this.acknowledged.push(...data);
  }

  private allMessagesTaken() {
    const taken = new Set(this.streamed.map(({ id }) => id));
    return this.acknowledged.every(({ type, id }) => type !== 'user.message' || taken.has(id));
  }

  private options(keyed = this.sendsKeys) {
    return { signal: this.patience, headers: keyed ? { 'Idempotency-Key': randomUUID() } : {} };
  }
}

function newMessage() {
  return message(`Message ${randomUUID()}.`);
}
