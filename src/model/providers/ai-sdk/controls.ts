// A caller's own settings, as the AI SDK takes them. What a vendor cannot honour is refused before anything is sent.

import type { LanguageModelV3CallOptions, SharedV3Warning } from '@ai-sdk/provider';
import type { Effort } from '../../../wire/agents.js';
import { blocksIn } from '../../cross-provider.js';
import { type Controls, type ModelRequest, unhonoured } from '../../model.js';
import type { Target } from '../upstream.js';
import type { Content } from './prompt.js';
import type { Protocol } from './protocols.js';
import { functionName } from './tools.js';

/** What the Messages API calls the settings that the packages warn of. */
const FIELDS = new Map(
  Object.entries({
    topK: 'top_k',
    topP: 'top_p',
    stopSequences: 'stop_sequences',
    toolChoice: 'tool_choice',
    reasoningEffort: 'thinking or effort',
    responseFormat: 'output_config.format',
    'responseFormat JSON schema': 'output_config.format',
  }),
);

/** These vendors are asked to think by an effort, and not by a number of tokens. */
export function withThinkingAsEffort(target: Target): Target {
  const thinking = target.controls?.thinking;
  if (target.effort || (thinking?.type !== 'enabled' && thinking?.type !== 'adaptive')) return target;
  return {
    ...target,
    effort: { type: thinking.type === 'enabled' ? effortFor(thinking.budget_tokens) : 'medium' },
  };
}

function effortFor(budget: number): Effort {
  if (budget < 4096) return 'low';
  return budget < 16_384 ? 'medium' : 'high';
}

export function withControls(
  call: LanguageModelV3CallOptions,
  { id }: Target,
  controls: Controls,
  { unthinking, oneCall }: Protocol,
): LanguageModelV3CallOptions {
  const { thinking, tool_choice: choice, stop_sequences, format } = controls;
  const switches = {};
  if (thinking?.type === 'disabled') {
    if (!unthinking) throw unhonoured(id, 'thinking of the type "disabled"');
    Object.assign(switches, unthinking);
  }
  if (choice?.type !== 'none' && choice?.disable_parallel_tool_use) {
    if (!oneCall) throw unhonoured(id, 'disable_parallel_tool_use');
    Object.assign(switches, oneCall);
  }
  return {
    ...call,
    temperature: controls.temperature,
    topP: controls.top_p,
    topK: controls.top_k,
    stopSequences: stop_sequences?.length ? stop_sequences : undefined,
    responseFormat: format && { type: 'json', schema: format.schema },
    toolChoice:
      choice?.type === 'tool'
        ? { type: 'tool', toolName: functionName(choice.name) }
        : choice && { type: choice.type === 'any' ? 'required' : choice.type },
    providerOptions: Object.fromEntries(
      Object.entries(call.providerOptions ?? {}).map(([name, options]) => [
        name,
        { ...options, ...switches },
      ]),
    ),
  };
}

/** Throws for the first thing in a request that would be lost on the way. `warnings` are the package's. */
export function refuseLosses(
  modelId: string,
  request: ModelRequest,
  protocol: Protocol,
  warnings: SharedV3Warning[],
): void {
  const [loss] = [...lossesIn(request, protocol), ...warnings.flatMap(lossWarnedOf)];
  if (loss) throw unhonoured(modelId, loss);
}

function lossWarnedOf(warning: SharedV3Warning): string[] {
  if (warning.type === 'other') return [];
  // A schema that is only quoted in the prompt binds nothing.
  const isLost = warning.type === 'unsupported' || warning.feature.startsWith('responseFormat');
  return isLost ? [FIELDS.get(warning.feature) ?? warning.feature] : [];
}

function* lossesIn({ controls, tools = [], messages }: ModelRequest, { takes }: Protocol): Generator<string> {
  const choice = controls?.tool_choice;
  for (const beta of controls?.betas ?? []) yield `the beta ${beta}`;
  if (controls?.thinking?.type === 'between_tools') yield 'thinking of the type "between_tools"';
  if (tools.length === 0 && (choice?.type === 'any' || choice?.type === 'tool'))
    yield 'tool_choice without tools';
  if (tools.some(({ input_examples }) => input_examples?.length)) yield 'input_examples';
  if (messages.at(-1)?.role === 'assistant') yield 'a last message that is the start of its answer';
  for (const block of messages.flatMap(blocksIn).flatMap(withInner)) {
    if (block.type !== 'document' && block.type !== 'search_result') continue;
    if (block.citations?.enabled) yield 'citations';
    if (block.type === 'document' && block.source.type === 'url') yield 'a PDF by its URL';
    if (block.type === 'document' && block.source.type === 'base64' && !takes.pdfs) yield 'PDFs';
  }
}

function withInner(block: Content): Content[] {
  return block.type === 'tool_result' && Array.isArray(block.content) ? block.content : [block];
}
