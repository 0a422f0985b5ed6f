// The tool with which the model reads what is in the log and not in its context.

import * as z from 'zod';
import { type ToolDefinition, type ToolUse, unreadableIn } from '../../model/model.js';
import { firstCharacters, lastCharacters } from '../../runner/shorten.js';
import { blocksOfEvent, firstMatch, READABLE_TYPES, textOfEvent } from '../../session/event-text.js';
import type { LoggedEvent } from '../../session/events.js';
import { type ResultBlock, textContent } from '../../wire/content.js';
import { searchQuery } from '../../wire/events.js';
import { describeIssues } from '../../wire/parse.js';
import type { Hands, HarnessContext } from '../harness.js';
import { isMedia } from './media.js';
import { contextSettingsOf } from './settings.js';

/** In characters: a page, though a small window allows only one for every so many of its tokens; and a search's excerpt. */
const [PAGE, TOKENS_PER_CHARACTER, EXCERPT] = [40_000, 5, 400];
const [MAX_EVENTS, MAX_MATCHES] = [200, 20];

const parameters = z.strictObject({
  from: z.int32().optional().describe('The first position. Negative positions count from the end'),
  to: z.int32().optional().describe('The position to stop before. With no `from`, you get what led up to it'),
  query: searchQuery
    .optional()
    .describe('Words that must all appear, in any case. You get an excerpt of each event that has them'),
  types: z.array(z.enum(READABLE_TYPES)).optional().describe('Only events of these types'),
  offset: z.int().min(0).optional().describe('How many characters of the first event to skip'),
});
type Input = z.output<typeof parameters>;

const DESCRIPTION =
  "Reads or searches this session's log, which keeps all that was cut, trimmed or summarised out of your context. " +
  'Every event has a position. Ask for one event alone to see its images and documents.';
const { properties } = z.toJSONSchema(parameters, { io: 'input' });

/** An agent's own tool keeps its name, and ours gives way. */
function nameBeside({ tools }: Pick<Hands, 'tools'>): string {
  return tools.some(({ name }) => name === 'get_events') ? 'cuttle_get_events' : 'get_events';
}

export function recallTool(hands: Pick<Hands, 'tools'>): ToolDefinition {
  return {
    name: nameBeside(hands),
    description: DESCRIPTION,
    input_schema: { type: 'object', properties },
  };
}

export function isRecallTool({ description }: ToolDefinition): boolean {
  return description === DESCRIPTION;
}

export function isRecall(call: ToolUse, hands: Pick<Hands, 'tools'>): boolean {
  return call.name === nameBeside(hands);
}

export async function recall(context: HarnessContext, call: ToolUse): Promise<void> {
  const { session } = context;
  if (session.recentEvents().some(({ key }) => key === call.id)) return;
  // Models write null, or nothing, for a field that they mean to leave out.
  const given = Object.entries(call.input ?? {}).filter(([, value]) => !isEmpty(value));
  const { data, error } = parameters.safeParse(Object.fromEntries(given));
  const problem = unreadableIn(call.input) ?? (error && describeIssues(error));
  const content = data && !problem ? await read(context, data) : textContent(problem ?? '');
  await session.emitEvent(
    { type: 'harness.result', content, is_error: problem !== undefined },
    { key: call.id },
  );
}

function isEmpty(value: unknown): boolean {
  return value === null || value === '' || (Array.isArray(value) && value.length === 0);
}

async function read({ session, model }: HarnessContext, input: Input): Promise<ResultBlock[]> {
  const { from, to, query } = input;
  const alone = from !== undefined && to === from + 1;
  // Each page becomes an event. If slices held those, reading to the end of the log would never get there.
  const { types = READABLE_TYPES.filter((type) => alone || type !== 'harness.result') } = input;
  const backward = from === undefined && to !== undefined;
  const { events, more } = await session.findEvents({
    from,
    to,
    query,
    types,
    order: backward ? 'desc' : 'asc',
    limit: query ? MAX_MATCHES : MAX_EVENTS,
  });
  const window = Math.min(model.window, contextSettingsOf(session.agent.metadata).window);
  const size = Math.min(PAGE, Math.floor(window / TOKENS_PER_CHARACTER));
  const { entries, next } =
    query || backward ? wholeEntries(events, more, size, input) : pageFrom(events, more, size, input);

  const lines = backward ? [next, ...entries.reverse()] : [...entries, next];
  const [only] = events;
  const media = only && alone && !query ? blocksOfEvent(only).filter(isMedia) : [];
  return [...textContent(lines.filter(Boolean).join('\n') || 'There is nothing there.'), ...media];
}

interface Page {
  entries: string[];
  /** Says how to go on, if there is more. */
  next?: string;
}

/** Reads on from a character, and stops at any. */
function pageFrom(events: LoggedEvent[], more: boolean, size: number, { offset = 0 }: Input): Page {
  const entries: string[] = [];
  let left = size;
  for (const [index, event] of events.entries()) {
    const skipped = index === 0 ? offset : 0;
    const whole = textOfEvent(event).slice(skipped);
    const part = firstCharacters(whole, Math.max(left, 0));
    const entry = entryOf(event, part);
    entries.push(entry);
    left -= entry.length;
    if (part !== whole)
      return {
        entries,
        next: `[For more, ask again with from: ${event.position}, offset: ${skipped + part.length}]`,
      };
  }
  return {
    entries,
    next: more ? `[For more, ask again with from: ${(events.at(-1)?.position ?? 0) + 1}]` : undefined,
  };
}

/** Stops between events, and shortens each that is long. */
function wholeEntries(events: LoggedEvent[], more: boolean, size: number, { from, to, query }: Input): Page {
  const entries: string[] = [];
  let left = size;
  for (const event of events) {
    const text = textOfEvent(event);
    const entry = entryOf(
      event,
      query ? excerpt(text, firstMatch(text, query), EXCERPT) : excerpt(text, 0, size / 4),
    );
    left -= entry.length;
    if (left < 0 && entries.length > 0) break;
    entries.push(entry);
  }
  const last = events[entries.length - 1]?.position;
  if (last === undefined || (!more && entries.length === events.length)) return { entries };
  const onward = from === undefined && to !== undefined ? `to: ${last}` : `from: ${last + 1}`;
  return { entries, next: `[For more, ask again with ${onward}]` };
}

function excerpt(text: string, around: number, size: number): string {
  const rest = lastCharacters(
    text,
    text.length - Math.max(Math.min(around - size / 4, text.length - size), 0),
  );
  const part = firstCharacters(rest, Math.floor(size));
  return part === text ? text : `(from offset ${text.length - rest.length} of ${text.length}) ${part}`;
}

function entryOf(event: LoggedEvent, text: string): string {
  const media = blocksOfEvent(event)
    .filter(isMedia)
    .map(({ type }) => type);
  return `[${event.position}] ${event.type}${media.length > 0 ? `, with ${[...new Set(media)].join(' and ')}` : ''}\n${text}`;
}
