import { framesOf } from '../../model/messages/response.js';
import { readResponsesRequest } from '../../model/openai/responses-request.js';
import { failureEvents, responseEvents, toResponse } from '../../model/openai/responses-response.js';
import { messageOf } from '../../wire/errors.js';
import { type Answerer, codeOf, type GatewayRoutes } from './gateway.js';

/** The gateway's Responses API. */
export function responsesRoute(answer: Answerer): GatewayRoutes {
  return {
    async '/v1/responses'(given, http) {
      const { request, tools, stream } = readResponsesRequest(given);
      try {
        const { id, response } = await answer(request, http);
        const whole = toResponse(id, response, tools);
        return stream ? { stream: framesOf(responseEvents(whole)) } : { json: whole };
      } catch (error) {
        const code = codeOf(error);
        // Codex knows an overflow only as an event of the stream.
        if (stream && code) return { stream: framesOf(failureEvents(code, messageOf(error))) };
        throw error;
      }
    },
  };
}
