import type { LoggedEvent } from '../../session/events.js';
import type { SessionLog, Wake } from '../../session/log/log.js';
import type { Draft } from '../../session/rules/draft.js';
import { resumeOutcomeWithout } from '../../session/rules/outcomes.js';
import { closeThread } from '../../session/rules/threads.js';
import { abandonEffects, settleStatus } from '../../session/rules/turns.js';
import type { SessionHead } from '../../session/session.js';
import { toThreadResource } from '../../session/state/resource.js';
import { roleOf } from '../../session/state/roles.js';
import { hasWork } from '../../session/state/state.js';
import { workflowIdOf } from '../../session/state/workflow-state.js';
import type { Caller } from '../../store/caller.js';
import { invalid, notFound } from '../../wire/errors.js';
import { isId } from '../../wire/ids.js';
import { decodeCursor, encodeCursor, type Page } from '../../wire/paging.js';
import type { ThreadListQuery, ThreadResource } from '../../wire/sessions.js';

/** What clients can do with a session's threads. Those that are open are in its fold, and the rest in its log. */
export class SessionThreads {
  constructor(
    private readonly log: SessionLog,
    private readonly wake: Wake,
  ) {}

  async list(workspaceId: string, id: string, query: ThreadListQuery): Promise<Page<ThreadResource>> {
    const head = await this.log.getHead(id, { workspaceId });
    const list = { list: `threads:${id}`, order: 'asc' } as const;
    const cursor = decodeCursor(query, list);
    const placeOf = ({ parent_thread_id, created_at }: ThreadResource): string =>
      parent_thread_id ? created_at : '';
    const all = [
      ...openThreads(head).map((each) => toThreadResource(head, each)),
      ...(await closedThreads(this.log, head)),
    ]
      .filter(({ status }) => query.statuses?.includes(status) ?? true)
      .filter(
        (thread) =>
          !cursor || placeOf(thread) > (cursor.id === head.definition.primaryThreadId ? '' : cursor.time),
      )
      .sort((a, b) => (placeOf(a) < placeOf(b) ? -1 : 1));
    const data = await withInlineSystems(this.log, head, all.slice(0, query.limit));
    const last = all.length > data.length && data.at(-1);
    return { data, next_page: last ? encodeCursor({ ...list, time: last.created_at, id: last.id }) : null };
  }

  async get(workspaceId: string, id: string, threadId: string): Promise<ThreadResource> {
    const head = await this.log.getHead(id, { workspaceId });
    const thread = await findThread(this.log, head, threadId);
    return (await withInlineSystems(this.log, head, [thread]))[0] ?? thread;
  }

  async archive({ workspaceId }: Caller, id: string, threadId: string): Promise<ThreadResource> {
    await this.get(workspaceId, id, threadId);
    const { head } = await this.log.commit(id, (draft) => archive(draft, threadId), { workspaceId });
    if (hasWork(head.state)) this.wake(id);
    return this.get(workspaceId, id, threadId);
  }
}

export async function findThread(
  log: SessionLog,
  head: SessionHead,
  threadId: string,
): Promise<ThreadResource> {
  if (openThreads(head).includes(threadId)) return toThreadResource(head, threadId);
  const [closed] = isId(threadId) ? await closedThreads(log, head, threadId) : [];
  if (!closed) throw notFound('thread of this session', threadId);
  return closed;
}

function openThreads({ definition, state }: SessionHead): string[] {
  const children = Object.entries(state.threads).filter(
    ([, thread]) => thread.origin && roleOf(thread).isShown,
  );
  return [definition.primaryThreadId, ...children.map(([id]) => id)];
}

async function closedThreads(
  log: SessionLog,
  head: SessionHead,
  threadId?: string,
): Promise<ThreadResource[]> {
  return (await allOfType(log, head, 'thread.closed', threadId)).flatMap((event) =>
    event.type === 'thread.closed' && event.resource ? { ...event.resource, session_id: head.id } : [],
  );
}

/** The system prompt that a workflow's script gave an inline agent is only in the log. */
async function withInlineSystems(
  log: SessionLog,
  head: SessionHead,
  threads: ThreadResource[],
): Promise<ThreadResource[]> {
  if (!threads.some(({ workflow_run_id }) => workflow_run_id)) return threads;
  const tasks = await allOfType(
    log,
    head,
    'workflow.task',
    threads.length === 1 ? threads[0]?.id : undefined,
  );
  const systems = new Map(
    tasks.map((task) => [task.thread_id, task.type === 'workflow.task' ? task.system : undefined]),
  );
  return threads.map((thread) => {
    const [{ agent }, system] = [thread, systems.get(thread.id)];
    return system && agent.type === 'inline' ? { ...thread, agent: { ...agent, system } } : thread;
  });
}

async function allOfType(
  log: SessionLog,
  head: SessionHead,
  type: LoggedEvent['type'],
  threadId?: string,
): Promise<LoggedEvent[]> {
  const events: LoggedEvent[] = [];
  for (let [from, more] = [0, true]; more; ) {
    const page = await log.search(head, { from, threadId, types: [type], limit: 1000 });
    events.push(...page.events);
    [from, more] = [(page.events.at(-1)?.position ?? from) + 1, page.more];
  }
  return events;
}

function archive(draft: Draft, threadId: string): void {
  const thread = draft.thread(threadId);
  if (thread.isPrimary) throw invalid('The primary thread is archived with its session.');
  const { origin, turn } = thread.state;
  if (!origin || draft.state.archivedAt !== null) return;
  if (workflowIdOf(thread.state))
    throw invalid(
      "A workflow run's thread is archived by the server, once it has answered or its run ends.",
      'workflow_run_open',
    );
  if (hasWork(thread.state) || roleOf(thread.state).isAide)
    throw invalid(
      'A running thread cannot be archived. Send user.interrupt with its session_thread_id, and wait until it is idle.',
    );
  abandonEffects(thread, 'The thread was archived before this call had a result.');
  closeThread(thread);
  if (turn === null) return;
  resumeOutcomeWithout(draft, thread.id);
  settleStatus(draft);
}
