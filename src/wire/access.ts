// Cuttle's own routes for workspaces and keys.

import * as z from 'zod';
import type { Actor } from './actors.js';
import { isId } from './ids.js';
import { flag, pageParams } from './paging.js';
import { resourceName } from './parse.js';
import type { Timestamp } from './time.js';

export const KEY_PREFIX = 'cuttle_';

const role = z.enum(['admin', 'member', 'read_only']);
export type KeyRole = z.output<typeof role>;

const id = z.string().refine(isId, 'Not an id');

export const workspaceCreate = z.strictObject({ name: resourceName(256) });
export const workspaceListQuery = z.strictObject({ ...pageParams(20, 1000), include_archived: flag });

export const keyCreate = z.strictObject({
  name: resourceName(256),
  workspace_id: z.string().optional(),
  role: role.default('member'),
  requests_per_minute: z.int32().positive().nullish(),
});
export const environmentKeyCreate = z.strictObject({ name: resourceName(256).default('worker') });
export const keyListQuery = workspaceListQuery.extend({ workspace_id: id.optional() });

export type KeyCreate = z.output<typeof keyCreate>;

export interface SignInLink {
  type: 'sign_in_link';
  url: string;
  expires_at: Timestamp;
}

/** Who is asking, and what a first screen needs to know of the server. */
export interface Identity {
  type: 'identity';
  key_id: string;
  actor: Actor;
  role: KeyRole | 'worker';
  workspace_id: string;
  /** If not, only the model `scripted` answers. */
  has_model_key: boolean;
}
