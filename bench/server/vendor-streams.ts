// Responses in each vendor's protocol, written in advance.

const frames = (events: object[]): string[] => events.map((event) => `data: ${JSON.stringify(event)}\n\n`);

/** The frames of a response that says these pieces, by the type of provider that would send it. */
export const STREAMS: Record<string, (pieces: string[]) => string[]> = {
  anthropic: (pieces) =>
    frames([
      { type: 'message_start', message: { usage: { input_tokens: 1 } } },
      { type: 'content_block_start', index: 0, content_block: { type: 'text', text: '' } },
      ...pieces.map((text) => ({
        type: 'content_block_delta',
        index: 0,
        delta: { type: 'text_delta', text },
      })),
      { type: 'message_delta', delta: { stop_reason: 'end_turn' } },
      { type: 'message_stop' },
    ]),
  vllm: (pieces) =>
    frames([
      ...pieces.map((content) => ({ choices: [{ delta: { content } }] })),
      { choices: [{ delta: {}, finish_reason: 'stop' }] },
    ]),
  azure: (pieces) =>
    frames([
      { type: 'response.output_item.added', output_index: 0, item: { type: 'message', id: 'm' } },
      ...pieces.map((delta) => ({ type: 'response.output_text.delta', item_id: 'm', delta })),
      { type: 'response.completed', response: { usage: { input_tokens: 1, output_tokens: 1 } } },
    ]),
  google: (pieces) =>
    frames([
      ...pieces.map((text) => ({ candidates: [{ content: { role: 'model', parts: [{ text }] } }] })),
      { candidates: [{ finishReason: 'STOP' }] },
    ]),
};
export const NAMES = {
  anthropic: 'Messages',
  vllm: 'Chat Completions',
  azure: 'Responses',
  google: 'Gemini',
};

/** A server's config with a model named for each type of provider, all at this port. */
export function modelsAt(port: number) {
  const base_url = `http://127.0.0.1:${port}/v1`;
  const each = (make) => Object.fromEntries(Object.keys(STREAMS).map((type) => [type, make(type)]));
  return {
    providers: each((type) => ({ type, base_url })),
    models: each((provider) => ({ provider, window: 1e6 })),
  };
}
