import type { CloudConfig, EnvironmentConfig } from '../wire/environments.js';
import type { MountedFile } from '../wire/file-resources.js';
import type { AttachedStore } from '../wire/memory.js';
import type { Privacy } from '../wire/privacy.js';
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
  /** The build of a system that its sandboxes are made from, where the provider has such things. */
  system?: string;
  mcpHosts: string[];
  vaultIds: string[];
  /** That of the session for which it was made. */
  privacy?: Privacy;
  /** Set if it was made for a trial. It then changes no memory store and no repository, and is never shared. */
  isTrial?: true;
  skills?: PinnedSkill[];
  resources: Repository[];
  /** In a grader's copy, which has no tokens: the origins of the repositories that its files came from. */
  copiedOrigins?: string[];
  /** Oldest first. Unlike the rest, they can change, and then the hand's row has the latest. */
  files?: MountedFile[];
  memoryStores?: AttachedStore[];
}

/** What follows from the kind of a hand. Code asks for the trait that it means, and not for the environment's type. */
export interface HandTraits {
  /** What runs its calls: a sandbox of the server's, a worker on the user's machine, or the program that embeds Cuttle. */
  runsOn: 'sandbox' | 'worker' | 'program';
  /** Whether its checkpoints are on the server, so that its files can be browsed, and copied for a fork or a grader. */
  serverKeepsFiles: boolean;
  /** Whether the server puts uploads, repositories, memory stores and skills in it, at paths that it knows. */
  serverMounts: boolean;
  /** Whether its traffic goes through the server's proxy, which can give it the secrets of vaults. */
  serverProxiesTraffic: boolean;
  /** The image, packages and setup commands, if it runs on a sandbox. */
  sandbox?: CloudConfig;
  /** The name under which the program gave it, if it runs on the program. */
  programHand?: string;
}

/** Takes a recipe, or the environment that one would be made from. */
export function traitsOf({ config }: Pick<Recipe, 'config'>): HandTraits {
  if (config.type === 'cloud')
    return {
      runsOn: 'sandbox',
      serverKeepsFiles: true,
      serverMounts: true,
      serverProxiesTraffic: true,
      sandbox: config,
    };
  const runsOn = config.hand === undefined ? 'worker' : 'program';
  return {
    runsOn,
    serverKeepsFiles: false,
    serverMounts: false,
    serverProxiesTraffic: false,
    programHand: config.hand,
  };
}

/** Whether its first sandbox is given files before any call: those of repositories, or whatever setup commands make. */
export function startsWithFiles(recipe: Recipe): boolean {
  return recipe.resources.length > 0 || Boolean(traitsOf(recipe).sandbox?.setup?.length);
}

/** Whether it is a copy that goes when its thread's turn ends. Its files are not the session's. */
export function isDisposable(hand: HeldHand): hand is HeldHand & { copyOf: string } {
  return hand.copyOf !== undefined;
}
