// The bodies of requests and answers. A runner serves too few for Node's `json` and `pipeline` ever to be optimised,
// and until then those take longer than a small command.

import type { Readable, Writable } from 'node:stream';

export function jsonOn(stream: Readable): Promise<unknown> {
  const chunks: Buffer[] = [];
  return new Promise<string>((resolve, reject) => {
    stream
      .on('data', (chunk) => chunks.push(chunk))
      .on('end', () => resolve(Buffer.concat(chunks).toString()))
      .on('close', () => stream.readableEnded || reject(new Error('The request was cut short.')));
  }).then(JSON.parse);
}

/** If either the stream or `chunks` fails, the other is ended. */
export async function sendAll(stream: Writable, chunks: AsyncIterable<Buffer>): Promise<void> {
  let goOn = (): void => {};
  stream.on('drain', () => goOn()).on('close', () => goOn());
  try {
    for await (const chunk of chunks) {
      if (!stream.destroyed && !stream.write(chunk))
        await new Promise<void>((resolve) => {
          goOn = resolve;
        });
      if (stream.destroyed) return;
    }
    stream.end();
  } catch (cause) {
    stream.destroy(new Error('The answer could not be finished.', { cause }));
  }
}
