// Following an eval to its end, across lost connections and restarts.

import { setTimeout as sleep } from 'node:timers/promises';
import type Anthropic from '@anthropic-ai/sdk';
import { Stream } from '@anthropic-ai/sdk/core/streaming';
import type { Eval } from '../../wire/evals.js';
import { SILENCE_MS } from '../client/connection.js';
import { Outage } from '../client/outage.js';
import { err, showStatus } from '../client/terminal.js';
import { safeLine } from '../safe-text.js';
import { progressOf } from './report.js';

/** A log gets a line of progress at most this often. */
const LOG_EVERY_MS = 10_000;

export async function untilEnded(client: Anthropic, first: Eval): Promise<Eval> {
  const began = Date.now();
  let [current, logged] = [first, { at: began, ended: first.progress.ended }];
  let outage: Outage | undefined;
  const show = (): void => {
    const { ended } = current.progress;
    if (err.isTerminal) showStatus(progressOf(current), began);
    else if (ended > logged.ended && Date.now() - logged.at >= LOG_EVERY_MS) {
      err.line(progressOf(current));
      logged = { at: Date.now(), ended };
    }
  };
  while (current.status === 'running') {
    try {
      for await (const update of updatesOf(client, first.id)) {
        if (outage) err.line('The server is back.');
        [current, outage] = [update ?? current, undefined];
        show();
      }
      if (current.status === 'running') await sleep(50);
    } catch (error) {
      const isNews = !outage;
      outage ??= new Outage();
      if (!outage.mayEnd(error)) {
        showStatus();
        if (!isNews) err.line(safeLine(`To take it up again: cuttle evals show ${first.id} --follow`));
        throw error;
      }
      if (isNews) err.line('The server is away. Reconnecting.');
      await outage.pause();
    }
  }
  showStatus();
  return current;
}

/** What one connection gives. A ping is `undefined`. */
async function* updatesOf(client: Anthropic, id: string): AsyncGenerator<Eval | undefined> {
  const connection = new AbortController();
  const silence = setTimeout(() => connection.abort(), SILENCE_MS);
  try {
    const options = { signal: connection.signal, maxRetries: 0 };
    const response = await client.get(`/v1/evals/${id}/stream`, options).asResponse();
    for await (const { event, data } of Stream.rawEvents(response)) {
      silence.refresh();
      yield event === 'eval' ? JSON.parse(data) : undefined;
    }
  } finally {
    clearTimeout(silence);
    connection.abort();
  }
}
