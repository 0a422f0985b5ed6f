import * as z from 'zod';
import type { ToolDefinition } from '../../model/model.js';
import type { ThreadDraft } from '../../session/rules/draft.js';
import { textContent } from '../../wire/content.js';
import { describeIssues } from '../../wire/parse.js';
import type { Run } from '../run.js';

/** A tool that acts on the session itself. Clients see what it does, and no call. */
export interface TeamTool {
  definition: ToolDefinition;
  /** Resolves once a `harness.result` is logged under the key. It is not called if one is. */
  perform(run: Run, input: Record<string, unknown>, key: string): Promise<void>;
}

/** The call is refused, and the model is told this. */
export class ToolRefusal extends Error {}

export function definitionOf(name: string, description: string, parameters: z.ZodObject): ToolDefinition {
  const { properties, required } = z.toJSONSchema(parameters, { io: 'input' });
  return { name, description, input_schema: { type: 'object', properties, required } };
}

/** A tool whose effect and result are one commit, so that no crash can repeat it. `act` may refuse before it changes anything. */
export function atomicTool<Parameters extends z.ZodObject>(
  name: string,
  description: string,
  parameters: Parameters,
  act: (thread: ThreadDraft, input: z.output<Parameters>) => string,
): TeamTool {
  const outcome = (thread: ThreadDraft, given: Record<string, unknown>): [text: string, isError: boolean] => {
    // Models write null, or nothing, for a field that they mean to leave out.
    const input = parameters.safeParse(
      Object.fromEntries(Object.entries(given).filter(([, value]) => (value ?? '') !== '')),
    );
    if (!input.success) return [`${name}: ${describeIssues(input.error)}`, true];
    try {
      return [act(thread, input.data), false];
    } catch (error) {
      if (!(error instanceof ToolRefusal)) throw error;
      return [`${name}: ${error.message}`, true];
    }
  };
  return {
    definition: definitionOf(name, description, parameters),
    async perform(run, input, key) {
      await run.commit((thread) => {
        const [text, is_error] = outcome(thread, input);
        thread.append({ type: 'harness.result', content: textContent(text), is_error, key });
      });
    },
  };
}
