import type * as z from 'zod';
import { parse } from '../../wire/parse.js';
import { wantsMore } from '../answer-calls.js';
import type { HarnessContext } from '../harness.js';
import { type GatewayRoutes, openGateway } from '../jail/gateway.js';
import type { Jail } from '../jail/jail.js';
import type { KeptReady } from '../jail/kept-ready.js';
import type { Relay } from '../vendor/relay.js';
import { runVendor, type VendorProcess } from '../vendor/vendor-harness.js';
import { type Answers, type Job, QUESTIONS } from './protocol.js';
import { OWN_TOOLS, replacedTools, withChoiceOfHand } from './tools.js';
import { fromPiContent, toPiContent, toPiReply, transcriptOf } from './transcript.js';

type Ready = KeptReady<{ jail: Jail }>;

/** It points to pi's manual on the server's disk, which no tool of the agent's can read. */
const MANUAL = /\n\n<docs>\n.*?\n<\/docs>/s;

export function runPi(context: HarnessContext, ready: Ready): Promise<void> {
  const replaces = replacedTools(context);
  return runVendor(context, { title: 'pi', replaces, start: async (relay) => start(relay, replaces, ready) });
}

function start(relay: Relay, replaces: string[], ready: Ready): VendorProcess {
  const { context, opening, events, isReplaying } = relay;
  const job: Job = {
    model: { id: context.session.agent.model.id, contextWindow: context.model.window },
    system: opening.system,
    ownTools: OWN_TOOLS.filter(
      (own) => replaces.includes(own) && context.hands.tools.some(({ name }) => name === own),
    ),
    otherTools: opening.tools.map(({ name }) => name),
    ...transcriptOf(opening, events),
    isReplaying,
  };
  const { jail } = ready.take();
  jail.process.stdin.end(JSON.stringify(job));
  // It is ended at its answer, so that no turn is held up by a summary that only the next would need.
  const lastWords = new Promise<string>((finished) =>
    openGateway(
      jail,
      routesOf(relay, ready, () => finished('It answered.')),
    ),
  );
  return { jail, lastWords };
}

function routesOf(relay: Relay, ready: Ready, onAnswer: () => void): GatewayRoutes {
  const { opening, context } = relay;
  return {
    ...route('respond', QUESTIONS.respond, async ({ system, tools }) => {
      const { id, response } = await relay.respond({
        system: system.replace(MANUAL, ''),
        tools: [...tools.map((tool) => withChoiceOfHand(tool, context.hands.tools)), ...opening.tools],
        cacheInputs: opening.cacheInputs,
        messages: relay.messages(),
      });
      ready.refill();
      if (!wantsMore(response)) onAnswer();
      return toPiReply(
        response,
        context.session.recentEvents().findLast((event) => event.id === id)?.position,
      );
    }),
    ...route('aside', QUESTIONS.aside, async ({ system, prompt }) => {
      const { response } = await relay.aside({ system, messages: [{ role: 'user', content: prompt }] });
      return toPiReply(response);
    }),
    ...route('execute', QUESTIONS.execute, async ({ callId, name, input }) => {
      const { content, isError } = await relay.executeWithin(callId, name, input);
      return { content: toPiContent(content), isError };
    }),
    ...route('report', QUESTIONS.report, async ({ callId, content, isError }) => {
      await relay.report(callId, { content: fromPiContent(content), isError });
      return null;
    }),
    ...route('result', QUESTIONS.result, async ({ callId }) => {
      const { blocks, isError } = await relay.resultOf(callId);
      return { content: toPiContent(blocks), isError };
    }),
    ...route('summary', QUESTIONS.summary, ({ text, before }) => relay.summariseBefore(text, before)),
  };
}

function route<Path extends keyof Answers, Schema extends z.ZodType>(
  path: Path,
  schema: Schema,
  answer: (question: z.output<Schema>) => Promise<Answers[Path]>,
): GatewayRoutes {
  return { [`/${path}`]: async (body) => ({ json: await answer(parse(schema, body)) }) };
}
