import * as z from 'zod';
import { messageOf } from '../../wire/errors.js';

const NOT_FOUND = -32004;
const FAILED = -32603;

const message = z.object({
  id: z.union([z.number(), z.string()]).optional(),
  method: z.string().optional(),
  params: z.unknown().optional(),
  result: z.unknown().optional(),
  error: z.object({ message: z.string() }).optional(),
});

type Message = z.infer<typeof message>;

/** Codex tells a file that is not there from one that it cannot read. */
export class NotFound extends Error {}

/** Our end of one of Codex's two protocols. Each is JSON-RPC, but without the field that says so. */
export class Peer {
  private readonly asked = new Map<Message['id'], (answer: Message) => void>();

  constructor(
    private readonly send: (text: string) => void,
    private readonly serve: (method: string, params: unknown) => unknown,
  ) {}

  async call(method: string, params: unknown): Promise<unknown> {
    const id = this.asked.size;
    const { result, error } = await new Promise<Message>((answered) => {
      this.asked.set(id, answered);
      this.send(JSON.stringify({ id, method, params }));
    });
    if (error) throw new Error(`${method}: ${error.message}`);
    return result;
  }

  /** Rejects if the text is no message. */
  async hear(text: string): Promise<void> {
    const heard = message.parse(JSON.parse(text));
    const { id, method, params } = heard;
    if (method === undefined) return this.asked.get(id)?.(heard);
    const answer = await this.answer(method, params);
    if (id !== undefined) this.send(JSON.stringify({ id, ...answer }));
  }

  private async answer(method: string, params: unknown): Promise<object> {
    try {
      return { result: (await this.serve(method, params)) ?? {} };
    } catch (error) {
      return { error: { code: error instanceof NotFound ? NOT_FOUND : FAILED, message: messageOf(error) } };
    }
  }
}
