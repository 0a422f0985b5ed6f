import type * as Memories from '@anthropic-ai/sdk/resources/beta/memory-stores/memories';
import type { BetaManagedAgentsMemoryStore } from '@anthropic-ai/sdk/resources/beta/memory-stores/memory-stores';
import type * as Versions from '@anthropic-ai/sdk/resources/beta/memory-stores/memory-versions';
import * as z from 'zod';
import { ApiError, type ErrorEnvelope } from './errors.js';
import { metadataParams, metadataPatch } from './metadata.js';
import { flag, integer, pageParams, timeBounds } from './paging.js';
import { resourceName, text } from './parse.js';
import { precondition } from './preconditions.js';

export type MemoryStore = BetaManagedAgentsMemoryStore;
export type Memory = Memories.BetaManagedAgentsMemory;
export type MemoryListItem = Memories.BetaManagedAgentsMemoryListItem;
export type MemoryView = Memories.BetaManagedAgentsMemoryView;
export interface MemoryVersion extends Omit<Versions.BetaManagedAgentsMemoryVersion, 'redacted_by'> {
  redacted_by?: Versions.BetaManagedAgentsActor | null;
}
export type MemoryActor = Versions.BetaManagedAgentsAPIActor | Versions.BetaManagedAgentsSessionActor;

export const MAX_MEMORIES = 2000;
const MAX_CONTENT_BYTES = 102_400;
const MAX_PATH_BYTES = 1024;
const MAX_SEGMENTS = 20;
const MAX_FULL_PAGE = 20;

const storeName = resourceName(255).regex(/^\P{Cc}*$/u, 'Must have no control characters');
const description = text(0, 1024).nullish();

export const storeCreate = z.strictObject({ name: storeName, description, metadata: metadataParams });
export const storeUpdate = z.strictObject({
  name: storeName.nullish(),
  description,
  metadata: metadataPatch,
  precondition,
});
export const storeListQuery = z.strictObject({
  ...pageParams(20, 100),
  ...timeBounds,
  include_archived: flag,
});

function pathProblem(path: string): string | undefined {
  if (Buffer.byteLength(path) > MAX_PATH_BYTES) return 'Must be at most 1,024 bytes';
  const [root, ...segments] = path.split('/');
  if (root !== '' || segments.length === 0) return 'Must start with "/"';
  if (segments.length > MAX_SEGMENTS) return `Must have at most ${MAX_SEGMENTS} segments`;
  if (segments.some((segment) => /^\.{0,2}$/.test(segment))) return 'Must have no empty, "." or ".." segment';
  if (/[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/u.test(path)) return 'Must have no control or format characters';
  return path === path.normalize('NFC') ? undefined : 'Must be in Unicode Normalization Form C';
}

function contentProblem(content: string): string | undefined {
  if (Buffer.byteLength(content) > MAX_CONTENT_BYTES) return 'Must be at most 102,400 bytes';
  return content.isWellFormed() ? undefined : 'Must have no lone surrogate, which UTF-8 cannot hold';
}

function prefixProblem(prefix: string): string | undefined {
  if (!prefix.endsWith('/')) return 'Must end with "/"';
  return prefix === '/' ? undefined : pathProblem(prefix.slice(0, -1));
}

function checkedBy(problemOf: (value: string) => string | undefined): z.ZodString {
  return z.string().superRefine((value, context) => {
    const problem = problemOf(value);
    if (problem) context.addIssue(problem);
  });
}

const path = checkedBy(pathProblem);
const content = checkedBy(contentProblem);
const sha256 = z.string().regex(/^[0-9a-f]{64}$/, 'Must be 64 lowercase hexadecimal characters');
const view = z.enum(['basic', 'full']);

export const memoryCreate = z.strictObject({ path, content });
export const memoryUpdate = z.strictObject({
  path: path.nullish(),
  content: content.nullish(),
  precondition: z.strictObject({ type: z.literal('content_sha256'), content_sha256: sha256 }).nullish(),
});
export const writeQuery = z.strictObject({ view: view.default('basic') });
export const readQuery = z.strictObject({ view: view.default('full') });
export const deleteQuery = z.strictObject({ expected_content_sha256: sha256.optional() });

const listParams = { ...pageParams(20, 100), view: view.default('basic') };

export const memoryListQuery = z.strictObject({
  ...listParams,
  path_prefix: checkedBy(prefixProblem).default('/'),
  depth: integer.pipe(z.literal([0, 1], 'Must be 0 or 1')).default(0),
});

const idFilter = z
  .string()
  .regex(/^\w{1,80}$/, 'Not an id')
  .optional();

export const memoryVersionListQuery = z.strictObject({
  ...listParams,
  ...timeBounds,
  memory_id: idFilter,
  operation: z.enum(['created', 'modified', 'deleted']).optional(),
  session_id: idFilter,
  api_key_id: idFilter,
  service_account_id: idFilter,
});

export const storeResource = z.strictObject({
  type: z.literal('memory_store'),
  memory_store_id: z.string(),
  access: z.enum(['read_write', 'read_only']).nullish(),
  instructions: text(0, 4096).nullish(),
});

/** A store as a session has it. Its name and description are those of that moment. */
export interface AttachedStore {
  type: 'memory_store';
  memory_store_id: string;
  access: 'read_write' | 'read_only';
  instructions: string | null;
  name: string;
  description: string;
  mount_path: string;
}

export type StoreCreate = z.output<typeof storeCreate>;
export type StoreUpdate = z.output<typeof storeUpdate>;
export type MemoryCreate = z.output<typeof memoryCreate>;
export type MemoryUpdate = z.output<typeof memoryUpdate>;
export type MemoryListQuery = z.output<typeof memoryListQuery>;
export type VersionListQuery = z.output<typeof memoryVersionListQuery>;

export function pageSize(query: { limit: number; view: MemoryView }): number {
  return query.view === 'full' ? Math.min(query.limit, MAX_FULL_PAGE) : query.limit;
}

/** Memories have two types of 409 of their own. */
export class MemoryConflict extends ApiError {
  constructor(
    message: string,
    private readonly fields:
      | Memories.BetaManagedAgentsMemoryPathConflictErrorObject
      | Memories.BetaManagedAgentsMemoryPreconditionFailedErrorObject,
  ) {
    super(409, message);
  }

  override envelope(requestId: string): ErrorEnvelope {
    return { ...super.envelope(requestId), error: { ...this.fields, message: this.message } };
  }
}
