import type { BuiltRequest } from '../../harness/harness.js';
import {
  isThinking,
  type ModelResponse,
  type ResponseProgress,
  type ToolUse,
  toolUses,
  unreadableIn,
} from '../../model/model.js';
import type { NewEvent } from '../../session/events.js';
import type { Preview } from '../../wire/events.js';
import { newId } from '../../wire/ids.js';
import { toolInput } from '../agent-tools.js';
import { asLogged, type Run } from '../run.js';
import type { Toolbox } from '../toolbox.js';

/** What clients see of one response: its previews, and then its events under the same ids. */
export class ModelOutput {
  private readonly ids = { 'agent.thinking': newId('sevt'), 'agent.message': newId('sevt') };
  private readonly started = new Set<string>();

  constructor(
    private readonly run: Run,
    private readonly toolbox: Toolbox,
    private readonly request: Pick<BuiltRequest, 'tools' | 'ownTools'>,
  ) {}

  previews(progress: ResponseProgress): Preview[] {
    if (progress.type === 'call') return [];
    const type = progress.type === 'text' ? 'agent.message' : 'agent.thinking';
    const id = this.ids[type];
    const previews: Preview[] = this.started.has(id) ? [] : [{ type: 'event_start', event: { type, id } }];
    this.started.add(id);
    if (progress.type === 'text') {
      const { index, text } = progress;
      previews.push({
        type: 'event_delta',
        event_id: id,
        delta: { type: 'content_delta', index, content: { type: 'text', text } },
      });
    }
    return previews;
  }

  /** A call's id becomes its key, so it must be new. Some gateways number the calls of each response from 0. */
  withUsableCalls(response: ModelResponse): ModelResponse {
    const taken = new Set<string>();
    const content = response.content.map((block) => {
      if (block.type !== 'tool_use') return block;
      const usable =
        /^[\w-]{1,128}$/.test(block.id ?? '') && !taken.has(block.id) && !this.run.everLogged(block.id);
      taken.add(block.id);
      return { ...block, id: usable ? block.id : newId('toolu'), input: asLogged(toolInput(block.input)) };
    });
    return { ...response, content };
  }

  async events(response: ModelResponse): Promise<NewEvent[]> {
    const { content } = response;
    const events: NewEvent[] = [];
    if (content.some(isThinking)) {
      const note = notesIn(response).join('\n\n');
      events.push({ type: 'agent.thinking', id: this.ids['agent.thinking'], ...(note && { note }) });
    }
    const text = content.flatMap((block) =>
      block.type === 'text' && block.text !== '' ? { type: block.type, text: block.text } : [],
    );
    if (text.length > 0) events.push({ type: 'agent.message', id: this.ids['agent.message'], content: text });
    const calls = toolUses(response).filter((call) => !this.isHarnessOwn(call));
    const announced = await Promise.all(
      calls.map(({ id, name, input }, index) =>
        this.toolbox.announce(name, toolInput(input), id, calls.slice(0, index)),
      ),
    );
    return [...events, ...announced.flat()];
  }

  /** A tool that the harness offered beside the agent's is the harness's to answer. */
  private isHarnessOwn({ name, input }: ToolUse): boolean {
    const { toolbox } = this;
    if (toolbox.team.has(name)) return unreadableIn(input) === undefined;
    const offered = this.request.tools?.some((tool) => tool.name === name) ?? false;
    return offered && (this.request.ownTools?.includes(name) || !toolbox.find(name));
  }
}

/** A note comes right before the call that it introduces. */
function notesIn({ content, notes }: ModelResponse): string[] {
  return content.flatMap((block, index) =>
    notes && block.type === 'thinking' && content[index + 1]?.type === 'tool_use'
      ? block.thinking.trim() || []
      : [],
  );
}
