// What commands have made of a shell, as text that makes another shell the same. All text here is bytes, one to a character.

import { WORKSPACE } from './protocol.js';
import { shellQuote } from './quoting.js';

/** The four parts of a shell's state, and what prints each. None starts a process. */
export const STATE_BUILTINS = [['dirs -l -p'], ['declare -p'], ['declare -f', 'alias -p'], ['umask -p']];
/** An exit code of `restoring`. */
export const FOLDER_GONE = 1;

const MAX_BYTES = 8 * 1024 * 1024;

/** Bash's own, which change by themselves. */
const VOLATILE =
  /^(_|BASH(_(?!ENV$|COMPAT$)\w+|PID|OPTS)?|S?RANDOM|SECONDS|LINENO|EPOCH\w+|PIPESTATUS|FUNCNAME|DIRSTACK|(OLD)?PWD|PPID|SHELLOPTS|HISTCMD|COMP_WORDBREAKS|GROUPS|CALL_MARK)$/;

export interface ShellState {
  /** The working folder, by its real path. */
  folder: string;
  /** The name that the shell has for that, and then the folders that `pushd` has stacked. */
  stack: string[];
  /** Sets the functions, aliases, variables and options that differ from a new shell's. Null if that is too much to keep. */
  script: string | null;
}

/** Nothing, if it is as a new shell is. `given` has the lines of the variables that the runner itself has exported. */
export function stateFrom(
  realFolder: string | undefined,
  printed: string[],
  fresh: string[],
  given: ReadonlyMap<string, string | undefined>,
): ShellState | undefined {
  const [dirs = '', declared = '', definitions = '', umask = ''] = printed;
  const stack = dirs.split('\n').slice(0, -1);
  const folder = realFolder ?? stack[0] ?? WORKSPACE;
  if (declared.length + definitions.length > MAX_BYTES) return { folder, stack, script: null };
  const [now, before] = [variablesIn(declared), variablesIn(fresh[1] ?? '')];
  const isOurs = (name: string): boolean =>
    VOLATILE.test(name) || (given.has(name) && now.get(name) === given.get(name));
  const options = (variable: string, on: string, off: string): string[] => {
    const [set, usual] = [optionsIn(now.get(variable)), optionsIn(before.get(variable))];
    return [
      ...set.filter((option) => !usual.includes(option)).map((option) => `builtin ${on} ${option}\n`),
      ...usual.filter((option) => !set.includes(option)).map((option) => `builtin ${off} ${option}\n`),
    ];
  };
  const changes = [
    // A function may need `extglob` to be read. The options come last, so that none of them bears on the rest.
    definitions && `builtin shopt -s extglob\n${definitions}builtin shopt -u extglob\n`,
    ...[...before.keys()]
      .filter((name) => !now.has(name) && !isOurs(name))
      .map((name) => `unset -v ${name}\n`),
    ...[...now].filter(([name, line]) => line !== before.get(name) && !isOurs(name)).map(([, line]) => line),
    umask === fresh[3] ? '' : umask,
    ...options('BASHOPTS', 'shopt -s', 'shopt -u'),
    ...options('SHELLOPTS', 'set -o', 'set +o'),
  ].join('');
  const lastFolder = now.get('OLDPWD');
  if (changes === '' && dirs === fresh[0] && folder === WORKSPACE && lastFolder === before.get('OLDPWD'))
    return undefined;
  return { folder, stack, script: `unset -v OLDPWD\n${lastFolder ?? ''}${changes}` };
}

/** A command that succeeds only if the shell is back in its folder, and has read the whole script. */
export function restoring({ folder, stack, script }: ShellState): string {
  const [name = WORKSPACE, ...stacked] = stack.map(shellQuote);
  const steps = [
    `[[ ! ${name} -ef . ]] || builtin cd -- ${name}`,
    ...stacked.toReversed().map((each) => `builtin pushd -n -- ${each}`),
    `builtin eval -- ${shellQuote(`${script}builtin :`)}`,
  ];
  return `{ builtin cd -P -- ${shellQuote(folder)} && { ${steps.join('; ')}; }; } &>/dev/null`;
}

/** The line that `declare -p` printed for each name. */
export function variablesIn(declared: string): Map<string, string> {
  const lines = declared.split(/^(?=declare -\S+ \w+(?:=|$))/m);
  return new Map(lines.map((line) => [/^declare \S+ (\w+)/.exec(line)?.[1] ?? '_', line]));
}

function optionsIn(line = ''): string[] {
  return /="(.+)"/.exec(line)?.[1]?.split(':') ?? [];
}
