// What the Responses API refuses of a client that stores nothing there, from the documentation and published errors.

import * as z from 'zod';
import { checkOpenAiFunction, checkUnicode, demand, functionName, imageUrl, only, pdfUrl } from './rules.js';

/** Only the vendor that encrypted a reasoning item can read it. */
export const encrypted = (vendor: string, id: string) => Buffer.from(`${vendor} ${id}`).toString('base64');

/** An item that followed reasoning is known to have done so. Here its id says it: `fc_1_after_rs_2`. */
export const AFTER = '_after_';

const typed = (type, shape, others = '') => only({ type: z.literal(type), ...shape }, others);
const given = z.union([
  typed('input_text', { text: z.string() }),
  typed('input_image', { image_url: imageUrl }, 'detail'),
  typed('input_file', { filename: z.string(), file_data: pdfUrl }),
  typed('input_file', { file_url: z.url() }),
]);
const said = typed('output_text', { text: z.string() }, 'annotations logprobs');
const content = (part) => z.union([z.string(), z.array(part)]);
const message = (role, part) =>
  only(
    { type: z.literal('message').optional(), role: z.literal(role), content: content(part) },
    'id status phase',
  );
const call_id = z.string().min(1).max(64);
const item = z.union([
  message(['system', 'developer', 'user'], given),
  message('assistant', said),
  typed('function_call', { call_id, name: functionName, arguments: z.string() }, 'id status'),
  typed('function_call_output', { call_id, output: content(given) }, 'id status'),
  typed(
    'reasoning',
    { summary: z.array(typed('summary_text', { text: z.string() })) },
    'id encrypted_content status',
  ),
  typed('item_reference', { id: z.string() }),
]);

const schema = only(
  {
    model: z.string(),
    input: z.array(item).min(1),
    include: z.array(z.string()).optional(),
    max_output_tokens: z.int().min(16).optional(),
    reasoning: only(
      {
        effort: z.enum(['none', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max']).nullish(),
        summary: z.enum(['auto', 'concise', 'detailed']).nullish(),
      },
      'context',
    ).optional(),
    tools: z.array(typed('function', { name: functionName }, 'description parameters strict')).optional(),
  },
  'stream store instructions tool_choice parallel_tool_calls text temperature top_p truncation metadata user ' +
    'service_tier prompt_cache_key prompt_cache_retention safety_identifier',
);

const isAssistants = (item) => item?.role === 'assistant' || item?.type === 'function_call';

function checkItems(vendor: string, input) {
  for (const [index, { type, id, call_id, encrypted_content }] of input.entries()) {
    const [before, after] = [input.slice(0, index), input.slice(index + 1)];
    const stored = type === 'item_reference' || (type === 'reasoning' && id && !encrypted_content);
    demand(
      !stored,
      `Item with id '${id}' not found. Items are not persisted when \`store\` is set to false.`,
      404,
    );
    const answers = (other) => other.call_id === call_id && other.type !== type;
    if (type === 'function_call')
      demand(after.some(answers), `No tool output found for function call ${call_id}.`);
    if (type === 'function_call_output')
      demand(before.some(answers), `No tool call found for function call output with call_id ${call_id}.`);
    if (type === 'reasoning' && encrypted_content) {
      const sealed = Buffer.from(encrypted_content, 'base64').toString();
      demand(
        sealed.startsWith(`${vendor} ${id ?? ''}`),
        `The encrypted content for item ${id} could not be verified.`,
      );
    }
  }
}

/** xAI asks none of this. */
function checkPairs(input) {
  const ids = input.flatMap(({ id }) => id ?? []);
  demand(new Set(ids).size === ids.length, 'Duplicate item found. Remove duplicate items from your input.');
  for (const [index, { type = 'message', id }] of input.entries()) {
    if (type === 'reasoning') {
      const next = input.slice(index).find((later) => later.type !== 'reasoning');
      demand(
        isAssistants(next),
        `Item '${id}' of type 'reasoning' was provided without its required following item.`,
      );
    }
    if (!id) continue;
    const prefix = { message: 'msg', reasoning: 'rs' }[type] ?? 'fc';
    demand(
      id.startsWith(prefix),
      `Invalid 'input[${index}].id': '${id}'. Expected an ID that begins with '${prefix}'.`,
    );
    const [, reasoning] = id.split(AFTER);
    demand(
      !reasoning || ids.includes(reasoning),
      `Item '${id}' of type '${type}' was provided without its required 'reasoning' item: '${reasoning}'.`,
    );
  }
}

export function checkResponses(vendor: 'openai' | 'azure' | 'xai', request) {
  const { model, input, tools = [], reasoning, include } = schema.parse(request);
  checkItems(vendor, input);
  if (vendor === 'xai') return checkUnicode(request);
  checkPairs(input);
  tools.forEach(checkOpenAiFunction);
  if (!/^gpt-[34]/.test(model)) return;
  demand(!reasoning?.effort, "Unsupported parameter: 'reasoning.effort' is not supported with this model.");
  demand(
    !include?.includes('reasoning.encrypted_content'),
    'Encrypted content is not supported with this model.',
  );
}
