// The cgroup that commands run in, where the provider has made one. The runner is outside it.

import { type ChildProcess, type IOType, type SpawnOptions, spawn } from 'node:child_process';
import { readSync } from 'node:fs';
import { killLargestJob } from './process-marks.js';
import { CGROUP_FDS, CGROUP_VARIABLE, type CommandLimits } from './protocol.js';

const limits: CommandLimits | undefined = JSON.parse(process.env[CGROUP_VARIABLE] ?? 'null') ?? undefined;
delete process.env[CGROUP_VARIABLE];

/** With this share of its processes in use, a sandbox that has just been refused one is taken to be stuck. */
const CROWDED = 0.9;
/** A job with a smaller share than this is not to blame. */
const LARGE_JOB = 0.25;

/**
 * Like `spawn`, for a program that runs the agent's commands. It is in their cgroup before its first instruction, holds
 * nothing with which to leave, and is killed before the runner if the memory of all sandboxes runs out.
 */
export function spawnLimited(
  program: string,
  args: string[],
  { stdio, ...options }: SpawnOptions & { stdio: (IOType | number)[] },
): ChildProcess {
  const entrances = Array.from({ length: limits?.entrances ?? 0 }, (_, n) => CGROUP_FDS.firstEntrance + n);
  const script = [
    ...entrances.map((_, n) => `echo 0 >&${stdio.length + n} && exec ${stdio.length + n}>&- || exit 126`),
    'echo 1000 > /proc/self/oom_score_adj',
    'exec "$0" "$@"',
  ].join('\n');
  return spawn('/bin/bash', ['--norc', '-pc', script, program, ...args], {
    ...options,
    stdio: [...stdio, ...entrances],
  });
}

let refusalsCleared = 0;

/** Ends the job that has left no room for another process, if one has, and gives what to tell the model. */
export function makeRoomForCommand(): string | undefined {
  if (!limits) return undefined;
  const [before, refusals] = [refusalsCleared, countRefusals()];
  if (refusals === before) return undefined;
  const isCrowded = count(CGROUP_FDS.processCount, /^(\d+)/) >= limits.processes * CROWDED;
  const madeRoom = isCrowded && killLargestJob(limits.processes * LARGE_JOB);
  refusalsCleared = countRefusals();
  return madeRoom
    ? 'To make room for this command, the processes of the earlier command that had the most were ended.'
    : undefined;
}

/** Gives a function that says which limits have been hit since it was last called, for the model. */
export function followLimits(): () => string[] {
  if (!limits) return () => [];
  let [kills, refusals] = [countKills(), countRefusals()];
  return () => {
    const before = { kills, refusals };
    [kills, refusals] = [countKills(), countRefusals()];
    return [
      kills > before.kills &&
        `A process was killed because memory ran out. This sandbox may use up to ${limits.memory_mb} MB, counting the files in /tmp and /dev/shm.`,
      refusals > before.refusals &&
        `A process or thread could not be started, because there were too many. This sandbox may have up to ${limits.processes}.`,
    ].filter((note) => note !== false);
  };
}

const countKills = (): number => count(CGROUP_FDS.memoryEvents, /^oom_kill (\d+)/m);
const countRefusals = (): number => count(CGROUP_FDS.processEvents, /^max (\d+)/m);

function count(descriptor: number, pattern: RegExp): number {
  const text = Buffer.alloc(512);
  try {
    readSync(descriptor, text, 0, text.length, 0);
  } catch {
    // The group has been removed, as systemd does with an empty one. No command can run, so the sandbox must be replaced.
    process.exit(1);
  }
  return Number(pattern.exec(text.toString())?.[1] ?? 0);
}
