// The protocols that llama-server speaks: the provider that Cuttle uses for each, and how to force a call in it.
// llama.cpp lets a model talk for as long as it likes before a required call, so the reply is also begun for it.

const CALL_BEGUN = { role: 'assistant', content: '<tool_call>' };

export const PROTOCOLS = [
  {
    name: 'messages',
    path: '/v1/messages',
    provider: (url: string) => ({ type: 'anthropic', base_url: url }),
    forcing: (request, { name, schema }) => ({
      ...request,
      messages: [...request.messages, CALL_BEGUN],
      tools: [{ name, input_schema: schema }],
      tool_choice: { type: 'any' },
    }),
  },
  {
    name: 'chat-completions',
    path: '/v1/chat/completions',
    provider: (url: string) => ({ type: 'llama.cpp', base_url: `${url}/v1` }),
    forcing: (request, { name, schema }) => ({
      ...request,
      messages: [...request.messages, CALL_BEGUN],
      tools: [{ type: 'function', function: { name, parameters: schema } }],
      tool_choice: 'required',
    }),
  },
  {
    name: 'responses',
    path: '/v1/responses',
    provider: (url: string) => ({ type: 'llama.cpp', base_url: `${url}/v1`, api: 'responses' }),
    forcing: (request, { name, schema }) => ({
      ...request,
      input: [...request.input, { type: 'message', ...CALL_BEGUN }],
      tools: [{ type: 'function', name, parameters: schema }],
      tool_choice: 'required',
    }),
  },
];
