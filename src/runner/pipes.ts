// Real pipes for a shell. The sockets that Node gives a child cannot be opened again, as `> /dev/stderr` does.

import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { type OnReadOpts, Socket, type SocketConstructorOpts } from 'node:net';
import { portsMayHaveChanged } from './listeners.js';
import { AS_RUNNER, SCRATCH } from './machine.js';
import type { Output } from './output.js';

export type Sink = (chunk: Buffer) => void;

/** As large as a pipe can be made. An `Output` copies what it keeps. */
const REST = Buffer.allocUnsafe(1024 * 1024);

/** The longest that the rest of a report is left unread, since a shell that has filled the pipe waits. */
const REPORT_MS = 5;

/** The pipes `out`, `err`, `report` and `in` are in the folder while `open` runs. */
export function withPipes<Opened>(open: (folder: string) => Opened): Opened {
  const folder = fs.mkdtempSync(`${SCRATCH}/pipes-`);
  try {
    execFileSync('/usr/bin/mkfifo', ['-m', '666', 'out', 'err', 'report', 'in'], {
      cwd: folder,
      stdio: 'ignore',
      ...AS_RUNNER,
    });
    return open(folder);
  } finally {
    fs.rmSync(folder, { recursive: true });
  }
}

export class OutputPipe {
  /** That of the command which is running. */
  output: Output | undefined;
  bytes = 0;
  readonly shellsEnd: number;
  private readonly readEnd: number;
  private readonly reader: Socket;

  /** `otherwise` gets what arrives while there is no `output`. */
  constructor(
    path: string,
    private readonly otherwise: Sink,
  ) {
    this.readEnd = fs.openSync(path, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
    this.shellsEnd = fs.openSync(path, 'w');
    this.reader = new Socket({ fd: this.readEnd, writable: false });
    this.reader.on('data', (chunk) => this.pass(chunk)).on('error', () => {});
  }

  /** The command has ended, so all that it wrote is in the pipe, and one read gets the rest of it. */
  finish(): void {
    try {
      if (!this.reader.destroyed) this.pass(REST.subarray(0, fs.readSync(this.readEnd, REST)));
    } catch {
      // The pipe is empty.
    }
    this.output = undefined;
  }

  private pass(chunk: Buffer): void {
    this.bytes += chunk.length;
    portsMayHaveChanged();
    if (this.output) this.output.write(chunk);
    else this.otherwise(chunk);
  }
}

/**
 * Bash writes a report a line at a time, and to be woken for each costs more than most commands do. So once one has
 * begun, nothing is read until `readOn` is called or a moment has passed.
 */
export class ReportPipe {
  readonly shellsEnd: number;
  private readonly reader: Socket;
  private isMidway = false;
  private patience: NodeJS.Timeout | undefined;

  /** `hear` says whether the text has left a report unfinished. */
  constructor(path: string, hear: (text: string) => boolean) {
    const fd = fs.openSync(path, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
    this.shellsEnd = fs.openSync(path, 'w');
    const callback = (length: number): boolean => {
      const wasMidway = this.isMidway;
      this.isMidway = hear(REST.toString('latin1', 0, length));
      if (wasMidway || !this.isMidway) return true;
      this.patience = setTimeout(() => this.readOn(), REPORT_MS);
      return false;
    };
    // Only with `onread` does a socket that is paused stop reading at once.
    const options: SocketConstructorOpts & { onread: OnReadOpts } = {
      fd,
      writable: false,
      onread: { buffer: REST, callback },
    };
    this.reader = new Socket(options).on('error', () => {}).resume();
  }

  readOn(): void {
    clearTimeout(this.patience);
    this.reader.resume();
  }
}

export class InputPipe {
  readonly shellsEnd: number;
  readonly writer: Socket;

  constructor(path: string) {
    // An open for writing alone would wait for a reader.
    this.writer = new Socket({ fd: fs.openSync(path, 'r+'), readable: false }).on('error', () => {});
    this.shellsEnd = fs.openSync(path, 'r');
  }
}
