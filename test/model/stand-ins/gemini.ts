// Gemini's own protocol, streamGenerateContent.

import { checkGemini, SIGNATURE } from './gemini-rules.js';
import { demand } from './rules.js';
import { countsOf, dataFrame, halves, KEY, sendFrames, sendJson, serve, WINDOW } from './serve.js';

const STATUSES = {
  403: 'PERMISSION_DENIED',
  404: 'NOT_FOUND',
  429: 'RESOURCE_EXHAUSTED',
  503: 'UNAVAILABLE',
};

export const googleError = (message, code = 400) => ({
  error: { code, message, status: STATUSES[code] ?? 'INVALID_ARGUMENT' },
});

export const googleOverflow = (tokens) =>
  `The input token count (${tokens}) exceeds the maximum number of tokens allowed (${WINDOW}).`;

function chunksOf(request, step, tokens) {
  const { thinking, text = [], calls = [], stopReason } = step;
  const { input, cached, output, reasoning, total } = countsOf(step, tokens);
  const usageMetadata = {
    promptTokenCount: input,
    candidatesTokenCount: output - reasoning,
    totalTokenCount: total,
    ...(cached && { cachedContentTokenCount: cached }),
    ...(reasoning && { thoughtsTokenCount: reasoning }),
  };
  const chunk = (parts, finishReason?) => ({
    candidates: [{ content: { role: 'model', parts }, finishReason, index: 0 }],
    usageMetadata,
  });
  if (step.throttled) return [chunk([{ text: '' }]), googleError('Slow down', 429)];

  const thoughts =
    thinking && request.generationConfig?.thinkingConfig?.includeThoughts ? halves(thinking) : [];
  // A call comes whole, and has no id. The first is signed, or else the end of the text is.
  const made = calls.map(({ name, input = {} }, index) => ({
    functionCall: { name, args: input },
    ...(index === 0 && { thoughtSignature: SIGNATURE }),
  }));
  const last = { text: '', ...(made.length === 0 && { thoughtSignature: SIGNATURE }) };
  return [
    ...thoughts.map((piece) => chunk([{ text: piece, thought: true }])),
    ...[text].flat().map((piece) => chunk([{ text: piece }])),
    ...made.map((call) => chunk([call])),
    chunk([last], { max_tokens: 'MAX_TOKENS', refusal: 'SAFETY' }[stopReason] ?? 'STOP'),
  ];
}

export async function gemini() {
  const standIn = await serve((standIn, { method, url, headers, body }, response) => {
    demand(headers['x-goog-api-key'] === KEY, 'API key not valid. Please pass a valid API key.');
    const model = `/v1beta/models/${standIn.name}`;
    if (method === 'GET' && url === model)
      return sendJson(response, 200, { inputTokenLimit: WINDOW, outputTokenLimit: 65_536 });
    demand(`${method} ${url}` === `POST ${model}:streamGenerateContent?alt=sse`, `${url} is not found`, 404);
    const request = JSON.parse(body);
    checkGemini(standIn.name, request);
    const tokens = Math.ceil(body.length / 4);
    if (tokens > standIn.window) return sendJson(response, 400, googleError(googleOverflow(tokens)));

    const step = standIn.play(request);
    const { status, message, headers: more } = step.error ?? {};
    if (status) return sendJson(response, status, googleError(message, status), more);
    return sendFrames(response, 'text/event-stream', chunksOf(request, step, tokens).map(dataFrame), step);
  }, googleError);
  return Object.assign(standIn, {
    name: 'gemini-3-pro-preview',
    provider: { type: 'google', base_url: `${standIn.url}/v1beta`, api_key_env: 'KEY' },
  });
}
