import { on } from 'node:events';
import type { WebSocket } from 'ws';
import * as z from 'zod';
import { DeadlineError, withDeadline } from '../../base/deadline.js';
import { invalid } from '../../wire/errors.js';
import { MAIN_HAND } from '../../wire/hands.js';
import type { VisitControl, VisitStart } from '../../wire/visit-requests.js';
import { OUTPUT_STREAMS, type VisitNews } from '../../wire/visits.js';
import { MAX_TEXT, SETS_TO_WORK, sessionId, timeoutSeconds, tool } from './tool.js';

/** Of each end of each of the two streams. */
const KEPT_BYTES = MAX_TEXT / 4;

export const runCommand = tool({
  name: 'run_command',
  title: 'Run a command',
  description:
    "Runs a bash command in a session's sandbox, on the agent's files, with no model involved. Each call has a new " +
    'shell, in /workspace. Long output loses its middle. Give longer work to the agent.',
  annotations: SETS_TO_WORK,
  inputSchema: z.strictObject({
    session_id: sessionId,
    command: z.string(),
    hand: z.string().default(MAIN_HAND).describe('Which sandbox, if the session has several'),
    timeout_seconds: timeoutSeconds.describe('The command is ended after this'),
  }),
  outputSchema: z.object({
    exit_code: z.number().nullable().describe('Null if the time ran out'),
    stdout: z.string(),
    stderr: z.string(),
    warning: z.string().optional(),
  }),
  async run({ session_id, command, hand, timeout_seconds }, { api, signal }) {
    const [stdout, stderr] = [new BothEnds(), new BothEnds()];
    const socket = await api.openSocket(`/v1/sessions/${session_id}/visit?${new URLSearchParams({ hand })}`);
    let hasStarted = false;
    const attend = async (stop: AbortSignal): Promise<{ exit_code: number; warning?: string }> => {
      tell(socket, { type: 'run', command: ['/bin/bash', '-c', command] });
      tell(socket, { type: 'end_input' });
      for await (const [bytes, isBinary] of on(socket, 'message', { signal: stop, close: ['close'] })) {
        if (isBinary) {
          (bytes[0] === OUTPUT_STREAMS.stdout ? stdout : stderr).add(bytes.subarray(1));
          continue;
        }
        const news: VisitNews = JSON.parse(bytes.toString());
        if (news.type === 'error') throw invalid(news.message);
        if (news.type === 'exited') return { exit_code: news.exit_code, warning: news.warning };
        hasStarted = true;
      }
      throw invalid('The way to the sandbox was lost. The command may have run.');
    };
    const ending = await withDeadline(timeout_seconds, signal, attend)
      .catch((error: unknown) => {
        if (!(error instanceof DeadlineError)) throw error;
        const warning = hasStarted
          ? `The command was ended after ${timeout_seconds} s.`
          : `The sandbox was not ready within ${timeout_seconds} s. Try again.`;
        return { exit_code: null, warning };
      })
      .finally(() => socket.terminate());
    return { ...ending, stdout: stdout.toString(), stderr: stderr.toString() };
  },
});

function tell(socket: WebSocket, message: VisitStart | VisitControl): void {
  socket.send(JSON.stringify(message));
}

/** Keeps the start and the end of any amount of output. */
class BothEnds {
  private start = Buffer.alloc(0);
  private end = Buffer.alloc(0);
  private size = 0;

  add(bytes: Buffer): void {
    const room = KEPT_BYTES - this.start.length;
    if (room > 0) this.start = Buffer.concat([this.start, bytes.subarray(0, room)]);
    this.end = Buffer.concat([this.end, bytes.subarray(room)]).subarray(-KEPT_BYTES);
    this.size += bytes.length;
  }

  toString(): string {
    const lost = this.size - this.start.length - this.end.length;
    const gap = Buffer.from(lost > 0 ? `\n[${lost} bytes are left out]\n` : '');
    return Buffer.concat([this.start, gap, this.end]).toString();
  }
}
