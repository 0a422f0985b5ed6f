// From a response of ours to what a client of the Messages API is given: a message, or the events of its stream.

import type * as Messages from '@anthropic-ai/sdk/resources/messages/messages';
import {
  type Block,
  type BlockEvent,
  type ModelResponse,
  type ModelUsage,
  NO_USAGE,
  type SpentSoFar,
} from '../model.js';

interface Stop extends Pick<Messages.Message, 'stop_reason' | 'stop_sequence'> {
  stop_details: ModelResponse['refusal'] | null;
}

export interface WireMessage extends Stop, Pick<Messages.Message, 'type' | 'id' | 'role' | 'model'> {
  content: Block[];
  usage: ModelUsage;
}

export type MessageEvent =
  | { type: 'message_start'; message: WireMessage }
  | BlockEvent
  | { type: 'message_delta'; delta: Stop; usage: ModelUsage }
  | { type: 'message_stop' };

type SoFar = Pick<ModelResponse, 'model' | 'content' | 'usage'> & Partial<ModelResponse>;

export function toMessage(id: string, response: SoFar): WireMessage {
  const { model, content, usage } = response;
  return { type: 'message', id, role: 'assistant', model, content, ...stopOf(response), usage };
}

function stopOf({ stop_reason, stop_sequence, refusal }: SoFar): Stop {
  return {
    stop_reason: stop_reason ?? null,
    stop_sequence: stop_sequence ?? null,
    stop_details: refusal ?? null,
  };
}

/** Gives the events that each step of one response calls for. With no step but `finish`, they are the whole stream. */
export class MessageEvents {
  private hasStarted = false;
  private hasBlocks = false;

  constructor(
    private readonly id: string,
    private readonly model: string,
  ) {}

  spent({ usage }: SpentSoFar): MessageEvent[] {
    return usage ? this.start(usage) : [];
  }

  block(event: BlockEvent): MessageEvent[] {
    this.hasBlocks = true;
    return [...this.start(NO_USAGE), event];
  }

  finish(response: ModelResponse): MessageEvent[] {
    const { content, usage } = response;
    return [
      ...this.start(usage),
      ...(this.hasBlocks ? [] : content.flatMap(blockEvents)),
      { type: 'message_delta', delta: stopOf(response), usage },
      { type: 'message_stop' },
    ];
  }

  private start(usage: ModelUsage): MessageEvent[] {
    if (this.hasStarted) return [];
    this.hasStarted = true;
    return [
      { type: 'message_start', message: toMessage(this.id, { model: this.model, content: [], usage }) },
    ];
  }
}

/** A whole block, as it would have been streamed. */
export function blockEvents(block: Block, index: number): BlockEvent[] {
  const [content_block, ...deltas] = piecesOf(block);
  return [
    { type: 'content_block_start', index, content_block },
    ...deltas.map((delta): BlockEvent => ({ type: 'content_block_delta', index, delta })),
    { type: 'content_block_stop', index },
  ];
}

function piecesOf(block: Block): [Block, ...Messages.RawContentBlockDelta[]] {
  switch (block.type) {
    case 'text':
      return [
        { ...block, text: '' },
        { type: 'text_delta', text: block.text },
      ];
    case 'thinking':
      return [
        { ...block, thinking: '', signature: '' },
        { type: 'thinking_delta', thinking: block.thinking },
        { type: 'signature_delta', signature: block.signature },
      ];
    case 'tool_use':
      return [
        { ...block, input: {} },
        { type: 'input_json_delta', partial_json: JSON.stringify(block.input) },
      ];
    default:
      return [block];
  }
}

/** As server-sent events. */
export function framesOf(events: { type: string }[]): string {
  return events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join('');
}
