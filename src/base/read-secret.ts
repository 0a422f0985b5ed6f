// Secrets in files, as secret managers mount them. No error repeats a path, in case it is a key that was put there by mistake.

import { readFileSync } from 'node:fs';

/** The value of `variable`, or else what is in the file that `variable_FILE` names. An empty variable counts as none. */
export function readSecret(env: NodeJS.ProcessEnv, variable: string): string | undefined {
  const value = env[variable]?.trim() || undefined;
  const path = env[`${variable}_FILE`]?.trim();
  if (!path) return value;
  if (value) throw new Error(`Both ${variable} and ${variable}_FILE are set. Unset one of them.`);
  return readSecretFile(path, `${variable}_FILE`);
}

/** Leaves out a byte-order mark, and the spaces and line endings around the secret. `namedBy` is the setting that gave the path. */
export function readSecretFile(path: string, namedBy: string): string {
  const secret = textOf(path, namedBy).trim();
  if (secret === '') throw new Error(`${namedBy} names an empty file. Put the secret in it.`);
  return secret;
}

function textOf(path: string, namedBy: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    const code = error instanceof Error && 'code' in error ? error.code : 'unknown error';
    throw new Error(
      code === 'ENOENT'
        ? `${namedBy} names a file that does not exist. Correct the path.`
        : `${namedBy} names a file that cannot be read (${code}). Give the path of a file that this user may read.`,
    );
  }
}
