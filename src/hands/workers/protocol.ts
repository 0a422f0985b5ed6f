// What a server and a `cuttle worker` ask of each other, over the WebSocket that the worker opens.

import * as z from 'zod';
import { Link, type MethodsOf } from '../../net/link.js';
import type { Channel } from '../../net/link-channels.js';
import type { StreamStep } from '../../net/link-streams.js';
import type { VisitRequest } from '../../runner/visit-protocol.js';
import { resultContent } from '../../wire/content.js';
import { MAX_STEP_DESCRIPTION, PREPARATION_STEPS } from '../../wire/diagnosis.js';
import { isId } from '../../wire/ids.js';
import { list, text } from '../../wire/parse.js';
import { MAX_SKILLS } from '../../wire/skills.js';
import { nextOutput } from '../hand.js';
import { MAX_INSTRUCTIONS } from '../mcp-tools.js';

export const LINK_PATH = '/v1/worker_link';
/** Rises with any change that the other end could not follow. */
export const WORKER_PROTOCOL = 1;

const MAX_TOOLS_BYTES = 1024 * 1024;
const YEAR_MS = 365 * 86_400_000;

const id = z.string().refine(isId);
const ids = list(id, 0, 100_000);
const generation = z.int().min(1).max(10_000_000);
const nothing = z.object({});

const call = z.object({
  id,
  sessionId: id,
  threadId: id,
  epoch: z.int(),
  generation: generation.optional(),
  open: ids,
  caller: z
    .string()
    .regex(/^[\w.-]{1,200}$/)
    .optional(),
  isGuest: z.boolean().optional(),
});

const outcome = z.object({
  content: resultContent,
  isError: z.boolean(),
  fault: z.string().max(10_000).optional(),
  shellLost: z.literal(true).optional(),
});

/** As an MCP server listed them. */
const tools = list(z.unknown(), 0, 1000).refine(
  (listed) => JSON.stringify(listed).length <= MAX_TOOLS_BYTES,
  'May hold at most 1 MB',
);

const instructions = z.string().max(MAX_INSTRUCTIONS).optional();

const projectNote = z.string().max(400_000).optional();

const sandbox = z.object({
  generation,
  saved: ids,
  savedGeneration: generation.nullish(),
  ending: z.string().max(10_000).optional(),
  keepsShells: z.boolean().optional(),
  lacksFiles: z.boolean().optional(),
  projectNotes: z.object({ instructions: projectNote, skills: projectNote }).optional(),
  /** Unset by a worker that is too old to know of a call's `env`. */
  setsVariables: z.boolean().optional(),
  /** What went wrong in setting it up. */
  problems: z.array(z.string().max(100_000)).max(20).optional(),
  provisioned: z.object({ ms: z.int().min(0), restored: z.boolean(), after_loss: z.boolean() }).optional(),
});

const stepUnderWay = z.object({
  step: z.enum(PREPARATION_STEPS),
  description: z.string().max(MAX_STEP_DESCRIPTION),
  ms: z.int().min(0).max(YEAR_MS),
});

const SERVER_METHODS = {
  identify: { params: z.object({ protocol: z.int() }), result: z.object({ environmentId: id }) },
  /** A worker with no `tools` runs sandboxes. `gone` are those of its hands that it should erase. */
  join: {
    params: z.object({
      workerId: id,
      name: text(1, 256),
      tools: tools.optional(),
      instructions,
      hands: ids,
      /** Unset by a worker that is too old to know more than the fields of the hosted tools. */
      takesOwnFields: z.boolean().optional(),
    }),
    result: z.object({ gone: ids }),
  },
  advertise: { params: z.object({ tools, instructions }), result: nothing },
  skills: {
    params: z.object({ handId: id }),
    result: z.object({
      skills: list(z.object({ folder: z.string().regex(/^[\w-][\w.-]*$/), contentId: id }), 0, MAX_SKILLS),
    }),
  },
  /** One piece of a skill's tar. Past the last, it is empty. */
  skillPiece: {
    params: z.object({ handId: id, contentId: id, index: z.int().min(0) }),
    result: z.union([z.object({ base64: z.string() }), z.object({ damaged: z.literal(true) })]),
  },
  /** What a call waits for. A worker need not say, and waits for no answer. */
  preparing: { params: z.object({ request: z.int(), step: stepUnderWay.optional() }), result: nothing },
  /** The call has no effect before this is answered. */
  starting: { params: z.object({ request: z.int(), sandbox }), result: nothing },
};

const WORKER_METHODS = {
  execute: {
    params: z.object({
      request: z.int(),
      handId: id,
      name: z.string(),
      input: z.record(z.string(), z.unknown()),
      env: z.record(z.string(), z.string()).optional(),
      call,
    }),
    result: outcome,
  },
  cancel: { params: z.object({ handId: id, call }), result: outcome },
  /** An older worker refuses this, and its calls have no live output. */
  output: {
    params: z.object({ handId: id, id, sessionId: id, threadId: id, generation, offset: z.int().min(0) }),
    result: nextOutput,
  },
  checkpoint: {
    params: z.object({ handId: id, generation, calls: ids }),
    result: z.object({ failed: z.string().max(10_000).optional(), tooDeep: z.boolean().optional() }),
  },
  /** Carries a stream. The runner checks its request. */
  visit: {
    params: z.object({
      handId: id,
      request: z.custom<VisitRequest>((given) => typeof given === 'object'),
      presence: z.enum(['wakes', 'stays', 'peeks']),
    }),
    result: z.undefined(),
  },
  erase: { params: z.object({ handId: id }), result: nothing },
};

export type ServerMethods = MethodsOf<typeof SERVER_METHODS>;
export type WorkerMethods = MethodsOf<typeof WORKER_METHODS, { visit: StreamStep }>;
export type LinkToWorker = Link<ServerMethods, WorkerMethods>;
export type LinkToServer = Link<WorkerMethods, ServerMethods>;
export type WorkerResult = z.output<typeof outcome>;
export type WorkerSandbox = z.output<typeof sandbox>;

export function linkToWorker(channel: Channel, silenceMs: number): LinkToWorker {
  return new Link<ServerMethods, WorkerMethods>(channel, {
    silenceMs,
    schemas: { ours: SERVER_METHODS, theirs: WORKER_METHODS },
  });
}

export function linkToServer(channel: Channel, silenceMs: number): LinkToServer {
  return new Link<WorkerMethods, ServerMethods>(channel, {
    silenceMs,
    schemas: { ours: WORKER_METHODS, theirs: SERVER_METHODS },
  });
}
