import type { RunnerClient } from '../sandbox/runner-client.js';
import { runCommand } from './commands.js';

/** Every process that a command started has a limit on file locks as its mark. A process may fork meanwhile, so it goes round again. */
const STOP_JOBS = `for round in 1 2 3; do for folder in /proc/[0-9]*; do
  pid=\${folder#/proc/}
  [ $pid != $$ ] && [ $pid != $BASHPID ] && grep -qE '^Max file locks +[0-9]' $folder/limits && kill -STOP $pid
done; done 2>/dev/null`;

/** A runner of the first version does not pause its sandbox for a checkpoint. Before its last one, the processes are stopped for good. */
export async function stopJobs(runner: RunnerClient): Promise<void> {
  await runCommand(runner, STOP_JOBS, { timeoutMs: 30_000 });
}
