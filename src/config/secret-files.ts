import { resolve } from 'node:path';
import type { ProviderConfig } from '../model/provider-config.js';
import type { Config } from './config.js';

/** Cuttle's own variables, and the vendors'. */
const NAMES_A_SECRET = /^CUTTLE_\w+_FILE$|_API_KEY_FILE$/;

/** The files that the variables and the config name as holding secrets, whether or not this process reads them. */
export function secretFiles(providers: Config['providers'], env = process.env): string[] {
  return [
    ...Object.entries(env).map(([name, path]) => NAMES_A_SECRET.test(name) && path?.trim()),
    ...Object.values(providers).flatMap(filesOf),
  ].flatMap((path) => (path ? resolve(path) : []));
}

function filesOf(provider: ProviderConfig): (string | undefined)[] {
  const ofHeaders = Object.values(provider.headers ?? {}).flatMap((value) =>
    typeof value === 'object' && 'file' in value ? value.file : [],
  );
  return [provider.type === 'vertex' ? provider.credentials_file : provider.api_key_file, ...ofHeaders];
}
