import { spawnSync } from 'node:child_process';
import type { TerminalSize } from '../../runner/visit-protocol.js';
import { EXIT, Failure } from '../exit.js';
import { type HandFlags, VisitSocket } from './visit-socket.js';

/** A sandbox has descriptions of only the common kinds of terminal. */
const KNOWN_TERMINALS = /^(xterm|screen|tmux)(-256color)?$|^(linux|vt100|dumb)$/;

/** With no terminal here, the shell reads its commands from stdin. */
export function shell(given: string, flags: HandFlags): Promise<void> {
  return exec(given, undefined, { ...flags, tty: process.stdin.isTTY });
}

export async function exec(
  given: string,
  command: string[] | undefined,
  flags: HandFlags & { tty?: boolean },
): Promise<void> {
  const { TERM = '' } = process.env;
  const name = KNOWN_TERMINALS.test(TERM) ? TERM : 'xterm-256color';
  const terminal = flags.tty ? { ...size(), name } : undefined;
  const visit = await VisitSocket.open(given, flags, { type: 'run', command, terminal });
  const isRaw = terminal && process.stdin.isTTY;
  if (isRaw) {
    process.stdin.setRawMode(true);
    // Node's raw mode still adds a return to each line feed, which spoils programs that draw on the screen.
    spawnSync('stty', ['-opost'], { stdio: ['inherit', 'ignore', 'ignore'] });
    process.stdout.on('resize', () => visit.tell({ type: 'resize', ...size() }));
  }
  void visit.sendInput(process.stdin);
  for (const output of [process.stdout, process.stderr]) output.on('error', () => {});
  try {
    for await (const { stream, bytes } of visit.output())
      if (await new Promise((written) => process[stream].write(bytes, written)))
        throw new Failure(`The command was ended, because its ${stream} was closed.`, EXIT.brokenPipe);
  } finally {
    if (isRaw) process.stdin.setRawMode(false);
  }
  process.exitCode = visit.exitCode;
}

function size(): TerminalSize {
  return { columns: process.stdout.columns || 80, rows: process.stdout.rows || 24 };
}
