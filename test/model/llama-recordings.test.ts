// Replays what a real model said behind a real llama-server. `npm run test:record` records it again.

import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { checkLongSession, cuttleOn, recordingOf } from '../live/long-session.js';
import { PROTOCOLS } from '../live/protocols.js';
import { upstream } from '../support/upstream.js';

test.each(PROTOCOLS)(
  'a recorded session over $name gives its text, calls, usage and overflow',
  async (protocol) => {
    const { lookups, exchanges } = JSON.parse(readFileSync(recordingOf(protocol), 'utf8'));
    const played = [];
    const { url } = await upstream(
      ({ url: path }, response) => {
        const answer = path === protocol.path ? exchanges[played.length] : lookups[path];
        if (path === protocol.path) played.push(answer);
        const { status, type, body } = answer ?? { status: 404, type: 'text/plain', body: 'Not recorded.' };
        response.writeHead(status, { 'content-type': type }).end(body);
      },
      { host: '127.0.0.1', tls: false },
    );

    await checkLongSession(await cuttleOn(protocol.provider(url)), played);
    expect(played).toEqual(exchanges);
  },
);
