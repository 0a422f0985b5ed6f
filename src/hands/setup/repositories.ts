// Cloning happens inside the sandbox, with plain git. The proxy adds the token on the way out.

import { hash } from 'node:crypto';
import { posix } from 'node:path';
import { SAVED_FOLDERS } from '../../runner/protocol.js';
import { shellQuote } from '../../runner/quoting.js';
import type { SessionError } from '../../wire/events.js';
import type { Repository } from '../../wire/resources.js';
import type { SandboxMounts } from '../mounts/sandbox-mounts.js';
import type { RunnerClient } from '../sandbox/runner-client.js';
import { runCommand } from './commands.js';
import type { BeginStep } from './preparation.js';

const CLONE_MS = 10 * 60_000;
const ASIDE = '.cuttle-clone';

const FAILURES = [
  ['repository_authentication_error', /could not read Username|Authentication failed|error: 401/],
  ['repository_forbidden_error', /error: 403/],
  [
    'repository_checkout_error',
    /Remote branch .* not found|unable to read tree|reference is not a tree|invalid reference/,
  ],
  ['repository_not_found_error', /repository .*not found|error: 404/i],
] as const;

/** Clones those that the restored files do not have yet. One that fails is reported, and the sandbox goes on without it. */
export async function cloneRepositories(
  { runner, mounted }: { runner: RunnerClient; mounted: SandboxMounts },
  repositories: Repository[],
  begin: BeginStep,
  signal?: AbortSignal,
): Promise<SessionError[]> {
  const errors: SessionError[] = [];
  // A repository that is mounted inside another must come after it.
  for (const repository of repositories.toSorted((a, b) => a.mount_path.length - b.mount_path.length)) {
    // The API takes no URL that has credentials or a query.
    begin('clone', `Cloning ${repository.url}`);
    const inside = (await mounted.points())
      .filter(({ path, writable }) => !writable && path.startsWith(`${repository.mount_path}/`))
      .map(({ path }) => posix.relative(repository.mount_path, path));
    const { isError, text } = await runCommand(runner, cloneCommand(repository, inside), {
      timeoutMs: CLONE_MS,
      signal,
    });
    if (!isError) continue;
    // A refusal by Cuttle's own proxy is no word of the host's.
    const type = /Cuttle refused|CONNECT tunnel/.test(text)
      ? undefined
      : FAILURES.find(([, pattern]) => pattern.test(text))?.[0];
    const message = `${repository.url} could not be cloned to ${repository.mount_path}: ${text.slice(0, 1000).toWellFormed()}`;
    errors.push({
      type: type ?? 'repository_clone_error',
      repository_url: repository.url,
      message,
      retry_status: { type: 'retrying' },
    });
  }
  return errors;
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

/** The mark of a finished clone is checkpointed with it. So one that the agent has since removed is not brought back. */
function cloneCommand({ url, mount_path, checkout }: Repository, mounts: string[]): string {
  const marks = `${SAVED_FOLDERS.session}/.cloned`;
  const mark = `${marks}/${hash('sha256', mount_path).slice(0, 16)}`;
  // Git clones only into an empty folder.
  const folder = shellQuote(mounts.length > 0 ? `${mount_path}/${ASIDE}` : mount_path);
  const branch = checkout?.type === 'branch' ? `--branch ${shellQuote(checkout.name)}` : '';
  const steps = [`git clone --quiet --depth 1 --no-single-branch ${branch} -- ${shellQuote(url)} ${folder}`];
  if (checkout?.type === 'commit') {
    // Not every host serves a commit by its id.
    const fetch = `{ git fetch --quiet --depth 1 origin ${checkout.sha} || git fetch --quiet --unshallow || :; }`;
    steps.push(
      `{ (cd ${folder} && ${fetch} && git checkout --quiet --detach ${checkout.sha}) || ! find ${folder} -mindepth 1 -delete; }`,
    );
  }
  if (mounts.length > 0) steps.push(`cd ${shellQuote(mount_path)}`, ...checkOutAround(mounts));
  return `[ -e ${mark} ] || { ${steps.join(' && ')} && mkdir -p ${marks} && touch ${mark}; }`;
}

/** Moves a clone up to the folder that has these mounts. Git is told to overlook them, and any of its files that they hide. */
function checkOutAround(mounts: string[]): string[] {
  const paths = mounts.map(shellQuote).join(' ');
  return [
    `mv ${ASIDE}/.git . && rm -rf ${ASIDE}`,
    `mkdir -p .git/info && printf '/%s/\\n' ${paths} >> .git/info/exclude`,
    `git ls-files -z -- ${paths} | git update-index -z --skip-worktree --stdin`,
    'git reset --quiet --hard',
  ];
}
