import { frozen } from '../../src/base/frozen.js';
import { toRequest } from '../../src/harness/context/messages.js';
import { buildContext } from '../../src/harness/context/pipeline.js';
import { capabilitiesOf } from '../../src/model/capabilities.js';
import { type ModelResponse, toolUses } from '../../src/model/model.js';
import { jsonBody } from '../../src/model/providers/json-body.js';
import { messagesBody } from '../../src/model/providers/messages-request.js';
import { ResponseBuilder } from '../../src/model/providers/messages-response.js';
import { plainTarget } from '../../src/model/providers/upstream.js';
import { streamReply } from '../../src/model/stand-in/reply.js';
import type { MessagesRequest } from '../../src/model/stand-in/request.js';
import { isCall, type LoggedEvent, latestCompaction } from '../../src/session/events.js';

/**
 * Writes a story into a log as the runtime would. It yields each request, with the log as it then stood and the reply
 * that the story has for it, and is given back the model's response if there was one.
 */
export function* enact({ model: id, system, tools, steps }) {
  const model = { id };
  const events: LoggedEvent[] = [];
  const append = (event) =>
    events.push(frozen(structuredClone({ ...event, id: `sevt_${events.length}`, position: events.length })));
  let offered = tools;
  let inputs: string | undefined;
  const answered = new Set<LoggedEvent>();

  function request() {
    const built = toRequest(
      buildContext(events, { model, system, metadata: {} }, { tools: offered, instructions: '' }),
    );
    const current = { model: id, system: built.system, tools: built.tools };
    if (JSON.stringify(current) !== inputs) append({ type: 'model.inputs', ...current });
    inputs = JSON.stringify(current);
    return built;
  }

  function record(response: ModelResponse | undefined, digest?: string) {
    if (!response) return;
    append({ type: 'model.response', response, request: digest });
    for (const { id: key, name, input } of toolUses(response))
      append({ type: name === 'question' ? 'agent.custom_tool_use' : 'agent.tool_use', key, name, input });
    append({ type: 'span.model_request_end' });
  }

  function answer({ call: back, content, is_error }) {
    const open = events.filter(isCall).filter((call) => !answered.has(call));
    const call = open.at(-1 - (back % open.length));
    if (!call) return;
    answered.add(call);
    if (call.type === 'agent.tool_use')
      append({ type: 'agent.tool_result', tool_use_id: call.id, content, is_error });
    else append({ type: 'user.custom_tool_result', custom_tool_use_id: call.id, content, is_error });
  }

  /** Summarises up to one of the last replies, or everything. */
  function compact({ back, summary }) {
    const replies = events.filter(({ type }) => type === 'model.response');
    const last = latestCompaction(events)?.from ?? 0;
    const from = Math.max(replies[replies.length - back]?.position ?? events.length, last);
    append({ type: 'context.compacted', from, summary: `[Summary] ${summary}` });
  }

  for (const step of [...steps, { type: 'request' }]) {
    if (step.type === 'request') {
      record(yield { request: request(), log: [...events], reply: step.reply });
    } else if (step.type === 'own request') {
      const messages = [{ role: 'user', content: 'Something else.' }];
      record(yield { request: { ...request(), messages }, own: true, reply: step.reply }, 'a digest');
    } else if (step.type === 'result') answer(step);
    else if (step.type === 'compaction') compact(step);
    else if (step.type === 'tools') offered = step.tools;
    // The API takes a system message only for a model that does.
    else if (step.type !== 'system.message' || capabilitiesOf(id).systemMessages) append(step);
  }
}

/**
 * Yields each request of the native harness as Claude is sent it, with the log as it then stood.
 * The stand-in answers the request that it was really sent, so its thinking is really signed.
 */
export function* play(story): Generator<{ body: MessagesRequest; log: LoggedEvent[] }> {
  const scenes = enact(story);
  for (let scene = scenes.next(); !scene.done; ) {
    const { request, log, own, reply } = scene.value;
    const body = JSON.parse(jsonBody(messagesBody(plainTarget({ id: story.model }), request)));
    if (!own) yield { body, log };
    scene = scenes.next(reply && responseTo(body, reply));
  }
}

function responseTo(body: MessagesRequest, reply): ModelResponse {
  const builder = new ResponseBuilder(body.model, { onProgress() {} });
  for (const event of streamReply(body, reply)) builder.push(event);
  return builder.finish();
}
