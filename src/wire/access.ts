// Cuttle's own routes for workspaces and keys.

import * as z from 'zod';
import type { Actor } from './actors.js';
import { isId } from './ids.js';
import { flag, pageParams } from './paging.js';
import { resourceName } from './parse.js';
import { normalizeTime, type Timestamp } from './time.js';

export const KEY_PREFIX = 'cuttle_';

export const role = z.enum(['admin', 'member', 'read_only']);
export type KeyRole = z.output<typeof role>;

const RANKS = { worker: 0, read_only: 1, member: 2, admin: 3 };

/** Whether `held` allows all that `wanted` does. */
export function includesRole(held: keyof typeof RANKS, wanted: keyof typeof RANKS): boolean {
  return RANKS[held] >= RANKS[wanted];
}

/** What a person has signed in to. */
export type SignInClient = 'console' | 'cli';

/** A workspace that a person is in, and their role there. */
export interface Membership {
  id: string;
  name: string;
  role: KeyRole;
}

const id = z.string().refine(isId, 'Not an id');

export const workspaceCreate = z.strictObject({ name: resourceName(256) });
export const workspaceListQuery = z.strictObject({ ...pageParams(20, 1000), include_archived: flag });

export const keyCreate = z.strictObject({
  name: resourceName(256),
  workspace_id: z.string().optional(),
  role: role.optional(),
  expires_at: z.iso.datetime({ offset: true }).transform(normalizeTime).nullish(),
  /** Whether it belongs to the person who makes it. By default it does, if a person makes it. */
  personal: z.boolean().optional(),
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
  /** Whether it is an admin of the default workspace. */
  is_server_admin: boolean;
  /** When the key, or the sign-in that it stands for, stops working. */
  expires_at: Timestamp | null;
  /** Those that a person's sign-in can switch between. An API key has none. */
  workspaces: Membership[];
  /** If not, only the model `scripted` answers. */
  has_model_key: boolean;
}
