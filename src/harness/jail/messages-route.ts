import { withDemands, withMarkOnLastBlock } from '../../model/cross-provider.js';
import { messageParams, toModelCall } from '../../model/messages/request.js';
import { framesOf, MessageEvents, toMessage } from '../../model/messages/response.js';
import { parse } from '../../wire/parse.js';
import type { Answerer, GatewayRoutes } from './gateway.js';

const { output_config } = messageParams.shape;

/** The model and its settings are the agent's, so the rest of a request is passed over. */
const conversation = messageParams
  .pick({
    system: true,
    tools: true,
    messages: true,
    stream: true,
    cache_control: true,
    tool_choice: true,
    stop_sequences: true,
  })
  .extend({ output_config: output_config.unwrap().pick({ format: true }).strip().optional() })
  .strip();

/** The gateway's Messages API. */
export function messagesRoute(answer: Answerer): GatewayRoutes {
  return {
    async '/v1/messages'(given, http) {
      const params = parse(conversation, given);
      const { controls, ...request } = withMarkOnLastBlock(toModelCall({ ...params, model: '' }).request);
      const { id, response } = await answer(withDemands(request, controls ?? {}), http);
      if (!params.stream) return { json: toMessage(id, response) };
      return { stream: framesOf(new MessageEvents(id, response.model).finish(response)) };
    },
  };
}
