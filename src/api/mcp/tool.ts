import type { ContentBlock, ToolAnnotations } from '@modelcontextprotocol/server';
import * as z from 'zod';
import { isId } from '../../wire/ids.js';
import type { RouteClient } from './route-client.js';

/** Clients give up on a call after 60 seconds. */
const MAX_SECONDS = 50;
export const USUAL_SECONDS = 45;
/** How much text one result carries. Clients refuse or cut much more. */
export const MAX_TEXT = 40_000;

/** It goes into a route's path, so it may be nothing but an id. */
export const id = z.string().refine(isId, 'Not an id');
export const words = z.string().regex(/\S/, 'Must not be blank');
export const sessionId = id.describe('From start_task');
export const timeoutSeconds = z.number().min(0).max(MAX_SECONDS).default(USUAL_SECONDS);

export const READS: ToolAnnotations = { readOnlyHint: true, openWorldHint: false };
/** An agent or a command can do whatever its tools and its network allow. */
export const SETS_TO_WORK: ToolAnnotations = {
  readOnlyHint: false,
  destructiveHint: true,
  openWorldHint: true,
};

export interface ToolContext {
  api: RouteClient;
  /** Aborts when the client hangs up. */
  signal: AbortSignal;
  /** Tells the client what is going on, if it asked to be told. */
  report(message: string): void;
  /** Adds what JSON cannot hold to the result. */
  attach(block: ContentBlock): void;
}

export interface Tool<Input extends z.ZodObject = z.ZodObject, Output extends z.ZodObject = z.ZodObject> {
  name: string;
  title: string;
  description: string;
  annotations: ToolAnnotations;
  inputSchema: Input;
  outputSchema: Output;
  run(input: z.output<Input>, context: ToolContext): Promise<z.output<Output>>;
}

export function tool<Input extends z.ZodObject, Output extends z.ZodObject>(
  definition: Tool<Input, Output>,
): Tool<Input, Output> {
  return definition;
}
