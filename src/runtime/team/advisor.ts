import * as z from 'zod';
import { abridged, textOfEvent } from '../../session/event-text.js';
import { isResult } from '../../session/events.js';
import { openThread } from '../../session/rules/threads.js';
import { startTurn } from '../../session/rules/turns.js';
import { textContent } from '../../wire/content.js';
import { newId } from '../../wire/ids.js';
import { ADVISOR_NAME } from '../../wire/multiagent.js';
import type { Run } from '../run.js';
import { definitionOf, type TeamTool } from './team-tool.js';

/** In characters. */
const [MAX_HISTORY, MAX_MESSAGE, MAX_RESULT] = [200_000, 20_000, 4000];

const parameters = z.object({ question: z.string().optional().describe('What you most want its view on') });

export function advisorTool(model: string): TeamTool {
  return {
    definition: definitionOf(
      'advisor',
      'Consults a stronger model, which is shown your history. Use it before a hard decision, or when you are stuck.',
      parameters,
    ),
    async perform(run, { question }, key) {
      const isAsked = ({ origin }: Run['thread']): boolean =>
        origin?.role === 'advisor' && origin.call === key && origin.turn === run.thread.turn;
      if (!Object.values(run.claim.head.state.threads).some(isAsked)) {
        const content = textContent(briefingOf(run, typeof question === 'string' ? question : ''));
        await run.commit((primary) => {
          const turn = primary.state.turn ?? 0;
          const advisor = openThread(primary.session, {
            role: 'advisor',
            name: ADVISOR_NAME,
            model,
            call: key,
            turn,
          });
          advisor.enqueue({
            type: 'agent.thread_message_received',
            id: newId('sevt'),
            from_session_thread_id: primary.id,
            content,
          });
          startTurn(advisor);
        });
      }
      await run.awaitAides(() => run.logged(key) !== undefined);
    },
  };
}

function briefingOf(run: Run, question: string): string {
  const lines = run.events().flatMap((event) => {
    const text = textOfEvent(event);
    return text && `[${event.type}]\n${abridged(text, isResult(event) ? MAX_RESULT : MAX_MESSAGE)}`;
  });
  return [
    `<instructions>\n${abridged(run.agent.system ?? '', MAX_MESSAGE)}\n</instructions>`,
    `<history>\n${abridged(lines.filter(Boolean).join('\n\n'), MAX_HISTORY)}\n</history>`,
    abridged(question, MAX_MESSAGE) || 'What should the agent do next?',
  ].join('\n\n');
}
