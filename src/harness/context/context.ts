import type { CacheMark, ToolDefinition } from '../../model/model.js';
import type { Logged, LoggedEvent } from '../../session/events.js';
import type { SessionError } from '../../wire/events.js';
import type { Group } from './groups.js';
import type { ContextSettings } from './settings.js';

/** What the model will be sent, while steps are still at work on it. */
export interface Context {
  system: string;
  tools: ToolDefinition[];
  groups: Group[];
  /** Whether anything that the log has is missing from it. */
  partial: boolean;
  /** The position of the last event that changed what had come before it. */
  rewrittenAt: number;
  /** What the client should hear was left out. */
  omitted: SessionError[];
  cacheInputs?: CacheMark;
}

/** All that a step may go by. None of it is a clock or a server's setting, so a log always gives the same request. */
export interface StepSource {
  events: readonly LoggedEvent[];
  trims: Logged<'context.trimmed'>[];
  modelId: string;
  settings: ContextSettings;
}

/** A pure function that gives what it changes. */
export type ContextStep = (context: Context, source: StepSource) => Partial<Context> | undefined;
