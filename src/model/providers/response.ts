// What is the same in every protocol about putting a response together.

import { nestsDeeperThan } from '../../wire/json-limits.js';
import { describeIssues } from '../../wire/parse.js';
import {
  type Block,
  ModelError,
  type ModelResponse,
  type ModelUsage,
  NO_USAGE,
  type ResponseListener,
  UnusableOutput,
  unreadableInput,
} from '../model.js';
import { BLOCK_TYPES, freshResponse, usage as usageShape } from '../response-shape.js';

/** About a million tokens, which is more than any model may write at once. */
const MAX_CHARACTERS = 4_000_000;
const MAX_BLOCKS = 2000;
/** Of signatures, citations and the like, which go into the log too. */
const MAX_KEPT = 16_000_000;
const MAX_INPUT_DEPTH = 100;

/** Reasons to stop that can leave the last block unfinished. */
const CUT_SHORT: ModelResponse['stop_reason'][] = ['max_tokens', 'model_context_window_exceeded'];
/** Reasons to stop after which no call may run. */
const VOID: ModelResponse['stop_reason'][] = ['refusal', 'schema_enforcement_failed'];

export function malformed(problem: string, said?: string): ModelError {
  return new ModelError('malformed', `The model's response ${problem}`, { said });
}

export function endedEarly(): ModelError {
  return new ModelError('unavailable', "The model's stream ended early.");
}

/** Counts a response as it streams, tells the listener of it, and stops one that has no end. */
export class Meter {
  private reported: ModelUsage | undefined;
  private characters = 0;
  private blocks = 0;
  private kept = 0;
  private readonly shown = new Map<object, number>();

  constructor(private readonly listener: ResponseListener) {}

  get usage(): ModelUsage {
    return this.reported ?? { ...NO_USAGE };
  }

  report(usage: ModelUsage): void {
    const { error } = usageShape.safeParse(usage);
    if (error) throw malformed('has a count of tokens that is not valid', describeIssues(error));
    this.reported = usage;
    this.count('');
  }

  count(written: string): void {
    this.characters += written.length;
    this.listener.onSpent?.({ usage: this.reported, characters: this.characters });
    if (this.characters > MAX_CHARACTERS)
      throw new UnusableOutput(`was stopped at ${MAX_CHARACTERS.toLocaleString('en')} characters.`);
  }

  /** For what the model did not write, and so is no measure of its tokens. */
  keep(value: object | undefined): void {
    this.kept += value ? JSON.stringify(value).length : 0;
    if (this.kept > MAX_KEPT)
      throw malformed(`was stopped at ${MAX_KEPT / 1e6} MB of signatures and sources.`);
  }

  begin(block: { type: string; name?: string }): void {
    if (++this.blocks > MAX_BLOCKS) throw new UnusableOutput(`was stopped at ${MAX_BLOCKS} parts.`);
    if (block.type === 'tool_use') this.listener.onProgress({ type: 'call', name: block.name ?? '' });
    else if (block.type === 'thinking' || block.type === 'redacted_thinking')
      this.listener.onProgress({ type: 'thinking' });
  }

  /** A piece of the text that `block` has for the user. */
  show(block: object, text: string): void {
    if (text === '') return;
    const index = this.shown.get(block) ?? this.shown.size;
    this.shown.set(block, index);
    this.listener.onProgress({ type: 'text', index, text });
  }
}

/** A call's input, from the JSON that the model wrote. */
export function inputFrom(json: string): unknown {
  if (nestsDeeperThan(Buffer.from(json), MAX_INPUT_DEPTH)) return unreadableInput(json);
  try {
    const input: unknown = JSON.parse(json.trim() || '{}') ?? {};
    return typeof input === 'object' && !Array.isArray(input) ? input : unreadableInput(json);
  } catch {
    return unreadableInput(json);
  }
}

/** Takes out the calls that must not run and the blocks that the log has no place for, and checks the rest. */
export function finished(whole: ModelResponse): ModelResponse {
  const { content, stop_reason } = whole;
  const last = content.at(-1);
  const cut = CUT_SHORT.includes(stop_reason) && last?.type === 'tool_use' ? last : undefined;
  const isKept = (block: Block): boolean =>
    block.type === 'tool_use'
      ? block !== cut && !VOID.includes(stop_reason)
      : BLOCK_TYPES.some((type) => type === block.type);
  const response = { ...whole, content: content.filter(isKept), ...(cut && { cut_call: cut.name }) };
  const { error } = freshResponse.safeParse(response);
  if (error) throw malformed('is malformed', describeIssues(error));
  return response;
}
