// What a server and a `cuttle worker` ask of each other, over the WebSocket that the worker opens.

import * as z from 'zod';
import { Link, type MethodsOf } from '../../net/link.js';
import type { Channel } from '../../net/link-channels.js';
import type { StreamStep } from '../../net/link-streams.js';
import type { VisitRequest } from '../../runner/visit-protocol.js';
import { resultContent } from '../../wire/content.js';
import { MAX_STEP_DESCRIPTION, PREPARATION_STEPS } from '../../wire/diagnosis.js';
import { isId } from '../../wire/ids.js';
import type { AttachedStore } from '../../wire/memory.js';
import { list, text } from '../../wire/parse.js';
import { MAX_SKILLS } from '../../wire/skills.js';
import { nextOutput } from '../hand.js';
import { MAX_INSTRUCTIONS } from '../mcp-tools.js';
import { MAX_CANDIDATES } from '../memory/readings.js';
import { memoryBatch } from '../memory/schemas.js';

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
  isForScript: z.boolean().optional(),
  threads: z.object({ ids, logLength: z.int() }).optional(),
});

const outcome = z.object({
  content: resultContent,
  isError: z.boolean(),
  fault: z.string().max(10_000).optional(),
  shellLost: z.literal(true).optional(),
  remarks: z.array(z.string()).optional(),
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

const attachedStore: z.ZodType<AttachedStore> = z.object({
  type: z.literal('memory_store'),
  memory_store_id: id,
  access: z.enum(['read_write', 'read_only']),
  instructions: z.string().nullable(),
  name: z.string(),
  description: z.string(),
  mount_path: z.string().regex(/^\/mnt\/memory\/[a-z0-9-]+$/),
});

const listedMemory = z.object({
  version_id: id,
  path: z.string(),
  sha256: z.string(),
  size: z.int(),
  updated_at: z.string(),
});

const ofStore = z.object({ handId: id, storeId: id });
const versionIds = list(id, 0, MAX_CANDIDATES);
/** What a job wrote is saved under a random name, and may be of no thread. */
const plainName = z.string().regex(/^[\w-]{0,100}$/);
const thread = z.object({ sessionId: id, threadId: plainName });
const saver = thread.extend({
  id: plainName,
  open: ids,
  edited: z.string().optional(),
  isGuess: z.boolean().optional(),
});

/** After the first, these are the methods of `HandStores`. */
const MEMORY_METHODS = {
  memoryStores: { params: z.object({ handId: id }), result: z.array(attachedStore) },
  memoryList: {
    params: ofStore.extend({ since: z.string().optional() }),
    result: z.object({ asOf: z.string(), memories: z.array(listedMemory) }).optional(),
  },
  memoryTexts: { params: ofStore.extend({ versionIds }), result: z.array(z.tuple([id, z.string()])) },
  /** `generation` is by the worker's own count. */
  memorySave: {
    params: ofStore.extend({ generation, batch: memoryBatch, saver }),
    result: z.array(z.string()),
  },
  memoryNotes: { params: z.object({ handId: id, callId: plainName }), result: z.array(z.string()) },
  memoryKnown: {
    params: z.object({ handId: id, thread }),
    result: z.object({ beginning: z.string(), versionIds: z.array(id) }),
  },
  memoryRead: { params: ofStore.extend({ versionIds, thread }), result: nothing },
};

const SERVER_METHODS = {
  ...MEMORY_METHODS,
  identify: { params: z.object({ protocol: z.int() }), result: z.object({ environmentId: id }) },
  /** A worker with no `tools` runs sandboxes. `gone` are those of its hands that it should erase. */
  join: {
    params: z.object({
      workerId: id,
      name: text(1, 256),
      tools: tools.optional(),
      instructions,
      hands: ids,
      /** Unset by a worker that is too old to know more than the fields of the hosted tools, or to serve a script. */
      takesOwnFields: z.boolean().optional(),
      /** Unset by a worker that is too old to mount memory stores. */
      mountsMemory: z.boolean().optional(),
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
