import type * as Messages from '@anthropic-ai/sdk/resources/messages/messages';
import type { Block, ModelResponse, ModelUsage, ResponseListener } from '../model.js';
import { streamRefusal } from './refusals.js';
import { endedEarly, finished, inputFrom, Meter, malformed } from './response.js';

export type StreamEvent = Messages.RawMessageStreamEvent | { type: 'ping' } | { type: 'error' };

/** Puts a response together from the events of a Messages API stream. */
export class ResponseBuilder {
  private readonly blocks = new Map<number, Block>();
  private readonly inputs = new Map<Block, string>();
  private readonly meter: Meter;
  private stop: Messages.RawMessageDeltaEvent.Delta | undefined;
  private complete = false;

  /** With `notes`, the request asked for the model's notes between calls in place of its thinking. */
  constructor(
    private readonly model: string,
    private readonly listener: ResponseListener,
    private readonly notes = false,
  ) {
    this.meter = new Meter(listener);
  }

  push(event: StreamEvent): void {
    switch (event.type) {
      case 'message_start':
        // A gateway that tries again may join a second response to the part of one that it has sent.
        if (this.blocks.size > 0) throw endedEarly();
        this.count(event.message.usage);
        break;
      case 'content_block_start':
        this.start(event.index, event.content_block);
        this.listener.onBlock?.(event);
        break;
      case 'content_block_delta':
        this.extend(event.index, event.delta);
        this.listener.onBlock?.(event);
        break;
      case 'content_block_stop':
        this.listener.onBlock?.(event);
        break;
      case 'message_delta':
        this.stop = event.delta;
        this.count(event.usage);
        break;
      case 'message_stop':
        this.complete = true;
        break;
      case 'error':
        throw streamRefusal(JSON.stringify(event));
    }
  }

  finish(): ModelResponse {
    const stop_reason = this.stop?.stop_reason;
    if (!this.complete || !stop_reason) throw endedEarly();
    const details = this.stop?.stop_details;
    return finished({
      model: this.model,
      content: [...this.blocks.values()].map((block) => this.withInput(block)),
      stop_reason,
      ...(this.stop?.stop_sequence && { stop_sequence: this.stop.stop_sequence }),
      usage: this.meter.usage,
      ...(this.notes && { notes: true }),
      ...(stop_reason === 'refusal' && {
        refusal: {
          type: 'refusal',
          category: details?.category ?? null,
          explanation: details?.explanation ?? null,
        },
      }),
    });
  }

  private start(index: number, start: Messages.ContentBlock): void {
    const block: Block = { ...start };
    this.blocks.set(index, block);
    this.meter.begin(block);
    if (block.type === 'text') this.write(block, block.text);
    else if (block.type === 'thinking') this.write(block, block.thinking);
    else this.meter.keep(block);
  }

  private extend(index: number, delta: Messages.RawContentBlockDelta): void {
    const block = this.blocks.get(index);
    if (!block) throw malformed('continued a block that it never started.');
    if (delta.type === 'input_json_delta') {
      this.inputs.set(block, (this.inputs.get(block) ?? '') + delta.partial_json);
      this.meter.count(delta.partial_json);
    } else if (block.type === 'thinking' && delta.type === 'thinking_delta') {
      block.thinking += delta.thinking;
      this.write(block, delta.thinking);
    } else if (block.type === 'thinking' && delta.type === 'signature_delta') {
      block.signature = delta.signature;
      this.meter.keep(delta);
    } else if (block.type === 'text' && delta.type === 'citations_delta') {
      block.citations ??= [];
      block.citations.push(delta.citation);
      this.meter.keep(delta);
    } else if (block.type === 'text' && delta.type === 'text_delta') {
      block.text += delta.text;
      this.write(block, delta.text);
    }
  }

  private write(block: Block, text: string): void {
    if (typeof text !== 'string') throw malformed(`has a ${block.type} block with no text.`);
    this.meter.count(text);
    if (block.type === 'text') this.meter.show(block, text);
  }

  private count(usage: Partial<Messages.Usage> | Messages.MessageDeltaUsage | undefined): void {
    const before = this.meter.usage;
    const after: ModelUsage = {
      ...before,
      input_tokens: usage?.input_tokens ?? before.input_tokens,
      output_tokens: usage?.output_tokens ?? before.output_tokens,
      cache_creation_input_tokens: usage?.cache_creation_input_tokens ?? before.cache_creation_input_tokens,
      cache_read_input_tokens: usage?.cache_read_input_tokens ?? before.cache_read_input_tokens,
    };
    if (usage && 'cache_creation' in usage && usage.cache_creation)
      after.cache_creation = usage.cache_creation;
    if (usage && 'speed' in usage && usage.speed) after.speed = usage.speed;
    this.meter.report(after);
  }

  private withInput(block: Block): Block {
    const json = this.inputs.get(block);
    // llama.cpp starts a call with no `input` at all.
    const takesInput = block.type === 'tool_use' || 'input' in block;
    return json && takesInput ? { ...block, input: inputFrom(json) } : block;
  }
}
