// The shell commands that make a repository in a sandbox. Marks of what is done are checkpointed with the files,
// so nothing is done twice, and a clone that the agent has removed is not brought back.

import { hash } from 'node:crypto';
import { posix } from 'node:path';
import { SAVED_FOLDERS } from '../../runner/protocol.js';
import { shellQuote } from '../../runner/quoting.js';
import type { Repository } from '../../wire/resources.js';

const ASIDE = '.cuttle-clone';
const MARKS = `${SAVED_FOLDERS.session}/.cloned`;
/** All commits and folders. The contents of files are fetched as they are needed. */
const PARTIAL = '--filter=blob:none';
/** What git says of a host that refuses that, or that will not serve those contents afterwards. */
const NO_PARTIAL_CLONES = 'filter|unadvertised object';

/** It holds `cloned`, and then `complete`. An empty one is of a shallow clone, as the first version made them. */
function markOf({ mount_path }: Repository): string {
  return `${MARKS}/${hash('sha256', mount_path).slice(0, 16)}`;
}

/** Its first line of output is what the mark then holds. `mounts` are the read-only folders that lie within it. */
export function cloneScript(repository: Repository, mounts: string[]): string {
  const { url, mount_path, checkout } = repository;
  const mark = markOf(repository);
  // Git clones only into an empty folder.
  const folder = shellQuote(mounts.length > 0 ? `${mount_path}/${ASIDE}` : mount_path);
  const branch = checkout?.type === 'branch' ? `--branch ${shellQuote(checkout.name)}` : '';
  // A commit may be on no branch, as that of a pull request is. Not every host serves one by its id.
  const checkOut =
    checkout?.type === 'commit'
      ? `{ git cat-file -e ${checkout.sha} 2>/dev/null || git fetch --quiet origin ${checkout.sha} || :; } && git checkout --quiet --detach ${checkout.sha}`
      : 'git reset --quiet --hard';
  return `[ -e ${mark} ] && echo "$(< ${mark})" && exit
export GIT_LFS_SKIP_SMUDGE=1
clone() {
  git clone --quiet --no-checkout "$@" ${branch} -- ${shellQuote(url)} ${folder} &&
    { (cd ${folder} && ${checkOut}) || ! find ${folder} -mindepth 1 -delete; }
}
said=$(clone ${PARTIAL} 2>&1) || if grep -qE '${NO_PARTIAL_CLONES}' <<< "$said"; then clone; else echo "$said"; false; fi &&
  ${mounts.length > 0 ? checkOutAround(mount_path, mounts) : ':'} && mkdir -p ${MARKS} && echo cloned > ${mark} && echo cloned`;
}

/** Moves a clone up to the folder that has these mounts. Git is told to overlook them, and any of its files that they hide. */
function checkOutAround(folder: string, mounts: string[]): string {
  const paths = mounts.map(shellQuote).join(' ');
  return [
    `cd ${shellQuote(folder)}`,
    `mv ${ASIDE}/.git . && rm -rf ${ASIDE}`,
    `mkdir -p .git/info && printf '/%s/\\n' ${paths} >> .git/info/exclude`,
    `git ls-files -z -- ${paths} | git update-index -z --skip-worktree --stdin`,
    'git reset --quiet --hard',
  ].join(' && ');
}

/** Gives a shallow clone its history and tags. It moves no branch, not even the remote's, which a push with a lease goes by. */
export function unshallowScript(repository: Repository): string {
  const mark = markOf(repository);
  return `[ -e ${mark} ] && [ ! -s ${mark} ] || exit 0
cd ${shellQuote(repository.mount_path)} 2>/dev/null || exit 0
for filter in ${PARTIAL} --no-filter; do
  [ -e .git/shallow ] && git fetch --quiet --unshallow --tags --no-recurse-submodules --no-auto-gc --refmap= $filter origin HEAD
done
[ ! -e .git/shallow ] && echo complete > ${mark}`;
}

/**
 * Brings a new clone's submodules and LFS files. It is tried once, since later it could undo the agent's work.
 * One of `others` that is mounted as a submodule is moved to the pinned commit, unless it names its own.
 */
export function completionScript(repository: Repository, others: Repository[]): string {
  const mark = markOf(repository);
  const skipped = others
    .filter(({ checkout }) => checkout)
    .map(({ mount_path }) => shellQuote(posix.relative(repository.mount_path, mount_path)));
  return `grep -qs cloned ${mark} && cd ${shellQuote(repository.mount_path)} || exit 0
failed=0
update() { GIT_LFS_SKIP_SMUDGE=1 git --literal-pathspecs submodule --quiet update --init --recursive "$@" </dev/null; }
[ -f .gitmodules ] && while IFS= read -rd '' path; do
  for skipped in ${skipped.join(' ')}; do [ "$path" = "$skipped" ] && continue 2; done
  update ${PARTIAL} -- "$path" 2>/dev/null || update -- "$path" || failed=1
done < <(git ls-files -z --stage | grep -z ^160000 | cut -zf 2-)
pull=${shellQuote(PULL_LFS)}
sh -c "$pull" || failed=1
[ ! -f .gitmodules ] || git submodule --quiet foreach --recursive "$pull" || failed=1
echo complete > ${mark}
exit $failed`;
}

const PULL_LFS = `git grep -q filter=lfs -- .gitattributes '*/.gitattributes' || exit 0
git lfs install --local --skip-repo >/dev/null && git lfs pull`;
