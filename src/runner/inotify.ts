// The kernel's notifications of changes in folders.
//
// `fs.watch` will not do. It hides an overflow of the queue, and it does not report the closing of a file, which is the
// only sign of a write through a memory mapping. Node cannot make the system calls itself, so a few lines of Perl do.

import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';
import { ownHelpers } from './jobs.js';

/** From inotify(7). */
export const IN = {
  MODIFY: 0x2,
  ATTRIB: 0x4,
  CLOSE_WRITE: 0x8,
  MOVED_FROM: 0x40,
  MOVED_TO: 0x80,
  CREATE: 0x100,
  DELETE: 0x200,
  UNMOUNT: 0x2000,
  Q_OVERFLOW: 0x4000,
  ONLYDIR: 0x100_0000,
  DONT_FOLLOW: 0x200_0000,
  ISDIR: 0x4000_0000,
};

const CHANGES = IN.MODIFY | IN.ATTRIB | IN.CLOSE_WRITE | IN.MOVED_FROM | IN.MOVED_TO | IN.CREATE | IN.DELETE;
const ANSWER_WITHIN_MS = 10_000;

/** The numbers of `inotify_init1` and `inotify_add_watch`. */
const SYSTEM_CALLS: Partial<Record<NodeJS.Architecture, number[]>> = { x64: [294, 254], arm64: [26, 27] };

/**
 * Each line of input is a folder to watch, in hex. An empty line asks for the events so far, which are printed with an
 * empty line after them. Until then they wait in the kernel. Any failure ends the program, as does an overfull read.
 */
const PROGRAM = String.raw`
  my ($init, $add_watch, $mask) = map { $_ + 0 } @ARGV;
  my ($NONBLOCK, $EAGAIN, $ROOM, $LONGEST_EVENT) = (04000, 11, 1 << 21, 272);
  $0 = 'cuttle-watcher';
  $| = 1;
  my $descriptor = syscall($init, $NONBLOCK);
  $descriptor >= 0 and open(my $queue, '<&=', $descriptor) or exit 1;
  my (%folders, $events);
  while (my $line = <STDIN>) {
    chomp $line;
    if ($line ne '') {
      my $folder = pack('H*', $line);
      my $watch = syscall($add_watch, $descriptor, $folder, $mask);
      exit 1 if $watch < 0 or exists $folders{$watch};
      $folders{$watch} = $folder;
      next;
    }
    my $size = sysread($queue, $events, $ROOM);
    exit 1 if defined $size ? $size > $ROOM - $LONGEST_EVENT : $! != $EAGAIN;
    my @fields = $size ? unpack('(l L x4 L/Z)*', $events) : ();
    my $answer = '';
    while (my ($watch, $kind, $name) = splice(@fields, 0, 3)) {
      $answer .= "$kind " . unpack('H*', $folders{$watch} . ($name eq '' ? '' : "/$name")) . "\n";
    }
    print "$answer\n";
  }`;

export interface FileEvent {
  /** Bits of `IN`. */
  kind: number;
  /** In the sandbox, with one byte to a character. */
  path: string;
}

export class Inotify {
  private readonly helper: ChildProcessByStdio<Writable, Readable, null>;
  private readonly lines: AsyncIterator<string>;

  /** Throws, here or at the first `read`, unless every one of the folders is watched. */
  constructor(folders: string[]) {
    const calls = SYSTEM_CALLS[process.arch];
    if (!calls) throw new Error(`The system calls of ${process.arch} are not known.`);
    const numbers = [...calls, CHANGES | IN.ONLYDIR | IN.DONT_FOLLOW].map(String);
    this.helper = spawn('/usr/bin/perl', ['-e', PROGRAM, ...numbers], {
      cwd: '/',
      env: {},
      stdio: ['pipe', 'pipe', 'ignore'],
    });
    const { pid } = this.helper;
    ownHelpers.add(pid);
    // However it fails, its output ends, and `read` reports that.
    this.helper.on('error', () => {}).on('exit', () => ownHelpers.delete(pid));
    this.helper.stdin.on('error', () => {});
    this.lines = createInterface(this.helper.stdout)[Symbol.asyncIterator]();
    this.helper.stdin.write(
      folders.map((path) => `${Buffer.from(path, 'latin1').toString('hex')}\n`).join(''),
    );
  }

  /** The events of all that has happened since the last call. */
  async read(): Promise<FileEvent[]> {
    const deadline = setTimeout(() => this.close(), ANSWER_WITHIN_MS);
    try {
      this.helper.stdin.write('\n');
      const events: FileEvent[] = [];
      for (let line = await this.lines.next(); !line.done; line = await this.lines.next()) {
        if (line.value === '') return events;
        const [kind, hex = ''] = line.value.split(' ');
        events.push({ kind: Number(kind), path: Buffer.from(hex, 'hex').toString('latin1') });
      }
      throw new Error('The watching of folders has ended.');
    } finally {
      clearTimeout(deadline);
    }
  }

  close(): void {
    if (this.helper.pid !== undefined) this.helper.kill('SIGKILL');
  }
}
