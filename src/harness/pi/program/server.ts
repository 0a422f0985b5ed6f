// The server, as the program reaches it. `fetch` would give up on an answer after five minutes.

import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import type { Answers, Question } from '../protocol.js';

const [, , , GATEWAY] = process.argv;

/** Rejects with the server's refusal. */
export function ask<Path extends keyof Answers>(
  path: Path,
  question: Question<Path>,
): Promise<Answers[Path]> {
  return new Promise((answered, refused) => {
    const asking = request(`${GATEWAY}/${path}`, { method: 'POST' }, (response) => {
      text(response)
        .then(JSON.parse)
        .then(
          (body) => (response.statusCode === 200 ? answered(body) : refused(new Error(body.error.message))),
          giveUp,
        );
    });
    asking.on('error', giveUp).end(JSON.stringify(question));
  });
}

/** For a failure that pi must not pass to the model as a tool's. */
export function giveUp(error: unknown): never {
  console.error(error instanceof Error ? error.message : error);
  process.exit(1);
}
