import { readChatRequest } from '../../model/openai/chat-request.js';
import { chunkFrames, toCompletion } from '../../model/openai/chat-response.js';
import type { Answerer, GatewayRoutes } from './gateway.js';

/** The gateway's Chat Completions API. */
export function chatRoute(answer: Answerer): GatewayRoutes {
  return {
    async '/v1/chat/completions'(given, http) {
      const { request, tools, stream, wantsUsage } = readChatRequest(given);
      const { id, response } = await answer(request, http);
      const whole = toCompletion(id, response, tools);
      return stream ? { stream: chunkFrames(whole, wantsUsage) } : { json: whole };
    },
  };
}
