import type { SessionError } from '../../wire/events.js';
import type { ToolResult } from '../../wire/tool-result.js';
import type { RunnerClient } from '../sandbox/runner-client.js';
import { runCommand, setupProblem } from './commands.js';
import { installCommand, missingAdvice, type PackageList, probeCommand } from './managers.js';

/** For all of an environment's packages together. */
const INSTALL_MINUTES = 30;

type Run = (command: string) => Promise<Pick<ToolResult, 'isError' | 'text'>>;

/** Installs all that can be installed. Gives one problem for each manager that left something out. */
export async function install(
  runner: RunnerClient,
  lists: PackageList[],
  signal: AbortSignal,
): Promise<SessionError[]> {
  const deadline = performance.now() + INSTALL_MINUTES * 60_000;
  const run: Run = async (command) => {
    const timeoutMs = Math.ceil(deadline - performance.now());
    if (timeoutMs <= 0) return { isError: true, text: `Installing took over ${INSTALL_MINUTES} minutes.` };
    return runCommand(runner, command, { timeoutMs, signal });
  };
  const problems: SessionError[] = [];
  for (const list of lists) {
    const failures = await installList(list, run);
    if (failures.size === 0) continue;
    const what = `These ${list.manager} packages could not be installed: ${[...failures.keys()].join(', ').slice(0, 2000)}`;
    problems.push(setupProblem(what, [...new Set(failures.values())].join('\n')));
  }
  return problems;
}

/** Gives the output for each name that failed. A manager drops the whole list over one bad name, so each then has a try of its own. */
async function installList({ manager, names }: PackageList, run: Run): Promise<Map<string, string>> {
  const all = await run(installCommand({ manager, names }));
  if (!all.isError) return new Map();
  const probe = await run(`${probeCommand(manager)} &>/dev/null || echo missing`);
  const cause = probe.text === 'missing' ? missingAdvice(manager) : all.text;
  if (probe.text === 'missing' || probe.isError || names.length === 1)
    return new Map(names.map((name) => [name, cause]));

  const failures = new Map<string, string>();
  for (const name of names) {
    const { isError, text } = await run(installCommand({ manager, names: [name] }));
    if (isError) failures.set(name, text);
  }
  return failures;
}
