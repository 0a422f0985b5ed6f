// A provider refuses a whole request for one tool that it does not like, so each is checked by itself.

import * as z from 'zod';

export interface McpTool {
  name: string;
  description?: string;
  inputSchema: Record<string, unknown>;
}

export interface ToolList {
  tools: McpTool[];
  /** The name of each of the others, and what is wrong with it. */
  leftOut: string[];
}

const each = <Type extends z.ZodType>(names: string, type: Type) =>
  Object.fromEntries(names.split(' ').map((name) => [name, type.optional()]));

const typeName = z.enum(['object', 'array', 'string', 'number', 'integer', 'boolean', 'null']);
const subschema: z.ZodType = z.lazy(() => z.union([z.boolean(), keywords]));

/** The keywords of JSON Schema 2020-12 that servers use, and that its older drafts wrote differently. */
const keywords = z.looseObject({
  type: z.union([typeName, z.array(typeName).min(1)]).optional(),
  required: z.array(z.string()).optional(),
  ...each('enum examples', z.array(z.unknown())),
  ...each('$ref title description format pattern', z.string()),
  ...each('minimum maximum exclusiveMinimum exclusiveMaximum multipleOf', z.number()),
  ...each('minLength maxLength minItems maxItems minProperties maxProperties', z.number().nonnegative()),
  ...each('items contains additionalProperties propertyNames not if then else', subschema),
  ...each('prefixItems allOf anyOf oneOf', z.array(subschema).min(1)),
  ...each('properties patternProperties $defs definitions', z.record(z.string(), subschema)),
});

const named = z.object({ name: z.string().min(1) });
const tool = named.extend({
  description: z.string().nullish(),
  inputSchema: keywords.extend({
    type: z.literal('object').optional(),
    properties: z.record(z.string().regex(/^[\w.-]{1,64}$/), subschema).optional(),
    ...each('allOf anyOf oneOf', z.never('Not allowed at the top level')),
  }),
  execution: z
    .object({ taskSupport: z.unknown().refine((support) => support !== 'required', 'Cuttle runs no tasks') })
    .partial()
    .nullish(),
});
/** The schema as the server wrote it, since the order of its keys means something to a model. */
const verbatim = z.object({ inputSchema: z.record(z.string(), z.unknown()) });

export function usableTools(listed: unknown[]): ToolList {
  const tools = new Map<string, McpTool>();
  const leftOut: string[] = [];
  for (const entry of listed) {
    const { data, error } = tool.safeParse(entry);
    if (data && !tools.has(data.name)) {
      const { name, description } = data;
      tools.set(name, { name, description: description ?? undefined, ...verbatim.parse(entry) });
      continue;
    }
    const issue = error?.issues[0];
    const reason = issue ? `${issue.path.join('.')}: ${issue.message}` : 'listed twice';
    leftOut.push(`${named.safeParse(entry).data?.name ?? 'one with no name'} (${reason})`);
  }
  return { tools: [...tools.values()], leftOut };
}
