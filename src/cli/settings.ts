// What a command is given in flags, variables and the config file. A mistake in any of them is a usage error.

import { readSecret } from '../base/read-secret.js';
import { readSettings, type Settings } from '../config/settings.js';
import { messageOf } from '../wire/errors.js';
import { EXIT, Failure } from './exit.js';

export type Flags = Record<string, string | undefined>;

export function settingsFromFlags(flags: Flags, env = process.env): Settings {
  try {
    return readSettings(flags, env);
  } catch (error) {
    throw misuse(error);
  }
}

/** A secret that has no flag: the value of its variable, or of that variable's `_FILE` form. */
export function secretFromVariable(variable: string): string | undefined {
  try {
    return readSecret(process.env, variable);
  } catch (error) {
    throw misuse(error);
  }
}

/** For work that does nothing but read what was given. */
export async function asUsageError<Value>(read: () => Value | Promise<Value>): Promise<Value> {
  try {
    return await read();
  } catch (error) {
    throw misuse(error);
  }
}

function misuse(error: unknown): Failure {
  return new Failure(messageOf(error), EXIT.usage);
}
