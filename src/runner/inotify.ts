// The kernel's notifications of changes in folders. inotify names the paths, and fanotify the inodes that were written.
//
// `fs.watch` will not do. It hides an overflow of the queue, and it does not report the closing of a file, which is the
// only sign of a write through a memory mapping. Node cannot make the system calls itself, so some lines of Perl do.

import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';
import { ownHelpers } from './jobs.js';
import { AS_RUNNER } from './machine.js';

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
  IGNORED: 0x8000,
  ISDIR: 0x4000_0000,
};

/** fanotify has the same bits for these. */
const WRITES = IN.MODIFY | IN.ATTRIB | IN.CLOSE_WRITE;
export const ARRIVALS = IN.CREATE | IN.MOVED_TO;
const ANSWER_WITHIN_MS = 10_000;

/** The numbers of `inotify_init1`, `inotify_add_watch`, `fanotify_init` and `fanotify_mark`. */
const SYSTEM_CALLS: Partial<Record<NodeJS.Architecture, number[]>> = {
  x64: [294, 254, 300, 301],
  arm64: [26, 27, 262, 263],
};

/**
 * Each line of input lists folders to watch, in hex. The answer is every event so far, and then a digit for each
 * folder: 0 if no folder has that path. A folder's arrival is printed unasked. Any failure ends the program.
 */
const PROGRAM = String.raw`
  my ($inotify_init, $add_watch, $fanotify_init, $mark, $wants_inodes, $max_watches) = map { $_ + 0 } @ARGV;
  my ($NONBLOCK, $FAN_NONBLOCK, $FAN_REPORT_FID, $FAN_MARK_ADD, $FAN_EVENT_ON_CHILD) = (04000, 2, 0x200, 1, 0x8000000);
  my ($ENOENT, $EAGAIN, $ENOTDIR, $ELOOP, $ROOM, $LONGEST_EVENT) = (2, 11, 20, 40, 1 << 21, 272);
  $0 = 'cuttle-watcher';
  $| = 1;
  my $names = queue(syscall($inotify_init, $NONBLOCK));
  my $inodes = $wants_inodes && queue(syscall($fanotify_init, $FAN_REPORT_FID | $FAN_NONBLOCK, 0));
  my ($input, $output, $is_resting, $events, %folders) = ('', '');

  sub queue {
    $_[0] >= 0 and open(my $queue, '<&=', $_[0]) or exit 1;
    return $queue;
  }
  sub take {
    my $size = sysread($_[0], $events, $ROOM);
    exit 1 if defined $size ? $size > $ROOM - $LONGEST_EVENT : $! != $EAGAIN;
    return $size // 0;
  }
  sub watch {
    my ($path) = @_;
    opendir(my $folder, $path) or return(($! == $ENOENT || $! == $ENOTDIR || $! == $ELOOP) ? 0 : exit 1);
    my $opened = '/proc/self/fd/' . fileno $folder;
    return 0 if (readlink($opened) // exit 1) ne $path;
    exit 1 if $inodes and syscall($mark, fileno $inodes, $FAN_MARK_ADD, ${WRITES} | $FAN_EVENT_ON_CHILD, fileno $folder, 0) < 0;
    my $watch = syscall($add_watch, fileno $names, $opened, ${WRITES | ARRIVALS | IN.MOVED_FROM | IN.DELETE});
    $folders{$watch} = $path;
    exit 1 if $watch < 0 or keys %folders > $max_watches;
    return 1;
  }
  # Says whether a folder has arrived.
  sub collect {
    for (my ($at, $size) = (0, $inodes && take($inodes)); $at < $size; ) {
      my ($length, $handle_bytes, $handle_type, $first, $second) = unpack('L x32 L l L L', substr($events, $at, 52));
      # An overflow has no file handle. A handle begins with its inode, except on tmpfs.
      exit 1 if $length < 52;
      $output .= 'inode ' . ($handle_type == 1 && $handle_bytes == 12 ? $second : $first) . "\n";
      $at += $length;
    }
    my @fields = take($names) ? unpack('(l L x4 L/Z)*', $events) : ();
    my $has_folder;
    while (my ($watch, $kind, $name) = splice(@fields, 0, 3)) {
      exit 1 if $kind & ${IN.Q_OVERFLOW | IN.UNMOUNT};
      if ($kind & ${IN.IGNORED}) { delete $folders{$watch}; next }
      $output .= "path $kind " . unpack('H*', $folders{$watch} . ($name eq '' ? '' : "/$name")) . "\n";
      $has_folder ||= $kind & ${IN.ISDIR} && $kind & ${ARRIVALS};
    }
    return $has_folder;
  }

  while (1) {
    # A millisecond's rest after other events keeps a busy writer from waking this at every write.
    my $ready = '';
    vec($ready, $_, 1) = 1 for 0, $is_resting ? () : fileno $names;
    next if select($ready, undef, undef, $is_resting ? 0.001 : undef) < 0;
    if (vec($ready, 0, 1)) { sysread(STDIN, $input, 1 << 16, length $input) or exit }
    my $earlier = length $output;
    my $is_urgent = collect();
    while ($input =~ s/^(.*)\n//) {
      my @wanted = split ' ', $1;
      $output .= 'watched ' . join('', map { watch(pack 'H*', $_) } @wanted) . "\n";
      $is_urgent = 1;
    }
    $is_resting = !$is_urgent && length $output > $earlier;
    if ($is_urgent or length $output > 1 << 16) { print $output; $output = '' }
  }`;

export interface Listener {
  /** `kind` has bits of `IN`. The path is in the sandbox, with one byte to a character, as the folder was last watched. */
  onPath(kind: number, path: string): void;
  /** Gets the low 32 bits of each inode that is written by a name in a watched folder. Without it, fanotify is not used. */
  onInode?(inode: number): void;
}

export class Inotify {
  private readonly helper: ChildProcessByStdio<Writable, Readable, null>;
  /** Those who wait for an answer, in order. They get none if the helper has ended. */
  private readonly waiting: ((digits?: string) => void)[] = [];
  private hasEnded = false;

  constructor(listener: Listener, maxWatches: number) {
    const calls = SYSTEM_CALLS[process.arch];
    if (!calls) throw new Error(`The system calls of ${process.arch} are not known.`);
    const numbers = [...calls, listener.onInode ? 1 : 0, maxWatches].map(String);
    this.helper = spawn('/usr/bin/perl', ['-e', PROGRAM, ...numbers], {
      cwd: '/',
      env: {},
      ...AS_RUNNER,
      stdio: ['pipe', 'pipe', 'ignore'],
    });
    const { pid } = this.helper;
    ownHelpers.add(pid);
    // However it fails, its output ends, and `watch` reports that.
    this.helper.on('error', () => {}).on('exit', () => ownHelpers.delete(pid));
    this.helper.stdin.on('error', () => {});
    createInterface(this.helper.stdout)
      .on('line', (line) => {
        const [type, value = '', hex = ''] = line.split(' ');
        if (type === 'path') listener.onPath(Number(value), Buffer.from(hex, 'hex').toString('latin1'));
        else if (type === 'inode') listener.onInode?.(Number(value));
        else if (type === 'watched' && !this.hasEnded) this.waiting.shift()?.(value);
      })
      .on('close', () => this.close());
  }

  /** Gives those of the folders that exist, which are then watched. Throws if any event may have been lost. */
  async watch(folders: string[]): Promise<string[]> {
    const deadline = setTimeout(() => this.close(), ANSWER_WITHIN_MS);
    this.helper.stdin.write(
      `${folders.map((path) => Buffer.from(path, 'latin1').toString('hex')).join(' ')}\n`,
    );
    const digits = this.hasEnded
      ? undefined
      : await new Promise<string | undefined>((resolve) => this.waiting.push(resolve));
    clearTimeout(deadline);
    if (digits?.length !== folders.length) throw new Error('The watching of folders has ended.');
    return folders.filter((_, index) => digits[index] === '1');
  }

  /** Resolves once the listener has heard of all that happened before the call. */
  async catchUp(): Promise<void> {
    await this.watch([]);
  }

  close(): void {
    this.hasEnded = true;
    if (this.helper.pid !== undefined) this.helper.kill('SIGKILL');
    for (const answer of this.waiting.splice(0)) answer();
  }
}
