import type { EnvironmentConfig } from '../wire/environments.js';
import type { MountedFile } from '../wire/file-resources.js';
import type { AttachedStore } from '../wire/memory.js';
import type { Repository } from '../wire/resources.js';
import type { PinnedSkill } from '../wire/skills.js';

/** A hand as one session holds it. */
export interface HeldHand {
  name: string;
  id: string;
  recipe: Recipe;
  /** Set if it was made for another session. */
  borrowed?: boolean;
  /** For a grader: the id of the hand of which this is a disposable copy, or, if none can be made, that it may only read. */
  copyOf?: string;
  readOnly?: boolean;
}

/** All that is needed to build a hand's sandbox again. */
export interface Recipe {
  environmentId: string;
  /** The environment's name and description, for the model. */
  description: string;
  config: EnvironmentConfig;
  mcpHosts: string[];
  vaultIds: string[];
  skills?: PinnedSkill[];
  resources: Repository[];
  /** Oldest first. Unlike the rest, they can change, and then the hand's row has the latest. */
  files?: MountedFile[];
  memoryStores?: AttachedStore[];
}
