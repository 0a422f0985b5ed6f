// What is promised of async tools.

import { callIdOf, isCall, isResult, scriptCallOf, scriptIdAt } from '../../src/session/events.js';
import type { Session } from '../../src/session/session.js';
import { textOf } from '../../src/wire/content.js';
import { ofType } from '../support/conversation.js';
import type { History } from './history.js';
import { requestOf } from './reading.js';

export const TASK_PROMISES = {
  *'a script makes each call once, and ends once with what they gave'({ events }) {
    for (const { position } of ofType(events, 'script.started')) {
      const id = scriptIdAt(position);
      const calls = events.filter((event) => isCall(event) && scriptCallOf(event)?.script === id);
      const labels = calls.map(({ input }) => input.label);
      const ends = ofType(events, 'script.ended').filter(({ script }) => script === id);
      if (new Set(labels).size < labels.length) yield `${id} made the calls ${labels}.`;
      if (ends.length !== 1) yield `${id} ended ${ends.length} times.`;
      if (ends[0]?.is_error !== false) continue;
      const given = events
        .filter((event) => isResult(event) && calls.some((call) => call.id === callIdOf(event)))
        .map(({ content }) => content[0].text);
      if (!textOf(ends[0].content).endsWith(JSON.stringify(given)))
        yield `${id} was given ${given}, and says: ${textOf(ends[0].content)}`;
    }
  },

  *'a script runs no command once its shell is gone'({ events }, { runs }) {
    for (const { position } of ofType(events, 'script.started')) {
      const loss = ofType(events, 'hand.shell_lost').find((event) => event.position > position);
      for (const call of loss ? events.slice(loss.position).filter(isCall) : []) {
        const isOwn = call.name === 'bash' && scriptCallOf(call)?.script === scriptIdAt(position);
        if (isOwn && runs.some(({ id }) => id === call.id)) yield `${call.input.label} ran in another shell.`;
      }
    }
  },

  *'the model is told once of each task that ends'({ events, state, definition }, history) {
    const detached = ofType(events, 'call.detached').map(({ call_id }) => call_id);
    const told = ofType(events, 'model.news');
    const { news = [] } = state.threads[definition.primaryThreadId];
    const stop = ofType(events, 'session.status_idle').at(-1).stop_reason.type;
    const last = events.findLast(({ type }) => type === 'model.response' || type === 'user.interrupt');
    if (news.length > 0 && stop === 'end_turn' && last.type === 'model.response') yield 'News still waits.';
    for (const event of events) {
      if (event.type !== 'script.ended' && !(isResult(event) && detached.includes(callIdOf(event)))) continue;
      const { position, type } = event;
      const tellings = told.filter(({ about }) => about === position);
      const count = tellings.length + news.filter((each) => each.position === position).length;
      if (count !== 1) yield `A ${type} is told ${count} times.`;
      const next = ofType(events, 'model.response').find((each) => each.position > tellings[0]?.position);
      const words = JSON.stringify(event.content[0].text);
      if (next && !JSON.stringify(requestOf(next, history).body).includes(words))
        yield `The model never saw ${words}.`;
    }
  },
} satisfies Record<string, (session: Session, history: History) => Generator<string>>;
