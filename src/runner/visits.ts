import type { ServerHttp2Stream } from 'node:http2';
import { connectToPort, reportPorts } from './ports.js';
import { UNDATED } from './protocol.js';
import { runVisitorsCommand } from './visit-command.js';
import type { VisitContext } from './visit-context.js';
import { decodeFrames, VISIT_REFUSED, type VisitRequest } from './visit-protocol.js';
import type { WriteGate } from './write-gate.js';

type Requests = { [Request in VisitRequest as Request['type']]: Request };

const handlers: { [Type in keyof Requests]: (request: Requests[Type], context: VisitContext) => unknown } = {
  command: runVisitorsCommand,
  port: connectToPort,
  ports: reportPorts,
};

export async function receiveVisit(stream: ServerHttp2Stream, writers: WriteGate): Promise<void> {
  // Node would keep a stream that the server has closed until the rest of it is read.
  stream.once('aborted', () => stream.destroy());
  const accept = (): ServerHttp2Stream => {
    stream.respond(UNDATED);
    return stream;
  };
  try {
    const request = await requestOn(stream);
    await handle(request.type, request, { accept, writers });
  } catch (error) {
    if (stream.headersSent) return void stream.destroy(new Error('The visit broke off.'));
    stream.respond({ ...UNDATED, ':status': VISIT_REFUSED });
    stream.end(error instanceof Error ? error.message : String(error));
  }
}

function handle<Type extends keyof Requests>(
  type: Type,
  request: Requests[Type],
  context: VisitContext,
): unknown {
  if (!Object.hasOwn(handlers, type))
    throw new Error('This sandbox is too old for that. Upgrade its worker.');
  return handlers[type](request, context);
}

/** The server sends nothing more until it has an answer. */
async function requestOn(stream: ServerHttp2Stream): Promise<VisitRequest> {
  for await (const { bytes } of decodeFrames(stream.iterator({ destroyOnReturn: false })))
    return JSON.parse(bytes.toString());
  throw new Error('The visit has no request.');
}
