// What Gemini refuses, from Google's documentation and published errors.

import * as z from 'zod';
import { demand, only, schemasIn } from './rules.js';

export const SIGNATURE = Buffer.from('signed by Gemini').toString('base64');

/** Google documents these for calls that another model made. */
const WAIVERS = ['skip_thought_signature_validator', 'context_engineering_is_the_way_to_go'];

export const geminiName = z.string().regex(/^[a-zA-Z_][\w.:-]{0,127}$/, 'Invalid function name.');

/** Each step is the signatures of one reply's calls. Only the steps of the turn that is going on must have one. */
export function checkSignatures(model: string, steps, stepsOfTurn) {
  for (const signature of steps.flat().filter(Boolean))
    demand([SIGNATURE, ...WAIVERS].includes(signature), 'Corrupted thought signature.');
  if (/gemini-[12]\b/.test(model)) return;
  for (const [first] of stepsOfTurn)
    demand(first, 'Function call is missing a thought_signature in functionCall parts.');
}

const struct = z.record(z.string(), z.any());
const inlineData = only({ mimeType: z.string().regex(/^\w+\/[\w.+-]+$/), data: z.string().min(1) });
const part = (shape) =>
  only({ ...shape, thought: z.boolean().optional(), thoughtSignature: z.string().optional() });
const text = part({ text: z.string() });
const parts = z.union([
  text,
  part({ inlineData }),
  part({ fileData: only({ fileUri: z.url() }, 'mimeType') }),
  part({ functionCall: only({ name: z.string().min(1), args: struct.optional() }, 'id') }),
  part({
    functionResponse: only(
      { name: z.string().min(1), response: struct, parts: z.array(only({ inlineData })).optional() },
      'id',
    ),
  }),
]);
const declaration = only({ name: geminiName }, 'description parameters parametersJsonSchema');
const thinkingConfig = only(
  {
    thinkingLevel: z
      .string()
      .regex(/^(minimal|low|medium|high)$/i)
      .optional(),
  },
  'includeThoughts thinkingBudget',
);

const schema = only(
  {
    contents: z.array(only({ role: z.enum(['user', 'model']), parts: z.array(parts).min(1) })).min(1),
    systemInstruction: only({ parts: z.array(text).min(1) }, 'role').optional(),
    tools: z.array(only({ functionDeclarations: z.array(declaration).max(512) })).optional(),
    generationConfig: only(
      { maxOutputTokens: z.int().positive().optional(), thinkingConfig: thinkingConfig.optional() },
      'temperature topP topK stopSequences seed responseMimeType responseSchema responseModalities',
    ).optional(),
  },
  'toolConfig safetySettings serviceTier',
);

/** `parameters` takes this part of OpenAPI. `parametersJsonSchema` takes any schema. */
const KEYWORDS = (
  'type format title description nullable enum items minItems maxItems properties required minProperties ' +
  'maxProperties minLength maxLength pattern example anyOf oneOf allOf propertyOrdering default minimum maximum'
).split(' ');

function checkParameters(parameters) {
  for (const each of schemasIn(parameters)) {
    for (const key of Object.keys(each))
      demand(KEYWORDS.includes(key), `Unknown name "${key}": Cannot find field.`);
    demand(![each.type, each.items].some(Array.isArray), 'Proto field is not repeating, cannot start list.');
    demand(!/^array$/i.test(each.type) || each.items, 'parameters.items: missing field.');
    for (const value of each.enum ?? [])
      demand(typeof value === 'string', `Invalid value (TYPE_STRING), ${value}`);
    for (const name of each.required ?? [])
      demand(each.properties?.[name], 'required: property is not defined');
  }
}

const partsWith = (content, kind) => content?.parts.filter((part) => part[kind]) ?? [];

/** Replies that follow one another count as one. */
function joined(contents) {
  const turns = [];
  for (const { role, parts } of contents) {
    if (role === 'model' && turns.at(-1)?.role === role) turns.at(-1).parts.push(...parts);
    else turns.push({ role, parts: [...parts] });
  }
  return turns;
}

function checkTurns(contents) {
  for (const [index, content] of contents.entries()) {
    const [before, after] = [contents[index - 1], contents[index + 1]];
    const calls = partsWith(content, 'functionCall').length;
    demand(
      partsWith(content, 'functionResponse').length === 0 || partsWith(before, 'functionCall').length > 0,
      'Please ensure that function response turn comes immediately after a function call turn.',
    );
    if (calls === 0) continue;
    demand(
      before?.role === 'user',
      'Please ensure that function call turn comes immediately after a user turn or after a function response turn.',
    );
    demand(
      partsWith(after, 'functionResponse').length === calls,
      'Please ensure that the number of function response parts is equal to the number of function call parts.',
    );
  }
  demand(contents.at(-1).role === 'user', 'Requests ending with a model turn are not supported.');
}

export function checkGemini(model: string, request) {
  const { contents, tools = [], generationConfig } = schema.parse(request);
  checkTurns(joined(contents));
  for (const { parameters, parametersJsonSchema } of tools.flatMap((tool) => tool.functionDeclarations)) {
    checkParameters(parameters);
    for (const name of parametersJsonSchema?.required ?? [])
      demand(
        parametersJsonSchema.properties?.[name],
        `schema at top-level requires unspecified property '${name}'`,
      );
  }
  const levelled = generationConfig?.thinkingConfig?.thinkingLevel;
  demand(!levelled || !/gemini-[12]\b/.test(model), 'Thinking level is not supported for this model.');

  const stepsIn = (some) =>
    some
      .map((content) => partsWith(content, 'functionCall').map((call) => call.thoughtSignature))
      .filter((step) => step.length > 0);
  const start = contents.findLastIndex(
    (content) => content.role === 'user' && partsWith(content, 'functionResponse').length === 0,
  );
  checkSignatures(model, stepsIn(contents), stepsIn(contents.slice(start + 1)));
}
