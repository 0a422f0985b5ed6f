// A model that plays the frames that it was last sent, each as an HTTP chunk, all at once or with pauses.

import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';

let playing: { frames: string[]; pauseMs: number };

const server = createServer((request, response) =>
  request.resume().on('end', async () => {
    if (request.method !== 'POST') return void response.writeHead(404).end();
    const { frames, pauseMs } = playing;
    for (const frame of frames) {
      response.write(frame);
      if (pauseMs > 0) await sleep(pauseMs);
    }
    response.end();
  }),
).listen(0, '127.0.0.1', () => process.send?.(server.address().port));

process.on('message', (next: typeof playing) => {
  playing = next;
  process.send?.('ready');
});
process.on('disconnect', () => process.exit());
