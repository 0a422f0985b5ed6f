import type { PiContent } from '../protocol.js';
import { ask, giveUp } from './server.js';

/** The calls of the agent's tools that carry out one of pi's. */
export class Steps {
  /** What came beside their results for the model to know, such as a project's instructions. */
  readonly notes: PiContent[] = [];

  constructor(
    readonly callId: string,
    private readonly hand: unknown,
  ) {}

  /** Rejects with the tool's error. */
  async take(name: string, input: Record<string, unknown>): Promise<PiContent> {
    const { callId, hand } = this;
    const { content, isError } = await ask('execute', { callId, name, input: { ...input, hand } }).catch(
      giveUp,
    );
    const [result = { type: 'text', text: '' }, ...notes] = content;
    this.notes.push(...notes);
    if (isError) throw new Error(result.type === 'text' ? result.text : `${name} failed.`);
    return result;
  }
}

export function saying(text: string): PiContent[] {
  return [{ type: 'text', text }];
}
