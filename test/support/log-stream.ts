import { Stream } from '@anthropic-ai/sdk/core/streaming';

/** A reader of a session's whole log, from now on. Each item has the time `at` which it came. */
export async function readLogStream(client, sessionId: string) {
  const closing = new AbortController();
  const path = `/v1/sessions/${sessionId}/log/stream`;
  const response = await client.get(path, { signal: closing.signal }).asResponse();
  const items = [];
  const read = async () => {
    for await (const { data } of Stream.rawEvents(response))
      items.push({ ...JSON.parse(data), at: performance.timeOrigin + performance.now() });
  };
  read().catch(() => {});
  const outputs = () => items.filter(({ type }) => type === 'call.output');
  return {
    items,
    outputs,
    text: () =>
      outputs()
        .map(({ text }) => text)
        .join(''),
    close: () => closing.abort(),
  };
}
