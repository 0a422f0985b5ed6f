import type { ModelRequest, ModelResponse, ToolDefinition } from '../model/model.js';
import type { HarnessEvent, LoggedEvent } from '../session/events.js';
import type { EventQuery, FoundEvents, Slice } from '../session/session.js';
import type { SessionError } from '../wire/events.js';
import type { Metadata } from '../wire/metadata.js';
import type { SessionAgent } from '../wire/sessions.js';
import type { ToolResult } from '../wire/tool-result.js';

/**
 * The loop that calls the model. It keeps nothing: `run` may be called again for the same turn,
 * after a crash or after a wait for the client. Status events, permissions, interrupts, retries
 * and usage are the runtime's work. Returning ends the turn.
 */
export interface Harness {
  name: string;
  /** Called when an agent is saved. Throws if its settings for this harness are wrong. */
  checkMetadata?(metadata: Metadata): unknown;
  run(context: HarnessContext): Promise<void>;
  /** Called when the server stops, after its last run. Lets go of whatever was kept between turns. */
  close?(): unknown;
}

export interface Waker {
  /** Has some harness continue from the last event. Always safe to call again: a running session is only nudged. */
  wake(sessionId: string): void;
}

/** Everything that a harness can reach, bound to one thread of one session. */
export interface HarnessContext {
  session: HarnessSession;
  hands: Hands;
  model: Model;
  /** Aborts on an interrupt, a wait for the client or a shutdown. Every effect then rejects. */
  signal: AbortSignal;
}

export interface EffectOptions {
  /**
   * Names the effect within its turn; by default, its ordinal does. A known key gives the logged
   * result, or joins the call that is running. The same key with other input is an error.
   */
  key?: string;
}

export interface HarnessSession {
  id: string;
  agent: SessionAgent & { metadata: Metadata };
  /** This thread's events in a slice of the log, internal records included. */
  getEvents(slice?: Slice): Promise<LoggedEvent[]>;
  /** Those that its latest `context.compacted` does not cover. They are at hand, however long the log is, and frozen. */
  recentEvents(): LoggedEvent[];
  findEvents(query: EventQuery): Promise<FoundEvents>;
  emitEvent(event: HarnessEvent, options?: EffectOptions): Promise<LoggedEvent>;
}

export interface Hands {
  /** The tools that this agent may call, as a model wants them described. Each is frozen. */
  tools: ToolDefinition[];
  /** What a model should be told about where those tools run. */
  instructions: string;
  /** Runs a tool, once. With no key, a call that the model has just made is that call. A tool that fails, is denied or loses its sandbox gives an error result. */
  execute(name: string, input: unknown, options?: EffectOptions): Promise<ToolResult>;
}

export interface Model {
  /** How many tokens it can be sent. */
  readonly window: number;
  /**
   * Streams one response into the log, where each call of one of the agent's tools has its own id as its key.
   * A builder is given the recent events once waiting input is in the log, so the model sees messages sent mid-turn.
   * Beside any other request, those wait for the next turn. With none, the model is sent the conversation so far.
   */
  respond(request?: ModelRequest | RequestBuilder, options?: EffectOptions): Promise<ModelResponse>;
  /** A request that is no part of the conversation, as for a summary. Clients see only its span and its cost. */
  aside(request: ModelRequest, options?: EffectOptions): Promise<ModelResponse>;
}

export type RequestBuilder = (events: readonly LoggedEvent[]) => BuiltRequest;

export interface BuiltRequest extends ModelRequest {
  /** What had to be left out. The client is told of each once. */
  omitted?: SessionError[];
  /** The names of tools that the harness answers itself, though the agent has tools of the same names. */
  ownTools?: readonly string[];
}
