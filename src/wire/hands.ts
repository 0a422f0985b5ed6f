// Cuttle's own routes for the hands of a session.

import * as z from 'zod';
import { quote } from './errors.js';
import { type Repository, resourcesParams } from './resources.js';

/** The name by which a session holds its own hand. */
export const MAIN_HAND = 'main';
export const MAX_HANDS = 100;

export const handName = z
  .string()
  .regex(
    /^[a-z\d][\w-]{0,39}$/i,
    'Must be up to 40 letters, digits, "_" and "-", and begin with a letter or digit',
  );

/** What a model is told when it names a hand that it does not hold. */
export function noSuchHand(name: string, held: string[]): string {
  return `There is no hand named ${quote(name)}. There are: ${held.join(', ')}.`;
}

export const handAdd = z
  .strictObject({
    name: handName,
    environment_id: z.string().optional(),
    resources: resourcesParams.nullish(),
    hand_id: z.string().optional(),
  })
  .refine(({ environment_id, hand_id }) => (environment_id === undefined) !== (hand_id === undefined), {
    error: 'Give environment_id for a new hand, or hand_id for one that exists',
  })
  .refine(({ hand_id, resources }) => hand_id === undefined || !resources?.length, {
    path: ['resources'],
    error: 'A hand that exists keeps its own',
  });

export type HandAdd = z.output<typeof handAdd>;

export interface HandResource {
  type: 'hand';
  id: string;
  name: string;
  environment_id: string;
  /** The build that its sandboxes run on. Null where the provider has no systems. */
  system: string | null;
  resources: Repository[];
  vault_ids: string[];
}

/** How events name a tool. An SDK worker runs only the plain names, which are the main hand's sandbox tools. */
export function toolOnHand(hand: string, tool: string): string {
  return `${hand}/${tool}`;
}

export function splitToolName(name: string): { hand: string; tool: string } {
  const slash = name.indexOf('/');
  return { hand: slash === -1 ? MAIN_HAND : name.slice(0, slash), tool: name.slice(slash + 1) };
}

export const folderUploadQuery = z.strictObject({ hand: handName.default(MAIN_HAND) });

/** An archive that has become a hand's /workspace. */
export interface UploadedFolder {
  type: 'uploaded_folder';
  hand_id: string;
  /** The point of the log at which the hand has just these files. */
  event_id: string;
  /** Files and links. */
  files: number;
  size_bytes: number;
}
