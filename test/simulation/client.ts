import { awaitsClient, type OpenCall } from '../../src/session/state/open-calls.js';
import { hasWork } from '../../src/session/state/state.js';
import { ApiError } from '../../src/wire/errors.js';
import type { InputEvent } from '../../src/wire/events.js';
import { text } from '../support/conversation.js';
import { ticks } from './clock.js';
import { Dice } from './dice.js';
import { A_CHILD, type Send } from './scenario.js';
import type { World } from './world.js';

/** A session that has not finished after this many ticks is stuck. */
const STUCK = 500;
/** Of a message while answers are awaited, of a second outcome, and of an interrupt for a child that has just failed. */
const FAIR_REFUSAL = /is waiting on responses|is still active|or it is terminated/;

/** Says its part, answers what it is asked, and sends again whatever got no answer. */
export class Client {
  private readonly dice: Dice;
  private sent = 0;

  /** Without keys it is the SDK, which marks a retry only by a count. */
  constructor(
    private readonly world: World,
    private readonly usesKeys: boolean,
  ) {
    this.dice = new Dice(`client ${world.scenario.seed}`);
  }

  async converse() {
    for (const { when, events } of this.world.scenario.sends) {
      await this.attend(when);
      await this.send(events.map((event) => this.aimed(event)));
    }
    await this.attend();
  }

  /** Answers the session's calls until its turn is over, or it is time for the next send. */
  async attend(until: Send['when'] = 'the turn is over') {
    const { disk, sessionId } = this.world;
    for (let waited = 0; waited < STUCK && waited !== until; waited++) {
      await ticks(1);
      const state = disk.state(sessionId);
      const open = Object.values(state.threads).flatMap(({ calls }) => calls);
      if (until === 'a call has started' && open.some((call) => call.generation)) return;
      const asked = open.filter(awaitsClient);
      if (asked.length === 0 && !hasWork(state)) return;
      if (asked.length === 0 || !this.dice.oneIn(3)) continue;
      const answered = this.dice.oneIn(2) ? asked : [this.dice.pick(...asked)];
      await this.send(answered.map((call) => this.answer(call)));
    }
  }

  /** With no child at work, an interrupt that is meant for one goes to the primary thread alone. */
  private aimed(event: InputEvent): InputEvent {
    if (event.type !== 'user.interrupt' || event.session_thread_id !== A_CHILD) return event;
    const { threads } = this.world.disk.state(this.world.sessionId);
    const ids = Object.keys(threads);
    const child = ids.find((id) => threads[id].origin?.role === 'member' && threads[id].turn !== null);
    return { ...event, session_thread_id: child ?? ids[0] };
  }

  private answer({ id, permission }: OpenCall): InputEvent {
    return permission === 'ask'
      ? { type: 'user.tool_confirmation', tool_use_id: id, result: this.dice.pick('allow', 'allow', 'deny') }
      : { type: 'user.custom_tool_result', custom_tool_use_id: id, content: text('An answer.') };
  }

  private async send(events: InputEvent[]) {
    const { disk, history, sessionId } = this.world;
    const key = this.usesKeys ? `${sessionId} ${this.sent++}` : undefined;
    for (let retries = 0; retries < 3; retries++) {
      const server = await this.world.server;
      try {
        const answer = await Promise.race([server.send(events, key, retries > 0), server.life.stopped]);
        if (!answer) continue;
        for (const event of answer.data)
          history.acknowledged.push({ event, onDisk: disk.holds(sessionId, event.id) });
        return;
      } catch (error) {
        if (error instanceof ApiError && FAIR_REFUSAL.test(error.message)) return;
        if (error.name !== 'SqliteError') throw error;
      }
    }
    throw new Error('A send failed three times, and a trial has only one fault.');
  }
}
