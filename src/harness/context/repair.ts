// The context is checked against all that is known of the provider's rules. This is for the rest: a PDF that
// it cannot open, a URL that it cannot fetch, a schema that it dislikes. Without it, each would fail every later request.

import type { ModelError, ToolDefinition } from '../../model/model.js';
import type { Logged, LoggedEvent, Trim } from '../../session/events.js';
import type { ResultBlock } from '../../wire/content.js';
import { toGroups } from './groups.js';
import { isMedia } from './media.js';
import { isRecallTool } from './recall.js';

/** The trims that may get a refused request accepted, unless they have been tried. */
export function repairsFor(error: ModelError, events: readonly LoggedEvent[]): Trim[] {
  // A request that has too many bytes may owe them to its media.
  if (error.failure !== 'invalid_request' && !/\b413\b/.test(error.summary)) return [];
  const { message } = error;
  const accepted = lastAccepted(events);
  const tried = trimsIn(events).filter(({ position }) => position > accepted);

  const tools = toolsBlamed(message, events.findLast((event) => event.type === 'model.inputs')?.tools ?? []);
  if (tools.length > 0) {
    return tools
      .filter(({ name }) => !tried.some((trim) => trim.drop === 'tool' && trim.tool.name === name))
      .map((tool) => ({ type: 'context.trimmed', drop: 'tool', tool }));
  }

  if (/thinking|reasoning_(content|details)/.test(message))
    return tried.some(({ drop }) => drop === 'thinking')
      ? []
      : [{ type: 'context.trimmed', drop: 'thinking' }];

  if (
    !/\b(images?|image_url|multimodal|documents?|pdfs?|media(_type)?|download|urls?|\w+_(urls|url_fetch)_disabled|413)\b/i.test(
      message,
    )
  )
    return [];
  const shown = positionsShowing(events, isMedia);
  if (shown.length === 0) return [];
  // What the provider has not seen before is the likely cause. Failing that, any of it may be.
  return [{ type: 'context.trimmed', drop: 'media', from: shown.some((at) => at > accepted) ? accepted : 0 }];
}

/** A PDF's tokens cannot be guessed, so one that is new may be all of an overflow. */
export function withoutNewPdfs(events: readonly LoggedEvent[]): Trim | undefined {
  const from = lastAccepted(events);
  const shown = positionsShowing(events, (block) => isMedia(block) && block.type === 'document');
  return shown.some((at) => at > from) ? { type: 'context.trimmed', drop: 'media', from } : undefined;
}

/** The one that the message points at, or those beyond a limit on their number. */
function toolsBlamed(message: string, tools: ToolDefinition[]): ToolDefinition[] {
  const limit = Number(/'tools': array too long.*?maximum length (\d+)/.exec(message)?.[1]);
  // With recall gone, what has left the context would be lost, so it counts first.
  if (limit > 0)
    return tools.filter((tool) => !isRecallTool(tool)).slice(limit - tools.filter(isRecallTool).length);
  const index = Number(/\btools[.[](\d+)\b/.exec(message)?.[1]);
  return tools.filter((_, at) => at === index);
}

function positionsShowing(
  events: readonly LoggedEvent[],
  isWanted: (block: ResultBlock) => boolean,
): number[] {
  const trims = trimsIn(events);
  return toGroups(events)
    .flatMap(({ results, input }) => [...results, ...input])
    .filter(({ blocks }) => blocks.some(isWanted))
    .map(({ position }) => position)
    .filter((at) => !trims.some((trim) => trim.drop === 'media' && trim.from <= at && at < trim.position));
}

function lastAccepted(events: readonly LoggedEvent[]): number {
  return events.findLast(({ type }) => type === 'model.response')?.position ?? 0;
}

function trimsIn(events: readonly LoggedEvent[]): Logged<'context.trimmed'>[] {
  return events.filter((event) => event.type === 'context.trimmed');
}
