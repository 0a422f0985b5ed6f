// Real pipes for a shell. The sockets that Node gives a child cannot be opened again, as `> /dev/stderr` does.

import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { Socket } from 'node:net';
import { portsMayHaveChanged } from './listeners.js';
import { AS_RUNNER, SCRATCH } from './machine.js';
import type { Output } from './output.js';

export type Sink = (chunk: Buffer) => void;

/** As large as a pipe can be made. An `Output` copies what it keeps. */
const REST = Buffer.allocUnsafe(1024 * 1024);

/** The pipes `out`, `err` and `in` are in the folder while `open` runs. */
export function withPipes<Opened>(open: (folder: string) => Opened): Opened {
  const folder = fs.mkdtempSync(`${SCRATCH}/pipes-`);
  try {
    execFileSync('/usr/bin/mkfifo', ['-m', '666', 'out', 'err', 'in'], {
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

export class InputPipe {
  readonly shellsEnd: number;
  readonly writer: Socket;

  constructor(path: string) {
    // An open for writing alone would wait for a reader.
    this.writer = new Socket({ fd: fs.openSync(path, 'r+'), readable: false }).on('error', () => {});
    this.shellsEnd = fs.openSync(path, 'r');
  }
}
