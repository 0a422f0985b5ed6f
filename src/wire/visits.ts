// What clients send and receive on the WebSocket of a visit. The console imports this file, so it imports no code.

/** A browser can set no header on a WebSocket. So the console offers this subprotocol, and its proof as a second one. */
export const SOCKET_PROTOCOL = 'cuttle';
export const PROOF_PROTOCOL_PREFIX = 'cuttle.proof.';

/** The first byte of each binary message from the server. */
export const OUTPUT_STREAMS = { stdout: 1, stderr: 2 };

/** The server's text messages. Either of the last two is the last message. */
export type VisitNews =
  | { type: 'started'; visit_id: string }
  | { type: 'exited'; exit_code: number; warning?: string }
  | { type: 'error'; message: string };
