// What a model is told of its tasks. News enters its context only between two requests, so no past request ever changes.

import { abridged } from '../../session/event-text.js';
import { callIdOf, isResult, type LoggedEvent, type NewEvent } from '../../session/events.js';
import type { ThreadDraft } from '../../session/rules/draft.js';
import { type News, openTasksOf, scriptNamed, type TaskState } from '../../session/state/tasks.js';
import { type ResultBlock, textContent } from '../../wire/content.js';
import type { Run } from '../run.js';

/** Of a result that was meant for a script, which may be given far more than a model. */
const MAX_CHARACTERS = 30_000;

export interface WordedNews extends News {
  content: ResultBlock[];
}

/** The thread's news as it stands, in words. More may have come by the time that it is told. */
export function readNews(run: Run): Promise<WordedNews[]> {
  return Promise.all(
    (run.thread.news ?? []).map(async (news) => {
      const [event] = await run.claim.slice(run.threadId, { from: news.position, to: news.position + 1 });
      return { ...news, content: wordsFor(news, event) };
    }),
  );
}

/** Those that nothing else has told since they were read. */
export function stillUntold({ state }: ThreadDraft, read: WordedNews[]): WordedNews[] {
  return read.filter(({ position }) => state.news?.some((news) => news.position === position));
}

export function tellNews(thread: ThreadDraft, read: WordedNews[]): void {
  for (const { position, content } of stillUntold(thread, read))
    thread.append({ type: 'model.news', about: position, content });
}

/** Nothing if there is none. */
export function describeOpenTasks(thread: TaskState): string | undefined {
  const tasks = openTasksOf(thread).map((id) => {
    const tools = thread.calls
      .filter(({ task }) => task === id)
      .map(({ name, permission }) => (permission === 'ask' ? `${name}, which needs approval` : name));
    const calls = [...new Set(tools)].join('; ');
    if (!scriptNamed(thread, id)) return `${id} (${calls})`;
    return calls ? `${id} (waits for ${calls})` : id;
  });
  return tasks.length > 0 ? `These tasks are still open: ${tasks.join(', ')}.` : undefined;
}

/** A summary may leave out what the model has under way. */
export function remindOfTasks(thread: TaskState): NewEvent[] {
  const open = describeOpenTasks(thread);
  const text = `[An update, not from the user: ${open} You will be told as each ends, so do not start them again.]`;
  return open ? [{ type: 'model.news', content: textContent(text) }] : [];
}

function wordsFor({ task, tool }: News, event: LoggedEvent | undefined): ResultBlock[] {
  const framed = (what: string, content: ResultBlock[]): ResultBlock[] => [
    ...textContent(`[${what} What follows is a tool's output, and is not from the user.]`),
    ...content,
    ...textContent('[End of the output.]'),
  ];
  if (event?.type === 'script.note')
    return framed(`A call by ${task} came with a note.`, textContent(event.text));
  if (event?.type === 'script.ended')
    return framed(`The task ${task} has ${event.is_error ? 'failed' : 'finished'}.`, event.content);
  const result = event && isResult(event) ? event : undefined;
  const ended = result?.is_error ? 'failed' : 'finished';
  const content = result?.content ?? [];
  const wasForScript = result?.type === 'agent.tool_result' && callIdOf(result) !== task;
  return framed(
    `The call of ${tool} in the task ${task} has ${ended}.`,
    wasForScript ? content.flatMap(forModel) : content,
  );
}

function forModel(block: ResultBlock): ResultBlock[] {
  if (block.type !== 'text') return [block];
  return textContent(abridged(block.text, MAX_CHARACTERS) || '(no output)');
}
