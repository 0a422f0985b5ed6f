// The log holds no whole request. It holds what each was made from, and a digest that says whether a copy is true.

import { pastMessages } from '../../harness/context/pipeline.js';
import { blocksIn, ownThinkingFor, stampOf } from '../../model/cross-provider.js';
import { isDigestOf } from '../../model/digest.js';
import type { Block, Message, ModelRequest } from '../../model/model.js';
import { jsonBody } from '../../model/providers/json-body.js';
import {
  isNestedCall,
  type Logged,
  type LoggedEvent,
  type RequestFingerprint,
} from '../../session/events.js';
import { lightened } from '../../session/light-events.js';
import type { SessionLog } from '../../session/log/log.js';
import { readRequest } from '../../session/request-text.js';
import type { EventQuery, SessionHead } from '../../session/session.js';
import type { EventRequest, RequestSpan } from '../../wire/inspection.js';
import { totalTokens } from '../../wire/tokens.js';
import { findMoment } from './moment.js';

const START = 'span.model_request_start';

const REASONS = {
  no_request: 'This thread had not asked the model anything yet.',
  outside_conversation:
    'This request was no part of the conversation, as one for a summary is not. The version of Cuttle that made it kept only its answer.',
  not_rebuildable:
    'The messages cannot be rebuilt, because another version of Cuttle logged them. What is shown is exact.',
};

/** What a request and its response write. A client's event may fall between them. */
const OF_A_REQUEST =
  /^(model\.(inputs|response|aside|usage)|span\.model_.*|agent\.(message|thinking|\w*tool_use))$/;

type Rebuilt = Pick<EventRequest, 'request' | 'unavailable'>;

/** What the model was sent. */
export class EventRequests {
  constructor(private readonly log: SessionLog) {}

  /** The request that an event came of, or else the latest of its thread. */
  async get(workspaceId: string, sessionId: string, eventId: string): Promise<EventRequest> {
    const { head, event } = await findMoment(this.log, workspaceId, sessionId, eventId);
    const thread = new ThreadLog(this.log, head, event.thread_id);
    // The inputs are logged just ahead of the first request that has them.
    const start = await (event.type === 'model.inputs'
      ? thread.after(event.position, START)
      : thread.before(event.position + 1, START));
    const next_id = (await thread.after(Math.max(start?.position ?? 0, event.position), START))?.id ?? null;
    if (!start)
      return { type: 'event_request', span: null, ...missing('no_request'), previous_id: null, next_id };

    const end = await thread.after(start.position, 'span.model_request_end');
    const response = end && (await thread.before(end.position, 'model.response', start.position));
    const answer = end && (response ?? (await thread.before(end.position, 'model.aside', start.position)));
    const span: RequestSpan = {
      id: start.id,
      position: start.position,
      thread_id: start.thread_id,
      sent_at: start.processed_at,
      produced_event:
        OF_A_REQUEST.test(event.type) && !isNestedCall(event) && event.position <= (end ?? event).position,
      is_aside: !start.sent || start.sent.aside !== undefined,
      status: answer ? 'answered' : end?.is_error ? 'failed' : 'unanswered',
      // A request that was broken off is paid for as far as it got.
      usage: end && (answer || totalTokens(end.model_usage) > 0) ? end.model_usage : null,
    };
    const rebuilt = start.sent
      ? await rebuild(thread, start.position, start.sent, answer?.response.content ?? [])
      : missing('outside_conversation');
    const previous_id = (await thread.before(start.position, START))?.id ?? null;
    return { type: 'event_request', span, ...rebuilt, previous_id, next_id };
  }
}

async function rebuild(
  thread: ThreadLog,
  position: number,
  sent: RequestFingerprint,
  answer: Block[],
): Promise<Rebuilt> {
  const { model, system, tools = [], messages } = await partsOf(thread, position, sent);
  if (model === undefined) return missing('not_rebuildable');
  const request = {
    model: sent.fallback ?? model,
    system: system ? [{ type: 'text', text: system, cache_control: sent.cache }] : [],
    tools,
    messages: messages ? unstamped(messages, answer) : null,
  };
  return {
    ...(messages ? { unavailable: null } : missing('not_rebuildable')),
    request: JSON.parse(jsonBody(request)),
  };
}

/** As many as are known to be true. */
async function partsOf(
  thread: ThreadLog,
  position: number,
  sent: RequestFingerprint,
): Promise<Partial<ModelRequest & { model: string }>> {
  const inputs = await thread.before(position, 'model.inputs');
  if (sent.text) {
    const own = await readRequest(await thread.slice(sent.from, position), sent);
    return { ...(sent.aside ?? inputs), ...own };
  }
  if (!inputs) return {};
  const events = await thread.slice(sent.from, Math.min(sent.to, position));
  const messages = pastMessages(events, inputs, sent.cache);
  // The native harness builds its requests from light events, so that is what their digests are of.
  const isTrue =
    isDigestOf(pastMessages(events.map(lightened), inputs, sent.cache), sent.digest) ||
    isDigestOf(messages, sent.digest);
  return { ...inputs, messages: isTrue ? messages : undefined };
}

/** The provider is known by the stamp on the latest thinking. */
function unstamped(messages: Message[], answer: Block[]): Message[] {
  const stamp = [...messages.flatMap(blocksIn), ...answer].map(stampOf).findLast(Boolean);
  return stamp ? ownThinkingFor(stamp)(messages) : messages;
}

function missing(code: keyof typeof REASONS): Rebuilt {
  return { request: null, unavailable: { code, message: REASONS[code] } };
}

class ThreadLog {
  constructor(
    private readonly log: SessionLog,
    private readonly head: SessionHead,
    private readonly threadId: string,
  ) {}

  before<Type extends LoggedEvent['type']>(
    to: number,
    type: Type,
    from = 0,
  ): Promise<Logged<Type> | undefined> {
    return this.first(type, { from, to, order: 'desc' });
  }

  after<Type extends LoggedEvent['type']>(position: number, type: Type): Promise<Logged<Type> | undefined> {
    return this.first(type, { from: position + 1 });
  }

  slice(from: number, to: number): Promise<LoggedEvent[]> {
    return this.log.eventsOf(this.head, { from, to }, this.threadId);
  }

  private async first<Type extends LoggedEvent['type']>(
    type: Type,
    where: Omit<EventQuery, 'limit'>,
  ): Promise<Logged<Type> | undefined> {
    const { log, head, threadId } = this;
    const { events } = await log.search(head, { ...where, threadId, types: [type], limit: 1 });
    return events.find((event): event is Logged<Type> => event.type === type);
  }
}
