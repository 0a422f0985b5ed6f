// How a child speaks to its coordinator.

import * as z from 'zod';
import { deliver, logMessageSent, wakeCoordinator } from '../../session/rules/threads.js';
import { textContent } from '../../wire/content.js';
import { submittedIn } from './submitted.js';
import { atomicTool, type TeamTool } from './team-tool.js';

let made: TeamTool[] | undefined;

export function childTools(): TeamTool[] {
  made ??= [
    atomicTool(
      'send_to_parent',
      'Sends a message to the agent that gave you the task. Your turn goes on, and no answer comes here.',
      z.strictObject({ message: z.string().min(1) }),
      (child, { message }) => {
        deliver(child.session, logMessageSent(child, child.session.thread(), textContent(message)));
        wakeCoordinator(child);
        return 'Sent. Do not repeat it in your report.';
      },
    ),
    submitTool(),
  ];
  return made;
}

function submitTool(): TeamTool {
  const { definition, perform } = atomicTool(
    'submit_result',
    'Gives your report to the agent that gave you the task, and ends your turn.',
    z.strictObject({
      result: z.string().min(1).describe('The whole report. That agent cannot see your conversation'),
    }),
    (child, { result }) => {
      child.append({ type: 'turn.yielded', report: textContent(result) });
      return 'Submitted.';
    },
  );
  return { definition, perform: (run, input, key) => perform(run, { result: submittedIn(input) }, key) };
}
