// Requests and responses have the shape of the Messages API, whichever provider serves them.

import type * as Messages from '@anthropic-ai/sdk/resources/messages/messages';
import type { ModelConfig } from '../wire/agents.js';
import { messageOf } from '../wire/errors.js';
import type { StopDetails } from '../wire/events.js';

export type Message = Messages.MessageParam;
export type Block = Messages.ContentBlockParam;
export type ToolDefinition = Messages.Tool;
export type CacheMark = Messages.CacheControlEphemeral;
export type ToolUse = Messages.ToolUseBlockParam;

/** The part of a request that comes before the conversation, and seldom changes. */
export interface ModelInputs {
  system?: string;
  tools?: ToolDefinition[];
}

export interface ModelRequest extends ModelInputs {
  messages: Message[];
  /** Asks the provider to cache the tools and the system prompt. */
  cacheInputs?: CacheMark;
  /** Tools that the provider runs itself. */
  serverTools?: Messages.WebSearchTool20250305[];
  controls?: Controls;
}

type Setting = 'thinking' | 'tool_choice' | 'stop_sequences' | 'cache_control' | 'metadata' | 'service_tier';

/**
 * The settings of a caller who chooses them all, as a client of the Messages API does. No default is added to such a
 * request, its thinking is left as it is, and a provider refuses what it cannot honour.
 */
export interface Controls extends Pick<Messages.MessageCreateParams, Setting> {
  /** Unset in a request that is only counted. */
  max_tokens?: number;
  temperature?: number;
  top_p?: number;
  top_k?: number;
  /** The request's `system`, in the blocks that it came in, with their marks for the cache. */
  system?: Messages.TextBlockParam[];
  format?: Messages.JSONOutputFormat;
  betas: string[];
}

export interface ModelUsage {
  /** Excludes the tokens that were read from or written to the cache. */
  input_tokens: number;
  output_tokens: number;
  cache_creation_input_tokens: number;
  cache_read_input_tokens: number;
  cache_creation?: Messages.CacheCreation;
  speed?: 'standard' | 'fast';
}

export const NO_USAGE: ModelUsage = {
  input_tokens: 0,
  output_tokens: 0,
  cache_creation_input_tokens: 0,
  cache_read_input_tokens: 0,
};

/** What a request beside the conversation used: a judgement, say, or a search. */
export interface SideUsage {
  model: string;
  usage: ModelUsage;
  searches?: number;
}

export interface ModelResponse {
  model: string;
  /** The blocks that were completed, as the provider sent them. */
  content: Block[];
  stop_reason: Messages.StopReason;
  stop_sequence?: string;
  usage: ModelUsage;
  refusal?: StopDetails;
  /** The name of a tool whose input was cut off, or nothing for a call that its vendor could not read. That call is not in `content`, and never runs. */
  cut_call?: string;
  /** Set if the text of its thinking is not reasoning, but notes for whoever is watching. */
  notes?: true;
}

/** What a response has produced so far. `index` counts its text blocks that are not empty. */
export type ResponseProgress =
  { type: 'thinking' } | { type: 'call'; name: string } | { type: 'text'; index: number; text: string };

/** What a response has used so far, so that one which never ends can still be counted. */
export interface SpentSoFar {
  /** As far as the provider has said. Most say nothing before the end. */
  usage?: ModelUsage;
  /** Of all that the model has written: text, thinking and the input of calls. */
  characters: number;
}

/** A step in the writing of a response's blocks. */
export type BlockEvent =
  | { type: 'content_block_start'; index: number; content_block: Block }
  | Messages.RawContentBlockDeltaEvent
  | Messages.RawContentBlockStopEvent;

export interface ResponseListener {
  onProgress(progress: ResponseProgress): void;
  onSpent?(spent: SpentSoFar): void;
  /** For one who passes the response on as it comes. A provider tells of all its blocks, or of none. */
  onBlock?(event: BlockEvent): void;
}

export interface RespondOptions extends ResponseListener {
  signal: AbortSignal;
  /** The session and epoch that it is for. A gateway wants a token for those. */
  holder?: { id: string; epoch: number; threadId: string };
}

export interface Provider {
  /** Makes one attempt. Fails with a `ModelError`, or with the signal's reason. */
  respond(model: ModelConfig, request: ModelRequest, options: RespondOptions): Promise<ModelResponse>;
  /** How many tokens the model can be sent, as far as is known now. It never waits to find out. */
  windowOf(modelId: string): number;
  /** Whether this model is known to be able to search the web. */
  hasSearch?(modelId: string): boolean;
  /** Whether the data of an image or a PDF may be a `StreamedText` in a request to this model. */
  takesStreamedText?(modelId: string): boolean;
  /** The size of a request. Nothing, if the provider cannot count. */
  countTokens?(model: ModelConfig, request: ModelRequest, signal: AbortSignal): Promise<number | undefined>;
  /** Set by a program's own model that heeds a request's `controls`. Any other is given no request that has them. */
  takesControls?: boolean;
}

type Failure =
  | 'overloaded'
  | 'rate_limited'
  | 'unavailable'
  | 'billing'
  | 'invalid_request'
  | 'overflow'
  | 'misconfigured'
  /** It answered with something that is no response, or that has no end. */
  | 'malformed'
  /** It took the request and went quiet. It may still be at work, and charging for that. */
  | 'stalled';

export class ModelError extends Error {
  readonly retryAfterMs: number | undefined;
  /** The model's window, if an overflow stated it. */
  readonly window: number | undefined;
  /** The status of the provider's refusal. */
  readonly status: number | undefined;

  /** `summary` is in our own words. What the provider `said` may quote the conversation. */
  constructor(
    readonly failure: Failure,
    readonly summary: string,
    {
      said,
      retryAfterMs,
      window,
      status,
    }: { said?: string; retryAfterMs?: number; window?: number; status?: number } = {},
  ) {
    super(said ? `${summary}: ${said}` : summary);
    this.retryAfterMs = retryAfterMs;
    this.window = window;
    this.status = status;
  }

  /** Whether the same request may succeed later. */
  get transient(): boolean {
    return ['overloaded', 'rate_limited', 'unavailable', 'stalled'].includes(this.failure);
  }
}

/** A response that arrived soundly, but is of no use because of what the model wrote. */
export class UnusableOutput extends ModelError {
  constructor(problem: string) {
    super('malformed', `The model's response ${problem}`);
  }
}

/** The refusal of something that a caller asked for. */
export function unhonoured(modelId: string, what: string): ModelError {
  return new ModelError(
    'invalid_request',
    `${modelId} cannot be given ${what}. Leave that out, or choose another model.`,
  );
}

const UNREADABLE = 'INVALID_JSON';

/** A call's input must be an object. This is the one that a call is given when the model wrote something else. */
export function unreadableInput(written: string): Record<string, string> {
  return { [UNREADABLE]: written };
}

/** What to tell the model of a call whose input could not be read. Nothing for any other. */
export function unreadableIn(input: unknown): string | undefined {
  const written = typeof input === 'object' && input !== null && UNREADABLE in input && input[UNREADABLE];
  if (typeof written !== 'string') return undefined;
  let problem = 'It must be an object, with at most 100 levels.';
  try {
    JSON.parse(written);
  } catch (error) {
    problem = `${messageOf(error)}.`;
  }
  return `This call did not run, because its input is not a valid JSON object. ${problem} Make the call again. In a JSON string, a backslash is written \\\\, a quote \\" and a new line \\n.`;
}

/** Why a provider would refuse this tool, if it would. */
export function problemWith({ input_schema }: ToolDefinition): string | undefined {
  const combinator = ['oneOf', 'anyOf', 'allOf'].find((keyword) => keyword in input_schema);
  if (combinator) return `its schema has ${combinator} at the top level`;
  const name = Object.keys(input_schema.properties ?? {}).find((key) => !/^[\w.-]{1,64}$/.test(key));
  return name === undefined
    ? undefined
    : 'a property in its schema has a name that is not 1 to 64 letters, digits, or any of "_.-"';
}

export function toolUses({ content }: ModelResponse): ToolUse[] {
  return content.filter((block) => block.type === 'tool_use');
}

export function isThinking(block: Block | undefined): boolean {
  return block?.type === 'thinking' || block?.type === 'redacted_thinking';
}

/** Whether the window stopped the model, or the output limit did: inside a call, or before it had said anything. */
export function wasCutShort({ cut_call, stop_reason, content }: ModelResponse): boolean {
  if (cut_call !== undefined || stop_reason === 'model_context_window_exceeded') return true;
  return stop_reason === 'max_tokens' && content.every(isThinking);
}
