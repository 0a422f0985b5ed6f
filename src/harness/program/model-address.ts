// The model, for a program that calls it with a vendor's SDK.

import type { ModelRequest } from '../../model/model.js';
import { latestTurn } from '../../session/events.js';
import type { HarnessContext } from '../harness.js';
import { chatRoute } from '../jail/chat-route.js';
import type { GatewayAnswer, GatewayRoutes } from '../jail/gateway.js';
import { GATEWAY_URL } from '../jail/jail.js';
import { messagesRoute } from '../jail/messages-route.js';
import { responsesRoute } from '../jail/responses-route.js';
import { blocksOf, callsOf, logResults } from '../vendor/own-calls.js';
import { withValidThinking } from '../vendor/thinking.js';

export const SDK_VARIABLES = {
  ANTHROPIC_BASE_URL: GATEWAY_URL,
  ANTHROPIC_API_KEY: 'unused',
  OPENAI_BASE_URL: `${GATEWAY_URL}/v1`,
  OPENAI_API_KEY: 'unused',
};

export function routesFor(respond: (request: ModelRequest) => Promise<GatewayAnswer>): GatewayRoutes {
  return { ...messagesRoute(respond), ...chatRoute(respond), ...responsesRoute(respond) };
}

/** An SDK sends no key. So a request is known by what it holds, and by how often this run has made it. */
export class SdkRequests {
  private readonly taken = new Set<string>();

  constructor(private readonly context: HarnessContext) {}

  async respond(given: ModelRequest): Promise<GatewayAnswer> {
    const { session, model } = this.context;
    const { request, digest } = withValidThinking(given, session.agent.model.id, session.recentEvents());
    let count = 0;
    while (this.taken.has(`request ${count} ${digest}`)) count++;
    const key = `request ${count} ${digest}`;
    this.taken.add(key);
    try {
      await this.logOwnResults(given);
      const response = await model.respond(request, { key });
      return { id: session.recentEvents().findLast((event) => event.key === key)?.id ?? digest, response };
    } catch (error) {
      // The next try is the same request, which a later run will make only once.
      this.taken.delete(key);
      throw error;
    }
  }

  /** A run that is catching up makes earlier requests again, and those say nothing of the latest calls. */
  private async logOwnResults({ messages }: ModelRequest): Promise<void> {
    const { session, hands } = this.context;
    const events = session.recentEvents();
    const latest = latestTurn(events).findLast((event) => event.type === 'model.response');
    if (!latest) return;
    const reply = blocksOf(messages.findLast(({ role }) => role === 'assistant')?.content ?? []);
    const answered = callsOf(latest.response, hands.tools, events).openOwn.filter(({ id }) =>
      reply.some((block) => block.type === 'tool_use' && block.id === id),
    );
    await logResults(session, answered, messages);
  }
}
