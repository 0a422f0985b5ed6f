// Cloning happens inside the sandbox, with plain git. The proxy adds the token on the way out.

import { posix } from 'node:path';
import type { SessionError } from '../../wire/events.js';
import type { Repository } from '../../wire/resources.js';
import type { ToolResult } from '../../wire/tool-result.js';
import type { SandboxMounts } from '../mounts/sandbox-mounts.js';
import type { RunnerClient } from '../sandbox/runner-client.js';
import { runCommand, setupProblem } from './commands.js';
import { cloneScript, completionScript, unshallowScript } from './git-scripts.js';
import type { BeginStep } from './preparation.js';

const CLONE_MS = 10 * 60_000;

const FAILURES = [
  ['repository_authentication_error', /could not read Username|Authentication failed|error: 401/],
  ['repository_forbidden_error', /error: 403/],
  [
    'repository_checkout_error',
    /Remote branch .* not found|unable to read tree|reference is not a tree|invalid reference/,
  ],
  ['repository_not_found_error', /repository .*not found|error: 404/i],
] as const;

const SHALLOW =
  'lacks its history, so a rebase or a merge there can silently bring deleted files back. Run `git fetch --unshallow` before either. It failed just now';
const INCOMPLETE =
  'lacks some of its submodules or LFS files. `git submodule update --init --recursive` and `git lfs pull` try again. ' +
  'A submodule that is private, or that a limited network blocks, must be given to the session as a repository too. Git said:';

/** Clones those that the restored files do not have yet. One that fails is reported, and the sandbox goes on without it. */
export async function cloneRepositories(
  { runner, mounted }: { runner: RunnerClient; mounted: SandboxMounts },
  repositories: Repository[],
  begin: BeginStep,
  signal?: AbortSignal,
): Promise<SessionError[]> {
  const run = ({ url }: Repository, script: string): Promise<ToolResult> => {
    // The API takes no URL that has credentials or a query.
    begin('clone', `Cloning ${url}`);
    return runCommand(runner, script, { timeoutMs: CLONE_MS, signal });
  };
  const incomplete: Repository[] = [];
  const errors: SessionError[] = [];
  // A repository that is mounted inside another must come after it.
  const outerFirst = repositories.toSorted((a, b) => a.mount_path.length - b.mount_path.length);
  for (const repository of outerFirst) {
    const { url, mount_path } = repository;
    const inside = (await mounted.points())
      .filter(({ path, writable }) => !writable && path.startsWith(`${mount_path}/`))
      .map(({ path }) => posix.relative(mount_path, path));
    const clone = await run(repository, cloneScript(repository, inside));
    if (clone.isError) errors.push(errorFor(url, `${url} could not be cloned to ${mount_path}`, clone.text));
    const [mark] = clone.text.split('\n', 1);
    if (clone.isError || mark === 'complete') continue;
    incomplete.push(repository);
    if (mark === 'cloned') continue;
    const { isError, text } = await run(repository, unshallowScript(repository));
    if (isError) errors.push(errorFor(url, `The clone at ${mount_path} ${SHALLOW}`, text));
  }
  for (const repository of incomplete) {
    const { isError, text } = await run(repository, completionScript(repository, repositories));
    if (isError) errors.push(setupProblem(`The clone at ${repository.mount_path} ${INCOMPLETE}`, text));
  }
  return errors;
}

function errorFor(url: string, what: string, output: string): SessionError {
  // A refusal by Cuttle's own proxy is no word of the host's.
  const type = /Cuttle refused|CONNECT tunnel/.test(output)
    ? undefined
    : FAILURES.find(([, pattern]) => pattern.test(output))?.[0];
  return {
    type: type ?? 'repository_clone_error',
    repository_url: url,
    message: `${what}: ${output.slice(0, 1000).toWellFormed()}`,
    retry_status: { type: 'retrying' },
  };
}

/** Those that their host turned away, which a new token may mend. Hosts say "not found" of what a token may not see. */
export function refusedRepositories(repositories: Repository[], problems: SessionError[]): Repository[] {
  return repositories.filter(({ url }) =>
    problems.some(
      (problem) =>
        /authentication|forbidden|not_found/.test(problem.type) &&
        'repository_url' in problem &&
        problem.repository_url === url,
    ),
  );
}
