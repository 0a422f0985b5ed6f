// Node can open a pseudo-terminal, but can neither unlock nor size one, so some lines of Perl hold its master's end.

import { spawn } from 'node:child_process';
import { closeSync, constants, openSync } from 'node:fs';
import { Duplex, type Readable, type Writable } from 'node:stream';
import { ownHelpers } from './jobs.js';
import { AS_RUNNER } from './machine.js';
import type { TerminalSize } from './visit-protocol.js';

const NO_TERMINAL =
  'A terminal could not be opened. It needs /usr/bin/perl: in the image of a container, and otherwise on the machine that runs sandboxes. Commands without a terminal do not.';
const END_OF_INPUT = Buffer.from([4]);

/**
 * Each line of input is keys, in hex, or a size. What the terminal shows is printed. Descriptor 4 is told the terminal's
 * number. Once that is closed, the program prints what is left, and ends. Typing has a process of its own, so that Ctrl-C
 * gets through while the output is held back.
 */
const PROGRAM = `
  my ($TIOCSPTLCK, $TIOCGPTN, $TIOCSWINSZ, $LAST_READS) = (0x40045431, 0x80045430, 0x5414, 64);
  $0 = pack 'a4096', 'cuttle-terminal'; # Perl would pad it with spaces, which ps prints.
  $| = 1;
  $SIG{PIPE} = 'IGNORE';
  open my $master, '+<&=', 3 or die;
  open my $runner, '+<&=', 4 or die;
  sub resize { ioctl $master, $TIOCSWINSZ, my $size = pack 'S4', @_, 0, 0 }
  ioctl $master, $TIOCSPTLCK, my $unlocked = pack 'i', 0 or die;
  ioctl $master, $TIOCGPTN, my $number = pack 'I', 0 or die;
  resize @ARGV;
  my $typist = fork // die;
  unless ($typist) {
    close STDOUT;
    while (my $line = <STDIN>) {
      my @words = split ' ', $line;
      if (@words == 2) { resize @words; next }
      my $keys = pack 'H*', $words[0];
      substr $keys, 0, syswrite($master, $keys) // exit, '' while length $keys;
    }
    exit;
  }
  syswrite $runner, unpack 'I', $number;
  vec(my $both, 3, 1) = 1;
  vec($both, 4, 1) = 1;
  while ($LAST_READS > 0) {
    select(my $ready = $both, undef, undef, undef) > 0 or next;
    vec($ready, 3, 1) and sysread $master, my $shown, 65536 or last;
    print $shown or last;
    $LAST_READS -= vec $ready, 4, 1;
  }
  kill 'KILL', $typist;
  wait;
`;

export class PseudoTerminal {
  private constructor(
    /** Of the end that programs open. */
    readonly path: string,
    readonly outputs: Readable[],
    private readonly input: Writable,
    private readonly lifeline: Duplex,
  ) {}

  static open({ rows, columns }: TerminalSize): Promise<PseudoTerminal> {
    // Opened here, it belongs to the agent.
    const master = openSync('/dev/ptmx', constants.O_RDWR | constants.O_NOCTTY);
    const helper = spawn('/usr/bin/perl', ['-e', PROGRAM, String(rows), String(columns)], {
      stdio: ['pipe', 'pipe', 'ignore', master, 'pipe'],
      env: {},
      ...AS_RUNNER,
    });
    closeSync(master);
    ownHelpers.add(helper.pid);
    return new Promise((resolve, reject) => {
      const ended = (): void => {
        ownHelpers.delete(helper.pid);
        reject(new Error(NO_TERMINAL));
      };
      helper.on('error', ended).on('exit', ended);
      const [input, output, , , lifeline] = helper.stdio;
      for (const pipe of helper.stdio) pipe?.on('error', () => {});
      if (!input || !output || !(lifeline instanceof Duplex)) return ended();
      lifeline.once('data', (number: Buffer) =>
        resolve(new PseudoTerminal(`/dev/pts/${Number(number)}`, [output], input, lifeline)),
      );
    });
  }

  write(keys: Buffer): Promise<unknown> {
    return new Promise((written) => this.input.write(`${keys.toString('hex')}\n`, written));
  }

  resize({ rows, columns }: TerminalSize): void {
    this.input.write(`${rows} ${columns}\n`);
  }

  endInput(): void {
    void this.write(END_OF_INPUT);
  }

  /** Ends the output after what has been printed so far, whoever still has the terminal open. */
  drain(): void {
    this.lifeline.destroy();
  }

  /** Hangs up. */
  close(): void {
    for (const pipe of [this.lifeline, this.input, ...this.outputs]) pipe.destroy();
  }
}
