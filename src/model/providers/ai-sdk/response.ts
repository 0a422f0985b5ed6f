// From the AI SDK's stream to a response in the shape of the Messages API.

import type {
  LanguageModelV3FinishReason,
  LanguageModelV3StreamPart,
  LanguageModelV3Usage,
} from '@ai-sdk/provider';
import {
  ModelError,
  type ModelResponse,
  type ModelUsage,
  type ResponseListener,
  type ToolDefinition,
  UnusableOutput,
} from '../../model.js';
import { modelErrorIn } from '../exchange.js';
import { streamRefusal } from '../refusals.js';
import { endedEarly, finished, Meter } from '../response.js';
import { droppedFrom } from './dropped.js';
import { LiveBlocks } from './live-blocks.js';
import { hasReasoning, type Piece, toBlocks } from './pieces.js';
import type { Protocol } from './protocols.js';
import { addMetadata, type VendorMetadata } from './signatures.js';
import { functionName } from './tools.js';

/** Gemini's reasons for withholding a call. */
const GARBLED = ['MALFORMED_FUNCTION_CALL', 'UNEXPECTED_TOOL_CALL'];

/** Puts a response together from the parts of a stream. */
export class SdkResponse {
  private readonly pieces: Piece[] = [];
  /** By type and id. A package may use an id again once its piece has ended. */
  private readonly open = new Map<string, Piece>();
  private readonly meter: Meter;
  private readonly live: LiveBlocks | undefined;
  private finishReason: LanguageModelV3FinishReason | undefined;
  private error: unknown;
  private endedInCall = false;
  private isGarbled = false;

  constructor(
    private readonly model: string,
    private readonly tools: ToolDefinition[],
    listener: ResponseListener,
    private readonly reasoningSoFar?: Protocol['reasoningSoFar'],
  ) {
    this.meter = new Meter(listener);
    this.live = listener.onBlock && new LiveBlocks(this.pieces, listener.onBlock);
  }

  push(part: LanguageModelV3StreamPart): void {
    switch (part.type) {
      case 'raw':
        this.keepDropped(part.rawValue);
        break;
      case 'text-start':
      case 'text-delta':
      case 'text-end':
        this.extend(this.piece('text', part.id), part);
        break;
      case 'reasoning-start':
      case 'reasoning-delta':
      case 'reasoning-end':
        this.extend(this.piece('thinking', part.id), part);
        break;
      case 'tool-input-start':
        if (!part.providerExecuted) this.piece('tool_use', part.id, part.toolName);
        break;
      case 'tool-input-delta': {
        const call = this.open.get(`tool_use ${part.id}`);
        if (call) this.extend(call, part);
        break;
      }
      case 'tool-call': {
        const call = this.piece('tool_use', part.toolCallId, part.toolName);
        // A package may say so only now.
        if (part.providerExecuted) this.pieces.splice(this.pieces.indexOf(call), 1);
        this.meter.count(part.input.slice(call.written.length));
        call.written = part.input;
        addMetadata(call.metadata, part.providerMetadata);
        this.open.delete(`tool_use ${part.toolCallId}`);
        break;
      }
      case 'error':
        // The stream may yet say what it used.
        this.error ??= part.error;
        break;
      case 'finish':
        this.finishReason = part.finishReason;
        this.isGarbled ||= GARBLED.includes(part.finishReason.raw ?? '');
        if (part.usage.inputTokens.total !== undefined) this.meter.report(toUsage(part.usage));
        this.keepReasoning(part.providerMetadata?.reasoning);
    }
  }

  /** `isSealed` says that the stream had its last line. Some servers send that, and no reason for stopping. */
  finish(isSealed: boolean): ModelResponse {
    const stop_reason = this.stopReason(isSealed);
    const hasReasoned = hasReasoning(this.pieces);
    const blocks = new Map(this.pieces.map((piece) => [piece, toBlocks(piece, hasReasoned)]));
    const response = finished({
      model: this.model,
      content: [...blocks.values()].flat(),
      stop_reason,
      usage: this.meter.usage,
      ...(this.isGarbled && { cut_call: '' }),
      ...(stop_reason === 'refusal' && { refusal: { type: 'refusal', category: null, explanation: null } }),
    });
    this.live?.finish(blocks, response.content);
    return response;
  }

  private stopReason(isSealed: boolean): ModelResponse['stop_reason'] {
    if (this.endedInCall || this.isGarbled) return 'tool_use';
    const { unified = 'other', raw } = this.finishReason ?? {};
    const lacksReason = this.error instanceof Error && /without a finish reason/.test(this.error.message);
    if (this.error !== undefined && !lacksReason) throw failureFrom(this.error);
    if (lacksReason || (unified === 'other' && !raw)) {
      if (!isSealed || this.pieces.length === 0) throw endedEarly();
    } else if (unified === 'error' || raw === 'error' || raw === 'abort')
      throw new ModelError('unavailable', 'The model stopped for a failure of its own', { said: raw });
    if (unified === 'content-filter' || raw === 'content_filter') return 'refusal';
    if (unified === 'length') return 'max_tokens';
    // Several servers say `stop` after calls too.
    if (this.pieces.some(({ type }) => type === 'tool_use')) return 'tool_use';
    if (raw === 'tool_calls' && !this.pieces.some(({ hasBegun }) => hasBegun))
      throw new UnusableOutput('has a call with no name.');
    return 'end_turn';
  }

  /** Most packages pass on only part of an error, and only Groq's own reads its usage. */
  private keepDropped(chunk: unknown): void {
    const { error, usage, call, garbled = false } = droppedFrom(chunk);
    this.isGarbled ||= garbled;
    if (usage) this.meter.report(toUsage(usage));
    this.error ??= error;
    if (!call) return;
    this.extend(this.piece('tool_use', '', call.name), { type: 'call', delta: call.json });
    this.endedInCall = true;
  }

  private piece(type: Piece['type'], id: string, calledAs?: string): Piece {
    const known = this.open.get(`${type} ${id}`);
    if (known) return known;
    const name = this.tools.find((tool) => functionName(tool.name) === calledAs)?.name ?? calledAs;
    const piece: Piece = { type, id, name, written: '', hasBegun: false, metadata: {} };
    this.meter.begin(piece);
    this.pieces.push(piece);
    this.open.set(`${type} ${id}`, piece);
    return piece;
  }

  private extend(
    piece: Piece,
    { delta = '', providerMetadata }: { type: string; delta?: string; providerMetadata?: VendorMetadata },
  ): void {
    this.meter.keep(providerMetadata);
    addMetadata(piece.metadata, providerMetadata);
    if (delta === '') return;
    piece.written += delta;
    this.meter.count(delta);
    if (piece.type === 'thinking') this.passOn(piece, delta);
    // Open models often leave a blank line between their reasoning and their calls. That alone is no message.
    if (piece.type !== 'text' || !(piece.hasBegun || /\S/.test(delta))) return;
    const text = piece.hasBegun ? delta : piece.written;
    piece.hasBegun = true;
    this.meter.show(piece, text);
    this.passOn(piece, text);
  }

  private passOn(piece: Piece, written: string): void {
    if (!this.live) return;
    // The thinking before this piece is about to be signed.
    if (!this.live.isWriting(piece)) this.keepReasoning(this.reasoningSoFar?.());
    this.live.write(piece, written);
  }

  /** Chat Completions knows only at the end how its reasoning must go back. There may have been no text of it. */
  private keepReasoning(reasoning: VendorMetadata[string] | undefined): void {
    if (!reasoning) return;
    if (!hasReasoning(this.pieces))
      this.pieces.unshift({ type: 'thinking', id: '', written: '', hasBegun: false, metadata: {} });
    addMetadata(this.pieces.find(({ type }) => type === 'thinking')?.metadata ?? {}, { reasoning });
  }
}

/** An error in the stream is the vendor's, as it was sent. One that the package made says that the stream is at fault. */
export function failureFrom(error: unknown): unknown {
  if (!(error instanceof Error)) return streamRefusal(JSON.stringify(error));
  const said = 'responseBody' in error && error.responseBody;
  return modelErrorIn(error) ?? (typeof said === 'string' ? streamRefusal(said) : error);
}

function toUsage({ inputTokens, outputTokens }: LanguageModelV3Usage): ModelUsage {
  const { total = 0, cacheRead = 0, cacheWrite = 0 } = inputTokens;
  return {
    input_tokens: Math.max(total - cacheRead - cacheWrite, 0),
    output_tokens: outputTokens.total ?? 0,
    cache_creation_input_tokens: cacheWrite,
    cache_read_input_tokens: cacheRead,
  };
}
