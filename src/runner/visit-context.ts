import type { ServerHttp2Stream } from 'node:http2';
import type { WriteGate } from './write-gate.js';

/** What the handler of a kind of visit is given. */
export interface VisitContext {
  /** Lets the visit begin, and gives its stream, to which only buffers may be written. An error before this refuses it. */
  accept(): ServerHttp2Stream;
  writers: WriteGate;
}
