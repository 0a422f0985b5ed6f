// A session's agent as a log or an archive holds it, with the agents of its roster written out in full.

import * as z from 'zod';
import { agentCreate, version } from './agents.js';
import { idSchema } from './archive-values.js';
import { list, text } from './parse.js';
import { toolsParams } from './tools.js';

/** Its tools may be of any size and its name blank, as they could be when an older server made the archive. */
const member = agentCreate.omit({ multiagent: true }).extend({
  type: z.literal('agent'),
  id: idSchema('agent'),
  version,
  name: text(1, 256),
  tools: toolsParams.nullish(),
});
const model = text(1, 256);
const disabled = z.strictObject({ type: z.literal('disabled') });
const enabled = z.literal('enabled');
const agentSwitch = z.discriminatedUnion('type', [
  disabled,
  z.strictObject({
    type: enabled,
    inline_agents: z.discriminatedUnion('type', [disabled, z.strictObject({ type: enabled })]),
    predefined_agents: list(member, 0, 20),
  }),
]);

const multiagent = z.discriminatedUnion('type', [
  z.strictObject({
    type: z.literal('coordinator'),
    agents: list(
      z.discriminatedUnion('type', [member, z.strictObject({ type: z.literal('advisor'), model })]),
      1,
      20,
    ),
  }),
  z.strictObject({
    type: z.literal('multiagent_20261001'),
    advisor: z.discriminatedUnion('type', [disabled, z.strictObject({ type: enabled, model })]),
    workflows: agentSwitch,
    subagents: agentSwitch,
  }),
]);

export const sessionAgent = member.extend({ multiagent: multiagent.nullish() });

export type RosterMember = z.output<typeof member>;
