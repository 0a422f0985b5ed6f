import { isDeepStrictEqual } from 'node:util';
import { problemWith, type ToolDefinition } from '../../model/model.js';
import { type LoggedEvent, latestCompaction } from '../../session/events.js';
import { sessionWarning } from '../../wire/events.js';
import type { ContextStep } from './context.js';
import { recallTool } from './recall.js';

export const offerRecall: ContextStep = (context) =>
  context.partial ? { tools: [...context.tools, recallTool(context)] } : undefined;

/** One tool that the provider refuses would fail the whole request, so only that one goes. Model and client are both told. */
export const checkTools: ContextStep = (context, { events }) => {
  const refused = refusedTools(events);
  const notes: string[] = [];
  const tools = context.tools.filter((tool) => {
    const problem = refused.some((other) => isDeepStrictEqual(other, tool))
      ? "the model's provider refused a request that held it"
      : problemWith(tool);
    if (problem) notes.push(`The tool ${tool.name} is not available, because ${problem}.`);
    return !problem;
  });
  const errors = notes.map(sessionWarning);
  return {
    tools,
    system: [context.system, ...notes].filter(Boolean).join('\n\n'),
    omitted: [...context.omitted, ...errors],
  };
};

export function refusedTools(events: readonly LoggedEvent[]): ToolDefinition[] {
  const { position = -1, refused_tools = [] } = latestCompaction(events) ?? {};
  const since = events
    .filter((event) => event.type === 'context.trimmed')
    .flatMap((trim) => (trim.drop === 'tool' && trim.position > position ? trim.tool : []));
  return [...refused_tools, ...since];
}
