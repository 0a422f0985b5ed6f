// The model, for a program that calls it with a vendor's SDK.

import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { blocksOf } from '../../model/cross-provider.js';
import { digest } from '../../model/digest.js';
import type { ModelRequest } from '../../model/model.js';
import { latestTurn } from '../../session/events.js';
import type { HarnessContext } from '../harness.js';
import { chatRoute } from '../jail/chat-route.js';
import type { Answerer, GatewayAnswer, GatewayRoutes } from '../jail/gateway.js';
import { GATEWAY_URL } from '../jail/jail.js';
import { messagesRoute } from '../jail/messages-route.js';
import { responsesRoute } from '../jail/responses-route.js';
import { callsOf, logResults } from '../vendor/own-calls.js';
import { withValidThinking } from '../vendor/thinking.js';

export const SDK_VARIABLES = {
  ANTHROPIC_BASE_URL: GATEWAY_URL,
  ANTHROPIC_API_KEY: 'unused',
  OPENAI_BASE_URL: `${GATEWAY_URL}/v1`,
  OPENAI_API_KEY: 'unused',
};

export function routesFor(respond: Answerer): GatewayRoutes {
  return { ...messagesRoute(respond), ...chatRoute(respond), ...responsesRoute(respond) };
}

/** Anthropic's and OpenAI's SDKs count their tries in this header. */
const RETRIES = 'x-stainless-retry-count';

interface Asked {
  /** A digest of the whole request. */
  identity: string;
  answer: Promise<GatewayAnswer>;
  /** The connection that waits for the answer. There is none once it has been sent that. */
  waiter: Socket | undefined;
}

/** An SDK sends no key. So a request is known by what it holds, and by how often this run has made it. */
export class SdkRequests {
  private readonly asked = new Map<string, Asked>();

  constructor(private readonly context: HarnessContext) {}

  async respond(given: ModelRequest, { socket, headers }: IncomingMessage): Promise<GatewayAnswer> {
    const identity = digest(given);
    const same = [...this.asked.values()].filter((each) => each.identity === identity);
    // A client that timed out has hung up, unless its answer was already on the way.
    const earlier =
      same.find(({ waiter }) => waiter && !waiter.writable) ??
      (Number(headers[RETRIES]) > 0 ? same.at(-1) : undefined);
    const asked = earlier ?? this.ask(given, identity);
    asked.waiter = socket;
    const answer = await asked.answer;
    if (socket.writable) asked.waiter = undefined;
    return answer;
  }

  private ask(given: ModelRequest, identity: string): Asked {
    const { session, model } = this.context;
    const checked = withValidThinking(given, session.agent.model.id, session.recentEvents());
    let count = 0;
    while (this.asked.has(`request ${count} ${checked.digest}`)) count++;
    const key = `request ${count} ${checked.digest}`;
    const answer = this.logOwnResults(given).then(async () => {
      const response = await model.respond(checked.request, { key });
      const logged = session.recentEvents().findLast((event) => event.key === key);
      return { id: logged?.id ?? checked.digest, response };
    });
    // The next try is the same request, which a later run will make only once.
    answer.catch(() => this.asked.delete(key));
    const asked = { identity, answer, waiter: undefined };
    this.asked.set(key, asked);
    return asked;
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
