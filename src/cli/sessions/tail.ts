import { PUBLIC_TYPES, type PublicEvent } from '../../wire/events.js';
import { type FollowedItem, follow, hasRecordsToShow } from '../client/follow.js';
import { listOf } from '../client/lists.js';
import { showPreparation } from '../client/preparations.js';
import type { ProgressListeners } from '../client/progress.js';
import { err, printJsonLine, showStatus, withProgress } from '../client/terminal.js';
import { TranscriptPrinter } from '../client/transcript.js';
import { WorkflowLines, workflowsOf } from '../client/workflow-lines.js';
import { openSession } from './lookup.js';
import { Senders } from './senders.js';

interface Flags {
  events: number;
  all?: boolean;
  follow?: boolean;
  verbose?: boolean;
  json?: boolean;
}

/** A transcript has no line for a thread's status, and a workflow run's would fill the count. */
const TOLD_TYPES = PUBLIC_TYPES.filter((type) => !type.startsWith('session.thread_'));

export async function tail(
  given: string,
  { events, all, follow: keepsOn, verbose, json }: Flags,
): Promise<void> {
  const { client, session } = await openSession(given);
  const transcript = new TranscriptPrinter({ verbose });
  const senders = new Senders(client, session.id);
  const show = async (item: FollowedItem): Promise<void> => {
    if (item.type === 'link') showStatus(item.isUp ? undefined : 'The server is away. Reconnecting');
    else if (!json) transcript.show(item, await senders.of(item));
    else {
      transcript.workflows.progress.take(item);
      printJsonLine(item);
    }
  };
  const recent = async (): Promise<PublicEvent[]> => {
    const path = `/v1/sessions/${session.id}/events`;
    const found = await withProgress('Reading its events', () =>
      listOf<PublicEvent>(
        client,
        path,
        { order: 'desc', types: json ? undefined : TOLD_TYPES },
        all ? undefined : events,
      ),
    );
    if (hasRecordsToShow(session))
      transcript.workflows = new WorkflowLines(await workflowsOf(client, session.id));
    return found.reverse();
  };
  // A run that waits for an answer is still going, though its session is idle.
  const isAtRest = (status: string): boolean =>
    status === 'terminated' || (status === 'idle' && !keepsOn && !transcript.workflows.progress.isAnyRunning);
  let hasAdvised = false;
  const adviseOnWait = (): void => {
    if (hasAdvised || !transcript.workflows.progress.isAnyRunning) return;
    hasAdvised = true;
    err.line(`\nA call waits. Answer in the console, or with \`cuttle chat ${session.id}\`.`);
  };

  // Only a session that is still at work after its history was read is sure to have an idle still to come.
  const history = await recent();
  const { status } = await client.beta.sessions.retrieve(session.id);
  if (isAtRest(status)) {
    const whole = isAtRest(session.status) ? history : await recent();
    for (const event of whole) await show(event);
    if (whole.length === 0) err.line('The session has no events yet.');
    return;
  }

  // A message that still waits has no place in the log yet, and comes on the stream when it gets one.
  const logged = history.filter(({ processed_at }) => processed_at);
  for (const event of logged) await show(event);
  if (status === 'idle') adviseOnWait();
  const options = {
    after: logged.at(-1)?.id,
    previews: !json,
    records: !json && hasRecordsToShow(session),
    progress: statusLine(json),
  };
  for await (const item of follow(client, session.id, options)) {
    await show(item);
    if (item.type !== 'session.status_idle') continue;
    if (isAtRest('idle')) break;
    adviseOnWait();
  }
}

/** A sandbox's preparation goes before a call that runs elsewhere. */
function statusLine(json: Flags['json']): ProgressListeners {
  let isPreparing = false;
  let runningSince: number | undefined;
  const showRunning = (): void =>
    showStatus(runningSince === undefined ? undefined : 'Running', runningSince);
  const onRunning = (since: number | undefined): void => {
    runningSince = since;
    if (!isPreparing) showRunning();
  };
  return {
    onRunning: json ? undefined : onRunning,
    onPreparation(step) {
      isPreparing = step !== undefined;
      if (step) showPreparation(step);
      else showRunning();
    },
  };
}
