// The API's event streams, kept open for as long as a page wants them.

import { EventSourceParserStream } from 'eventsource-parser/stream';
import { api, statusOf } from './client.js';
import { noticeSignOut } from './queries.js';

/** The server pings every 15 s. */
const SILENCE_MS = 40_000;
const RETRY_MS = 1000;

interface StreamRequest<Item> {
  query?: object;
  headers?: Record<string, string>;
  onOpen?(): void;
  onItem(item: Item): void;
}

/** Tries again after each break, until `closed`, a 404, or an attempt that says that there is no more to come. */
export async function keepListening(
  closed: AbortSignal,
  attempt: () => Promise<'ended' | 'broken'>,
  { onBreak, onGone }: { onBreak(): void; onGone?(): void },
): Promise<void> {
  while (!closed.aborted) {
    try {
      if ((await attempt()) === 'ended') return;
    } catch (error) {
      noticeSignOut(error);
      if (statusOf(error) === 404) return onGone?.();
    }
    onBreak();
    await pause();
  }
}

/** Reads one connection to its end. */
export async function listen<Item>(
  path: string,
  closed: AbortSignal,
  { query, headers, onOpen, onItem }: StreamRequest<Item>,
): Promise<void> {
  const attempt = new AbortController();
  const end = (): void => attempt.abort();
  const signal = AbortSignal.any([closed, attempt.signal]);
  // A browser has six connections to a server, so a tab that nobody looks at gives its own back.
  document.addEventListener('visibilitychange', () => document.hidden && end(), { signal });
  let silence = setTimeout(end, SILENCE_MS);
  try {
    const { body } = await api.get(path, { query, headers, signal }).asResponse();
    const frames = body
      ?.pipeThrough(new TextDecoderStream(), { signal })
      .pipeThrough(new EventSourceParserStream());
    const reader = frames?.getReader();
    onOpen?.();
    for (let frame = await reader?.read(); frame?.value; frame = await reader?.read()) {
      clearTimeout(silence);
      silence = setTimeout(end, SILENCE_MS);
      const { event, data } = frame.value;
      if (event !== 'ping') onItem(JSON.parse(data));
    }
  } finally {
    clearTimeout(silence);
    end();
  }
}

function pause(): Promise<unknown> {
  return new Promise((resume) =>
    document.hidden
      ? document.addEventListener('visibilitychange', resume, { once: true })
      : setTimeout(resume, RETRY_MS),
  );
}
