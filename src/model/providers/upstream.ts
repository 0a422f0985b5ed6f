// What each protocol implements. A route puts one of these behind the `Provider` interface.

import type { Agent } from 'node:http';
import type { ModelConfig } from '../../wire/agents.js';
import { type Capabilities, capabilitiesOf } from '../capabilities.js';
import {
  type Controls,
  ModelError,
  type ModelRequest,
  type ModelResponse,
  type RespondOptions,
  unhonoured,
} from '../model.js';
import { type Quirk, quirksOf } from '../quirks.js';

/** An agent's model, as its provider knows it. */
export interface Target extends ModelConfig {
  name: string;
  capabilities: Capabilities;
  quirks: ReadonlySet<Quirk>;
  /** With none, the protocol chooses. */
  maxTokens?: number;
  controls?: Controls;
}

/** What a provider says of a model. */
export interface ModelInfo {
  window?: number;
  maxOutputTokens?: number;
  /** Whether the window holds whatever the config says, since no overflow would come to correct that. */
  binding?: boolean;
}

export interface Upstream {
  respond(target: Target, request: ModelRequest, options: RespondOptions): Promise<ModelResponse>;
  countTokens?(target: Target, request: ModelRequest, signal: AbortSignal): Promise<number | undefined>;
  describe?(name: string, signal: AbortSignal): Promise<ModelInfo>;
  /** Whether a request must say how long its answer may be. */
  needsMaxTokens: boolean;
  /** Whether it drops the start of a request that is too long, and answers as if all were well. */
  truncates?: boolean;
}

export interface ProviderConnection {
  /** How long the provider may send nothing at all. A ping counts as something. */
  idleTimeoutMs: number;
  /** How long a whole response may take. */
  timeLimitMs: number;
  /** The operator's, for every request. */
  extraHeaders: Record<string, string>;
  /** What an error must not repeat. It goes into the session's log, and a provider may quote what it refused. */
  secrets: (string | undefined)[];
  /** For HTTPS. It is how requests reach the operator's proxy. */
  agent?: Agent;
}

/** A promise of where data goes, or of speed, must not be dropped in silence. */
export function refuseAnthropicOptions({ id, speed, inference_geo, controls }: Target): void {
  const option = (inference_geo && 'inference_geo') || (speed === 'fast' && 'speed');
  if (option && controls) throw unhonoured(id, option);
  if (option)
    throw new ModelError(
      'misconfigured',
      `The provider of ${id} has no model.${option}. Take it off the agent.`,
    );
}

/** A model that is sent under its own id, and taken to be what that id says. */
export function plainTarget(model: ModelConfig): Target {
  return { ...model, name: model.id, capabilities: capabilitiesOf(model.id), quirks: quirksOf(model.id) };
}

/** A path below a base URL, whose query stays. */
export function urlUnder(baseUrl: string, path: string): URL {
  const { origin, pathname, searchParams } = new URL(baseUrl);
  const url = new URL(path, `${origin}${pathname.replace(/\/+$/, '')}/`);
  for (const [name, value] of searchParams) url.searchParams.set(name, value);
  return url;
}
