// A visit is a stream that a person opens into a sandbox. The server POSTs to /visit, and sends one frame with its
// request. The runner answers 200, after which the bytes are those of that kind of visit, or refuses it with a reason.

export type VisitRequest = CommandVisit | PortVisit | PortsVisit;

/** The stream is one TCP connection to a port on the sandbox's loopback. */
export interface PortVisit {
  type: 'port';
  port: number;
  /** It is closed once it has carried nothing for this long. */
  silenceMs: number;
}

/** The stream has a frame with the ports that are listened on, as JSON, and another whenever they change. */
interface PortsVisit {
  type: 'ports';
}

export const MAX_LISTED_PORTS = 100;

/** Runs a program as the agent. The stream has frames both ways. */
export interface CommandVisit {
  type: 'command';
  command: string[];
  /** With this it gets a pseudo-terminal, and all that it prints is `stdout`. */
  terminal?: TerminalSize & { name: string };
  env?: Record<string, string>;
}

export interface TerminalSize {
  columns: number;
  rows: number;
}

/** What a `control` frame tells a command. Between `pause` and `resume`, its output is not read. */
export type CommandControl = ({ type: 'resize' } & TerminalSize) | { type: 'end_input' | 'pause' | 'resume' };

export const VISIT_REFUSED = 400;

/** `request` and `control` hold JSON, `exit` a code in digits, and `warning` a sentence. */
export const FRAME = { stdin: 0, stdout: 1, stderr: 2, request: 3, control: 4, exit: 5, warning: 6 };

export interface Frame {
  kind: number;
  bytes: Buffer;
}

/** A byte for the kind, and four for the length. */
const HEAD_BYTES = 5;
const MAX_FRAME_BYTES = 4 * 1024 * 1024;

export function encodeFrame(kind: number, content: Buffer | string): Buffer {
  const frame = Buffer.concat([Buffer.alloc(HEAD_BYTES, kind), Buffer.from(content)]);
  frame.writeUInt32BE(frame.length - HEAD_BYTES, 1);
  return frame;
}

export async function* decodeFrames(chunks: AsyncIterable<Buffer>): AsyncGenerator<Frame> {
  let pieces: Buffer[] = [];
  /** The pieces are joined only once these have come, so a large frame is copied once. */
  let missing = HEAD_BYTES;
  for await (const chunk of chunks) {
    pieces.push(chunk);
    missing -= chunk.length;
    if (missing > 0) continue;
    let pending = Buffer.concat(pieces);
    for (let end = frameEnd(pending); end <= pending.length; end = frameEnd(pending)) {
      yield { kind: pending.readUInt8(0), bytes: pending.subarray(HEAD_BYTES, end) };
      pending = pending.subarray(end);
    }
    pieces = [pending];
    missing = frameEnd(pending) - pending.length;
  }
}

/** Where the first frame ends, or its head if even that is not whole. */
function frameEnd(bytes: Buffer): number {
  const end = HEAD_BYTES + (bytes.length < HEAD_BYTES ? 0 : bytes.readUInt32BE(1));
  if (end > MAX_FRAME_BYTES) throw new Error('A frame of the visit is too large.');
  return end;
}
