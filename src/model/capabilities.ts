import type { Effort, ModelConfig, ModelParams } from '../wire/agents.js';
import { invalid, quote } from '../wire/errors.js';

/** The model id of the built-in stand-in, which needs no key. */
export const SCRIPTED_MODEL = 'scripted';
/** For a command that needs a real model, and is given none. */
export const DEFAULT_MODEL = 'claude-sonnet-5-6';

/** Which options a model takes. The API refuses a request with any other. */
export interface Capabilities {
  thinking: 'adaptive' | 'budget' | 'none';
  /** Whether it writes its notes between calls as thinking, where other models write them as text. */
  notes: boolean;
  efforts: readonly Effort[];
  defaultEffort?: Effort;
  fast: boolean;
  inferenceGeo: boolean;
  /** Whether a `system` turn may appear among the messages. */
  systemMessages: boolean;
  maxOutputTokens: number;
  /** What to go by until the provider or the config says. */
  window: number;
}

const EVERY_EFFORT: Effort[] = ['low', 'medium', 'high', 'xhigh', 'max'];

/** A model behind a gateway, under a name of its own, is sent only what its agent asks for. */
const UNKNOWN_MODEL: Capabilities = {
  thinking: 'none',
  notes: false,
  efforts: EVERY_EFFORT,
  fast: true,
  inferenceGeo: true,
  systemMessages: true,
  maxOutputTokens: 16_384,
  window: 128_000,
};

const CLAUDE_3: Capabilities = {
  thinking: 'none',
  notes: false,
  efforts: [],
  fast: false,
  inferenceGeo: false,
  systemMessages: false,
  maxOutputTokens: 4096,
  window: 200_000,
};

export function isClaude(modelId: string): boolean {
  return capabilitiesOf(modelId) !== UNKNOWN_MODEL;
}

/** Goes by line and version, so that a model newer than this code is treated like the latest known. */
export function capabilitiesOf(modelId: string): Capabilities {
  const { line, version } = lineageOf(modelId);
  if (line === undefined) return modelId.includes('claude-3') ? CLAUDE_3 : UNKNOWN_MODEL;
  const since = (versions: Record<string, number>, otherLines: number): boolean =>
    version >= (versions[line] ?? otherLines);

  const efforts = EVERY_EFFORT.filter((effort) =>
    effort === 'xhigh' ? version >= 4.7 : effort === 'max' ? version >= 4.6 : since({ opus: 4.5 }, 4.6),
  );
  const usualEffort = since({ opus: 5.5, sonnet: 5.6, haiku: 5.5 }, Number.POSITIVE_INFINITY)
    ? 'medium'
    : 'high';
  return {
    thinking: version >= 4.6 ? 'adaptive' : 'budget',
    notes: since({ fable: 5, mythos: 5.1, opus: 5.5, sonnet: 5.5 }, Number.POSITIVE_INFINITY),
    efforts,
    defaultEffort: efforts.length > 0 ? usualEffort : undefined,
    fast: since({ opus: 4.8, fable: 5.2 }, Number.POSITIVE_INFINITY),
    inferenceGeo: version >= 4.6,
    systemMessages: since({ opus: 4.8, sonnet: 5.5, haiku: 5.5 }, 5),
    maxOutputTokens: version >= 4.5 ? 64_000 : 32_000,
    window: version >= 5 ? 1_000_000 : 200_000,
  };
}

/** Only Claude's lines can be ranked. Any other model passes for the equal of all. */
export function isLessCapable(modelId: string, otherId: string): boolean {
  const [one, other] = [lineageOf(modelId), lineageOf(otherId)];
  const lead = (RANKS.get(one.line) ?? Number.NaN) - (RANKS.get(other.line) ?? Number.NaN);
  return lead < 0 || (lead === 0 && one.version < other.version);
}

const RANKS = new Map<string | undefined, number>(
  Object.entries({ haiku: 0, sonnet: 1, opus: 2, fable: 3, mythos: 3 }),
);

function lineageOf(modelId: string): { line?: string; version: number } {
  const [, line, major, minor = '0'] = /claude-([a-z]+)-(\d)(?:[-.](\d)(?!\d))?/.exec(modelId) ?? [];
  return { line, version: Number(`${major}.${minor}`) };
}

/** Fills in a model's defaults, and refuses on save what its provider would refuse on every request. */
export function resolveModel(params: ModelParams, previous?: ModelConfig): ModelConfig {
  const { id, inference_geo } = params;
  const { efforts, defaultEffort, fast, inferenceGeo } = capabilitiesOf(id);
  const kept = params.effort === undefined && previous?.id === id ? previous.effort?.type : undefined;
  const effort = params.effort?.type ?? kept ?? defaultEffort;
  const speed = params.speed ?? 'standard';

  if (effort && !efforts.includes(effort)) {
    const allowed = efforts.length > 0 ? `one of ${efforts.join(', ')}` : 'no effort level';
    throw invalid(`model.effort: ${quote(id)} takes ${allowed}.`);
  }
  if (speed === 'fast' && !fast) throw invalid(`model.speed: ${quote(id)} has no fast mode.`);
  if (inference_geo && !inferenceGeo)
    throw invalid(`model.inference_geo: ${quote(id)} cannot be given a region.`);
  return { id, ...(effort && { effort: { type: effort } }), speed, ...(inference_geo && { inference_geo }) };
}
