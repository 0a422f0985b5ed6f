import { isDeepStrictEqual } from 'node:util';
import type { HarnessSession, Model } from '../../harness/harness.js';
import { harnessEventOf } from '../../session/schemas/logged-event.js';
import { checkedSlice } from '../../session/session.js';
import { asLogged, KeyConflictError, type Run } from '../run.js';
import { remindOfTasks } from '../tasks/news.js';
import { restoredProjectNotes } from './project-notes.js';

/** The session, as a harness sees it. */
export function bindSession(run: Run, model: Pick<Model, 'window'>): HarnessSession {
  const { claim, threadId } = run;
  return {
    id: claim.head.id,
    agent: asLogged(run.agent),

    getEvents: async (slice) => structuredClone(await claim.slice(threadId, checkedSlice(slice))),
    recentEvents: () => run.events(),
    findEvents: (query) => run.findEvents(query),

    emitEvent(given, options) {
      return run.effect(options?.key, given, async (key) => {
        const event = harnessEventOf(given);
        const known = run.logged(key);
        if (!known) {
          return run.commit((thread) => {
            const logged = thread.append({ ...event, key });
            if (event.type === 'context.compacted') {
              thread.append({ type: 'agent.thread_context_compacted' });
              for (const reminder of remindOfTasks(thread.state)) thread.append(reminder);
            }
            for (const notice of restoredProjectNotes(run, event, model.window)) thread.append(notice);
            return logged;
          });
        }
        const { id, processed_at, position, thread_id, ...body } = known;
        if (!isDeepStrictEqual(body, { ...event, key })) throw new KeyConflictError(key);
        return known;
      });
    },
  };
}
