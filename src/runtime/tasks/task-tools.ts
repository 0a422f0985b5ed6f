// The tools with which a model starts a script, waits for a task, and stops one.

import * as z from 'zod';
import { SCRIPT_RESULT } from '../../runner/protocol.js';
import { scriptIdAt } from '../../session/events.js';
import type { ThreadDraft } from '../../session/rules/draft.js';
import { abandonScript } from '../../session/rules/tasks.js';
import { abandonCall } from '../../session/rules/turns.js';
import {
  MAX_SCRIPTS,
  type News,
  openTasksOf,
  pressingNewsOf,
  scriptNamed,
} from '../../session/state/tasks.js';
import { textContent } from '../../wire/content.js';
import { quote } from '../../wire/errors.js';
import type { Run } from '../run.js';
import { atomicTool, definitionOf, type TeamTool, ToolRefusal } from '../team/team-tool.js';
import { describeOpenTasks, readNews, stillUntold } from './news.js';

const RUN = `Starts a JavaScript script that calls your tools, as a task in the background. Use it for many calls, or for slow ones that you want to go on while you do something else. For one quick call, call the tool itself.
This returns at once. You are told when the script ends, even if you have ended your turn, and are given what it returned and printed, with any images from its calls.
Each tool is a function that takes the tool's input and gives its text. It throws if the call fails or is denied. The script ends once it has returned and its calls have ended, or at its first uncaught error, so use Promise.allSettled where some may fail. For example:
const names = await tools.glob({ pattern: "*.md" });
const texts = await Promise.all(names.split("\\n").filter(Boolean).map((file_path) => tools.read({ file_path })));
return texts.filter((text) => text.includes("TODO")).length;
The text is whole and plain: a command's stdout, a file with no line numbers, every match, or "" for nothing. A call throws if it cannot give the whole, as past ${SCRIPT_RESULT.inWords}.
There is console.log, and no import, fetch or timer. Commands run one at a time in the shell that you use too, so give absolute paths, and start a long one with run_in_background.`;
const WAIT =
  'Waits until a task ends, and gives its result. A message to you ends the wait too. With nothing to do meanwhile, you can end your turn instead.';
const STOP =
  'Stops a task: a script with its calls, or a call that is still open. What it has done is not undone.';
const STOPPED = 'You stopped this task.';

const running = z.strictObject({
  script: z.string().min(1).max(200_000).describe('The body of an async function'),
});
const waiting = z.object({ task: z.string().optional().describe('Its id. Leave it out to wait for any') });
const stopping = z.strictObject({ task: z.string().describe('Its id') });

/** `tools` are the names of those that a script may call. */
export function taskTools(tools: string[]): TeamTool[] {
  return [
    atomicTool('run_script', RUN, running, (thread, { script }) => startScript(thread, script, tools)),
    { definition: definitionOf('wait_for_task', WAIT, waiting), perform: waitForTask },
    atomicTool('stop_task', STOP, stopping, stopTask),
  ];
}

function startScript(thread: ThreadDraft, script: string, tools: string[]): string {
  if ((thread.state.scripts?.length ?? 0) >= MAX_SCRIPTS)
    throw new ToolRefusal(`At most ${MAX_SCRIPTS} scripts can run at once. Wait for one, or stop one.`);
  // Some models write code only between fences.
  const source = /^\s*```\w*\n(.*)```\s*$/s.exec(script)?.[1] ?? script;
  const { position } = thread.append({ type: 'script.started', source, tools });
  return `Started as the task ${scriptIdAt(position)}. You will be told when it ends.`;
}

async function waitForTask(run: Run, { task }: Record<string, unknown>, key: string): Promise<void> {
  const isMeant = (id: string): boolean => !task || id === task;
  const isAwaited = (news: News): boolean => isMeant(news.task);
  // An earlier call of the same response may be starting a script.
  await run.stage(() => {});
  while (
    !run.hasPrompt &&
    !pressingNewsOf(run.thread).some(isAwaited) &&
    openTasksOf(run.thread).some(isMeant)
  )
    await run.awaitClient();

  const read = (await readNews(run)).filter(isAwaited);
  await run.stage((thread) => {
    const news = stillUntold(thread, read);
    const isOpen = openTasksOf(thread.state).some(isMeant);
    const instead = isOpen ? 'Something else needs you first.' : 'There is no such task to wait for.';
    const content = [
      ...(news.length > 0 ? news.flatMap((each) => each.content) : textContent(instead)),
      ...textContent(describeOpenTasks(thread.state) ?? 'No task is open.'),
    ];
    thread.append({ type: 'harness.result', content, is_error: false, key });
    for (const { position } of news) thread.append({ type: 'model.news', about: position });
  });
}

/** A command that is running has its result once its sandbox has ended it. */
function stopTask(thread: ThreadDraft, { task }: z.output<typeof stopping>): string {
  const { state } = thread;
  if (!openTasksOf(state).includes(task))
    throw new ToolRefusal(`No open task is named ${quote(task)}. ${describeOpenTasks(state) ?? ''}`.trim());
  for (const call of state.calls)
    if (call.task === task && call.generation === undefined) abandonCall(thread, call, STOPPED);
  const script = scriptNamed(state, task);
  if (script) abandonScript(thread, script, STOPPED);
  thread.append({ type: 'task.stopped', task });
  return 'Stopped.';
}
