import { type MessageParams, messageParams } from '../../model/messages/request.js';
import { framesOf, MessageEvents, toMessage } from '../../model/messages/response.js';
import { parse } from '../../wire/parse.js';
import type { GatewayAnswer, GatewayRoutes } from './gateway.js';

/** The model and its settings are the agent's, so the rest of a request is passed over. */
const conversation = messageParams.pick({ system: true, tools: true, messages: true, stream: true }).strip();

export type MessagesBody = Pick<MessageParams, 'system' | 'tools' | 'messages'>;

/** The gateway's Messages API. */
export function messagesRoute(answer: (body: MessagesBody) => Promise<GatewayAnswer>): GatewayRoutes {
  return {
    async '/v1/messages'(given) {
      const { stream, ...body } = parse(conversation, given);
      const { id, response } = await answer(body);
      if (!stream) return { json: toMessage(id, response) };
      return { stream: framesOf(new MessageEvents(id, response.model).finish(response)) };
    },
  };
}

export function systemOf({ system = [] }: MessagesBody): string {
  return typeof system === 'string' ? system : system.map(({ text }) => text).join('\n\n');
}
