// What the server and the program around pi say to each other. Messages are in pi's own shape.

import * as z from 'zod';

const text = z.object({ type: z.literal('text'), text: z.string() });
const image = z.object({ type: z.literal('image'), data: z.string(), mimeType: z.string() });
const result = z.object({
  content: z.array(z.discriminatedUnion('type', [text, image])),
  isError: z.boolean(),
});
const tool = z.object({
  name: z.string(),
  description: z.string(),
  input_schema: z.looseObject({ type: z.literal('object'), properties: z.record(z.string(), z.unknown()) }),
});

/** What the program posts to the gateway, by path. */
export const QUESTIONS = {
  /** The next response. The messages are the log's. */
  respond: z.object({ system: z.string(), tools: z.array(tool) }),
  aside: z.object({ system: z.string(), prompt: z.string() }),
  /** A step of one of pi's own calls. */
  execute: z.object({ callId: z.string(), name: z.string(), input: z.record(z.string(), z.unknown()) }),
  report: result.extend({ callId: z.string() }),
  /** The result of a call of one of the agent's tools. */
  result: z.object({ callId: z.string() }),
  summary: z.object({ text: z.string(), before: z.int().optional() }),
};

export type Question<Path extends keyof typeof QUESTIONS> = z.input<(typeof QUESTIONS)[Path]>;

export interface Answers {
  respond: PiReply;
  aside: PiReply;
  execute: PiResult;
  report: null;
  result: PiResult;
  summary: never;
}

export type PiResult = z.output<typeof result>;
export type PiContent = PiResult['content'][number];

export interface PiReply {
  role: 'assistant';
  content: (z.output<typeof text> | { type: 'toolCall'; id: string; name: string; arguments: unknown })[];
  stopReason: 'stop' | 'toolUse' | 'length' | 'error';
  errorMessage?: string;
  usage?: { input: number; output: number; cacheRead: number; cacheWrite: number };
  /** In the log. A summary can end before any message that has one. */
  position?: number;
}

export type PiMessage =
  | PiReply
  | { role: 'user'; content: PiContent[]; position?: number }
  | (PiResult & { role: 'toolResult'; toolCallId: string; toolName?: string; position?: undefined });

/** What the program is given on its standard input. Until then it knows of no session. */
export interface Job {
  model: { id: string; contextWindow: number };
  /** To follow pi's own prompt. */
  system: string;
  /** The names of pi's own tools to offer, and of the agent's others. */
  ownTools: string[];
  otherTools: string[];
  summary?: string;
  messages: PiMessage[];
  isReplaying: boolean;
}
