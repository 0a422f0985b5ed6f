// What commands have made of a shell, as text that makes another shell the same. All text here is bytes, one to a character.

import { WORKSPACE } from './protocol.js';
import { shellQuote } from './quoting.js';

/** Prints a shell's state in four parts, each ended by a NUL. It starts no process. */
export const PRINT_STATE = ['dirs -l -p', 'declare -p', 'declare -f; builtin alias -p', 'umask -p']
  .map((builtins) => `builtin ${builtins}; builtin printf '\\0'`)
  .join('; ');
export const STATE_PARTS = 4;

const MAX_BYTES = 8 * 1024 * 1024;

/** Bash's own, which change by themselves. */
const VOLATILE =
  /^(_|BASH(_[A-Z0-9_]+|PID|OPTS)?|S?RANDOM|SECONDS|LINENO|EPOCH\w+|PIPESTATUS|FUNCNAME|DIRSTACK|(OLD)?PWD|PPID|SHELLOPTS|HISTCMD|COMP_WORDBREAKS|GROUPS|CALL_MARK)$/;

export interface ShellState {
  /** The working folder, and then those that `pushd` has stacked. */
  folders: string[];
  /** Sets the options, variables, functions and aliases that differ from a new shell's. Null if that is too much to keep. */
  script: string | null;
}

/** Nothing, if it is as a new shell is. `given` are the variables that the runner itself has exported. */
export function stateFrom(
  printed: string[],
  fresh: string[],
  given: Record<string, string>,
): ShellState | undefined {
  const [stack = '', declared = '', definitions = '', umask = ''] = printed;
  const folders = stack.split('\n').slice(0, -1);
  if (declared.length + definitions.length > MAX_BYTES) return { folders, script: null };
  const [now, before] = [variablesIn(declared), variablesIn(fresh[1] ?? '')];
  const isOurs = (name: string): boolean =>
    VOLATILE.test(name) || now.get(name) === `declare -x ${name}="${given[name]}"\n`;
  const options = (variable: string, on: string, off: string): string[] => {
    const [set, usual] = [optionsIn(now.get(variable)), optionsIn(before.get(variable))];
    return [
      ...set.filter((option) => !usual.includes(option)).map((option) => `${on} ${option}\n`),
      ...usual.filter((option) => !set.includes(option)).map((option) => `${off} ${option}\n`),
    ];
  };
  const script = [
    // A function may need `extglob` to be read, and nothing here should be traced or exported by `set`.
    ...options('BASHOPTS', 'shopt -s', 'shopt -u'),
    ...[...before.keys()]
      .filter((name) => !now.has(name) && !isOurs(name))
      .map((name) => `unset -v ${name}\n`),
    ...[...now].filter(([name, line]) => line !== before.get(name) && !isOurs(name)).map(([, line]) => line),
    umask === fresh[3] ? '' : umask,
    ...options('SHELLOPTS', 'set -o', 'set +o'),
    definitions,
  ].join('');
  return script === '' && folders.join('\n') === WORKSPACE ? undefined : { folders, script };
}

/** A command that succeeds only if the shell has its folders back. */
export function restoring({ folders, script }: ShellState): string {
  const [oldest = WORKSPACE, ...stacked] = folders.toReversed();
  const moves = [`cd -- ${shellQuote(oldest)}`, ...stacked.map((folder) => `pushd -- ${shellQuote(folder)}`)];
  return `{ builtin ${moves.join(' && builtin ')} && { builtin eval -- ${shellQuote(script ?? '')}; builtin :; }; } &>/dev/null`;
}

function variablesIn(declared: string): Map<string, string> {
  const lines = declared.split(/^(?=declare -\S+ \w+(?:=|$))/m);
  return new Map(lines.map((line) => [/^declare \S+ (\w+)/.exec(line)?.[1] ?? '_', line]));
}

function optionsIn(line = ''): string[] {
  return /="(.+)"/.exec(line)?.[1]?.split(':') ?? [];
}
