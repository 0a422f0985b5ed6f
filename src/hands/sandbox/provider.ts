import type { Duplex } from 'node:stream';
import type { KeeperStep } from '../../runner/keeper.js';
import type { Recipe } from '../../session/held-hand.js';
import type { CloudConfig } from '../../wire/environments.js';
import type { MountPoint } from '../mounts/mount.js';

/** A way to run the runner in isolation. Its sandboxes outlive the server that made them. */
export interface SandboxProvider {
  /** Rejects, saying how to fix it, if this machine cannot make sandboxes. */
  check(): Promise<void>;
  /** Why it cannot build such a sandbox, if it cannot, and what to do about that. */
  refusalOf(config: CloudConfig): string | undefined;
  /** What a new hand of this environment is to keep as its recipe's `system`. Absent if it has no use for one. */
  systemFor?(config: CloudConfig): Promise<string> | undefined;
  /** What its sandboxes lack on this machine, if anything, and on the next line how to mend that. */
  shortfall?(): Promise<string | undefined>;
  /** Builds a sandbox from a recipe, and starts its runner. It sees the packages of `layer`, and cannot change them. */
  provision(recipe: Recipe, layer?: string, points?: MountPoint[], files?: SavedFiles): Promise<Sandbox>;
  /** Builds one with no layer, for any recipe with that `system`. Absent if its sandboxes depend on more of their recipes. */
  spare?(points: MountPoint[], system?: string): Promise<Sandbox>;
  /** Set if every node sees the same sandboxes, so that one can take over another's. */
  isShared?: boolean;
  /** Absent if it cannot keep packages. */
  layers?: Layers;
  /** Absent if it cannot keep the files of a sandbox that has ended. */
  kept?: KeptFiles;
  /** A handle on a sandbox that was provisioned earlier, alive or not. */
  sandbox(id: string): Sandbox;
  /** The ids of all that are provisioned and not yet destroyed. */
  list(): Promise<string[]>;
  /** Absent if its sandboxes' files are not on the server's own disk. */
  diskUse?(): Promise<DiskUse>;
  /** Reports sandboxes that pass a limit which the provider cannot enforce by itself. Returns the way to stop. */
  watch(onExcess: (sandboxId: string, reason: string) => void): () => void;
}

/** `id` is that of a sandbox, or of the hand whose files are kept. */
export type DiskUse = { id: string; bytes: number }[];

export interface Sandbox {
  id: string;
  /** For the user, if it was not built quite as its recipe says. */
  warning?: string;
  /** Set if it has the `files` that it was provisioned with, so that they need no restoring. */
  isResumed?: boolean;
  /** A channel to the runner, or nothing if the sandbox is dead. */
  connect(): Promise<Duplex | undefined>;
  /** The way to fill its read-only mount points. Absent if it has none, and then nothing can be mounted. */
  keeper?(): Promise<Keeper>;
  /** Ends its processes and removes its files, unless its provider can `keep` them. Harmless to repeat. */
  destroy(keep?: FilesToKeep): Promise<void>;
}

/** A hand's files, as of the checkpoint with this root. */
export interface SavedFiles {
  handId: string;
  root: string;
}

export interface FilesToKeep extends SavedFiles {
  /** From the runner, for the next one's standard input. */
  handover: Buffer;
}

/** Any of them may go at any time, since a checkpoint has the same. */
export interface KeptFiles {
  list(): SavedFiles[];
  remove(isUnwanted: (files: SavedFiles) => boolean): Promise<void>;
}

export interface Keeper {
  /** One at a time. */
  take(step: KeeperStep): Promise<string>;
  close(): void;
}

/** Where a layer has the packages that are not the system's. */
export const PACKAGES_DIR = '/opt/packages';

/** Installed packages, kept for later sandboxes. A layer's name is up to 64 lower-case letters and digits. */
export interface Layers {
  /** Names what the recipe's sandboxes are made of before any layer, so that a change to that outdates its layers. */
  baseOf(recipe: Recipe): Promise<string>;
  /** A sandbox that can write `PACKAGES_DIR`, and run apt if the recipe has apt packages. It is destroyed as any other is. */
  builder(recipe: Recipe): Promise<Builder>;
  list(): Promise<string[]>;
  /** Leaves a layer that a sandbox still uses. */
  remove(layer: string): Promise<void>;
}

export interface Builder extends Sandbox {
  /** Keeps what has been installed, whole or not at all. */
  keep(layer: string): Promise<void>;
}
