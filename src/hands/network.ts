import type { Duplex } from 'node:stream';
import type { SessionError } from '../wire/events.js';
import type { HandRecord } from './hand.js';

/** Git's configuration includes this file of `SETTINGS_DIR`, if a hand has it. */
export const HAND_GIT_CONFIG = 'hand.gitconfig';

/** A sandbox's only way out. */
export interface Network {
  of(hand: HandRecord): Promise<HandNetwork>;
}

/** What programs in a sandbox need in order to use the proxy. None of it is secret, or says whose sandbox it is. */
export interface NetworkSettings {
  files: Record<string, string>;
  env: Record<string, string>;
}

export interface HandNetwork extends NetworkSettings {
  accept(connection: Duplex): void;
  /** Asked before each byte goes out, since a node that was frozen hears of its sandboxes before its timers. */
  mayPass?(): boolean;
  /** The variables that stand in for secrets, as of now. */
  placeholders(): Promise<Record<string, string>>;
  warnings(): Promise<SessionError[]>;
}
