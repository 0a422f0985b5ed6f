import type * as Sdk from '@anthropic-ai/sdk/resources/beta/agents/agents';
import * as z from 'zod';
import { JsonGauge } from './json-limits.js';
import { jsonLength } from './large-json.js';
import { metadataParams, metadataPatch } from './metadata.js';
import { multiagentParams } from './multiagent.js';
import { flag, integer, pageParams, timeBounds } from './paging.js';
import { resourceName, shorthand, text, unsupportedType } from './parse.js';
import { skillsParams } from './skills.js';
import { mcpServersParams, toolsParams } from './tools.js';

export type Agent = Sdk.BetaManagedAgentsAgent;
export type ModelConfig = Sdk.BetaManagedAgentsModelConfig;

export const effort = z.enum(['low', 'medium', 'high', 'xhigh', 'max']);
export type Effort = z.output<typeof effort>;

const modelConfig = z.strictObject({
  id: text(1, 256).regex(/^\S+$/, 'Must have no spaces'),
  effort: shorthand((type) => ({ type }), z.strictObject({ type: effort })).nullish(),
  speed: z.enum(['standard', 'fast']).nullish(),
  inference_geo: z.enum(['global', 'us']).nullish(),
});

export type ModelParams = z.output<typeof modelConfig>;

export const modelParams = shorthand((id) => ({ id }), modelConfig);

export const version = z.int32().min(1);

/** Every model request carries them, and this much is some 500,000 tokens. */
const MAX_TOOLS = { length: 2 * 1024 * 1024, depth: Number.POSITIVE_INFINITY, values: 40_000 };

function toolsFit(tools: unknown): boolean {
  return (
    jsonLength(tools) <= MAX_TOOLS.length &&
    !new JsonGauge(MAX_TOOLS).excessIn(Buffer.from(JSON.stringify(tools)))
  );
}

/** The fields that a session may override. */
export const overridable = {
  system: text(0, 100_000).nullish(),
  tools: toolsParams
    .refine(
      toolsFit,
      'Must be at most 2 MB and 40,000 JSON values together. Shorten their descriptions and schemas',
    )
    .nullish(),
  mcp_servers: mcpServersParams.nullish(),
  skills: skillsParams.nullish(),
};

export const agentCreate = z.strictObject({
  name: resourceName(256),
  model: modelParams,
  description: text(0, 2048).nullish(),
  metadata: metadataParams,
  ...overridable,
  multiagent: multiagentParams.nullish(),
  execution_identity: z
    .discriminatedUnion('type', [
      z.strictObject({ type: z.literal('service_account') }),
      unsupportedType('aws_role', 'AWS roles as an execution identity'),
    ])
    .nullish(),
});

export const agentUpdate = agentCreate
  .partial()
  .extend({ metadata: metadataPatch, version: version.optional() });

export const agentQuery = z.strictObject({ version: integer.pipe(version).optional() });
export const agentListQuery = z.strictObject({
  ...pageParams(20, 100),
  ...timeBounds,
  include_archived: flag,
});
export const versionListQuery = z.strictObject(pageParams(20, 100));

export type AgentCreate = z.output<typeof agentCreate>;
export type AgentUpdate = z.output<typeof agentUpdate>;
