import { frozen } from '../../base/frozen.js';
import { isFixed } from '../../base/remembered.js';
import {
  type Block,
  type CacheMark,
  isThinking,
  type ModelResponse,
  wasCutShort,
} from '../../model/model.js';
import { abridged } from '../../session/event-text.js';
import {
  type CallEvent,
  callIdOf,
  isCall,
  isNestedCall,
  isResult,
  type Logged,
  type LoggedEvent,
  outerCallOf,
} from '../../session/events.js';
import { type ResultBlock, type TextBlock, textContent, textOf } from '../../wire/content.js';
import { ADVISOR_NAME } from '../../wire/multiagent.js';

/** Content, with the event that it came from. */
export interface Passage {
  eventId: string;
  position: number;
  blocks: ResultBlock[];
  /** Set if the words are the runtime's. */
  isNotice?: true;
  /** Set if it is a task's output, which came too late to be a call's result. */
  isOutput?: true;
}

export interface CallResult extends Passage {
  toolUseId: string;
  isError: boolean;
}

/**
 * A reply of the model and all that it was told before its next one. A call and its result are
 * always in one group, so nothing that works on whole groups can part them.
 */
export interface Group {
  /** The first group has none. */
  reply?: { position: number; blocks: Block[] };
  /** One for each call of the reply, in the same order. */
  results: CallResult[];
  input: Passage[];
  system: TextBlock[];
  /** Asks the provider to cache all up to its end. */
  mark?: CacheMark;
}

const NO_RESULT = textContent('This call has no result. It is not known whether it ran.');
const CUT_SHORT = textContent('This call was cut short. It had taken these steps, and no others:');
/** In characters, of a step's input and of its result. */
const MAX_STEP = 2000;

/**
 * The events from one reply of the model up to its next. No other event has a bearing on their groups: the model has
 * answered without any result that was still out, and what it saw must not change.
 */
interface Stretch {
  events: readonly LoggedEvent[];
  /** The reply that ended it. The last stretch has none yet. */
  next: LoggedEvent | undefined;
  groups: Group[];
}

/** By their first events. */
const endedStretches = new WeakMap<LoggedEvent, Stretch>();

/** Frozen events give the very same groups each time, frozen too, but for those since the model's last reply. */
export function toGroups(events: readonly LoggedEvent[]): Group[] {
  const groups: Group[] = [];
  let start = 0;
  do {
    const stretch = stretchAt(events, start);
    // What comes before a stretch's own reply is in the stretch before.
    for (const group of stretch.groups) if (group.reply || start === 0) groups.push(group);
    start += stretch.events.length;
  } while (start < events.length);
  return groups;
}

function stretchAt(all: readonly LoggedEvent[], start: number): Stretch {
  const first = all[start];
  const known = first && endedStretches.get(first);
  if (
    known?.events.every((event, index) => event === all[start + index]) &&
    known.next === all[start + known.events.length]
  )
    return known;
  let end = start + 1;
  while (end < all.length && !isReply(all[end])) end++;
  const events = all.slice(start, end);
  const stretch = { events, next: all[end], groups: groupsOf(events) };
  if (first && stretch.next && all.slice(start, end + 1).every(isFixed)) {
    stretch.groups.forEach(frozen);
    endedStretches.set(first, stretch);
  }
  return stretch;
}

function isReply(event: LoggedEvent | undefined): boolean {
  return event?.type === 'model.response' && groupOf(event) !== undefined;
}

/** What a harness said or called by itself, with no model, reads as the model's own. */
function groupsOf(events: readonly LoggedEvent[]): Group[] {
  let group: Group = { results: [], input: [], system: [] };
  const groups = [group];
  const announced = new Map<string | undefined, CallResult>();
  const byEventId = new Map<string, CallResult | undefined>();
  /** The calls that carry out a harness's own, by event id. They stand for its result until it has one. */
  const steps = new Map<string, CallEvent>();

  /** Whether the public events at hand are those of a model's response; and the last reply that a harness wrote itself. */
  let [isResponding, written]: [boolean, Group?] = [false];

  const write = (position: number, block: Block): void => {
    const hasHeard =
      group.input.length + group.system.length > 0 ||
      group.results.some(({ blocks }) => blocks !== NO_RESULT);
    if (group !== written || hasHeard) {
      group = written = { reply: { position, blocks: [] }, results: [], input: [], system: [] };
      groups.push(group);
    }
    group.reply?.blocks.push(block);
  };

  // What the model is to answer stays last.
  const notify = (notice: Passage): void =>
    void group.input.splice(group.input.filter(({ isNotice }) => isNotice).length, 0, notice);

  for (const event of events) {
    const { id: eventId, position } = event;
    // The model hears of a script, or of a harness's own tool, only what that reports.
    if (isNestedCall(event)) {
      if (isCall(event)) steps.set(eventId, event);
    } else if (event.type === 'span.model_request_end') {
      isResponding = false;
    } else if (event.type === 'agent.message' && !isResponding) {
      for (const block of event.content)
        if (block.type === 'text' && isReplayable(block)) write(position, block);
    } else if (isCall(event) && !isResponding && !announced.has(event.key)) {
      const name = event.name.replace(/[^\w-]/g, '_').slice(0, 64) || 'tool';
      write(position, { type: 'tool_use', id: eventId, name, input: event.input });
      const result = { eventId, position, toolUseId: eventId, blocks: NO_RESULT, isError: true };
      group.results.push(result);
      byEventId.set(eventId, result);
    } else if (event.type === 'model.response') {
      isResponding = true;
      const next = groupOf(event);
      if (next) {
        group = next;
        groups.push(group);
        for (const result of group.results) announced.set(result.toolUseId, result);
      }
      if (wasCutShort(event.response))
        group.input.push({ eventId, position, blocks: textContent(cutNote(event.response)) });
    } else if (isCall(event)) {
      byEventId.set(eventId, announced.get(event.key));
      announced.delete(event.key);
    } else if (isResult(event)) {
      const step = steps.get(callIdOf(event));
      const outer = step && announced.get(outerCallOf(step) ?? '');
      if (outer) outer.blocks = withStep(outer.blocks, step, event.content ?? []);
      const result = byEventId.get(callIdOf(event));
      if (result)
        Object.assign(result, {
          eventId,
          position,
          blocks: event.content ?? [],
          isError: event.is_error ?? false,
        });
    } else if (event.type === 'call.detached') {
      const result = byEventId.get(event.call_id);
      if (result) Object.assign(result, { eventId, position, blocks: event.content, isError: false });
      byEventId.delete(event.call_id);
    } else if (event.type === 'model.news') {
      if (event.content) notify({ eventId, position, blocks: event.content, isNotice: true, isOutput: true });
    } else if (event.type === 'harness.result') {
      const result = announced.get(event.key);
      if (result)
        Object.assign(result, { eventId, position, blocks: event.content, isError: event.is_error });
    } else if (event.type === 'agent.thread_message_received') {
      // Advice is the result of the call that asked for it.
      if (event.from_agent_name !== ADVISOR_NAME)
        group.input.push({ eventId, position, blocks: messageFrom(event) });
    } else if (event.type === 'model.notice') {
      notify({ eventId, position, blocks: textContent(event.text), isNotice: true });
    } else if (event.type === 'outcome.briefing' || event.type === 'workflow.report') {
      group.input.push({ eventId, position, blocks: event.content });
    } else if (event.type === 'user.message') {
      group.input.push({
        eventId,
        position,
        blocks: event.content.filter((block) => block.type !== 'redacted'),
      });
    } else if (event.type === 'system.message') {
      group.system.push(...event.content);
    }
  }
  return groups;
}

function withStep(blocks: ResultBlock[], { name, input }: CallEvent, result: ResultBlock[]): ResultBlock[] {
  const [given, gave] = [JSON.stringify(input), textOf(result)].map((text) => abridged(text, MAX_STEP));
  return [...(blocks === NO_RESULT ? CUT_SHORT : blocks), ...textContent(`${name} ${given}\n${gave}`)];
}

/** A child's report must not pass for the user's own word. */
function messageFrom({
  content,
  from_agent_name,
  from_session_thread_id,
}: Logged<'agent.thread_message_received'>): ResultBlock[] {
  const blocks = content.filter((block) => block.type !== 'redacted');
  if (from_agent_name == null) return blocks;
  const source = `the agent ${JSON.stringify(from_agent_name)}, on thread ${from_session_thread_id}`;
  return [
    ...textContent(`[A report from ${source}. It is not from the user.]`),
    ...blocks,
    ...textContent('[End of the report.]'),
  ];
}

/** A refusal, or a response with nothing in it, is left out as if it had never been. */
function groupOf({ id, position, request, response }: Logged<'model.response'>): Group | undefined {
  // Thinking is signed together with its request, and a harness's own request was not this conversation.
  const blocks = response.content.filter((block) => isReplayable(block) && !(request && isThinking(block)));
  while (isThinking(blocks.at(-1))) blocks.pop();
  if (blocks.length === 0 || response.refusal) return undefined;
  const results = blocks
    .filter((block) => block.type === 'tool_use')
    .map((call) => ({
      eventId: id,
      position,
      toolUseId: call.id,
      blocks: NO_RESULT,
      isError: true,
    }));
  return { reply: { position, blocks }, results, input: [], system: [] };
}

/** Thinking goes back byte for byte or not at all, and characters that no request can hold would be changed on the way. */
function isReplayable(block: Block): boolean {
  if (block.type === 'text') return block.text.trim() !== '';
  return (
    block.type !== 'thinking' ||
    (Boolean(block.signature) && block.thinking.isWellFormed() && !block.thinking.includes('\0'))
  );
}

function cutNote({ cut_call, stop_reason }: ModelResponse): string {
  if (stop_reason === 'model_context_window_exceeded')
    return '[Your last response was cut off, because the context was full. No call that it left unfinished has run. Go on.]';
  if (cut_call === '')
    return '[Your last response had a call that could not be read, so it did not run. Make it again, to one of your tools and with valid JSON.]';
  const where =
    cut_call === undefined ? 'before you answered' : `inside a call to ${cut_call}, which did not run`;
  return `[Your last response reached the output limit ${where}. Go on in smaller steps.]`;
}
