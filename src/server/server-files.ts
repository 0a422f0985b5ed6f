// The files that a server is known to keep or to read its secrets from. No harness in a jail sees them.

import { delimiter, dirname, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Config } from '../config/config.js';
import { secretFiles } from '../config/secret-files.js';
import type { Settings } from '../config/settings.js';
import type { ServerFiles } from '../harness/jail/mounts.js';

const NAMING_SECRETS = [
  ...['AWS_CONFIG_FILE', 'AWS_SHARED_CREDENTIALS_FILE', 'AWS_WEB_IDENTITY_TOKEN_FILE'],
  ...['GOOGLE_APPLICATION_CREDENTIALS', 'KUBECONFIG', 'DOCKER_CERT_PATH', 'PGPASSFILE', 'PGSSLKEY'],
  'CREDENTIALS_DIRECTORY',
];
/** Its output may go to files, and has a link that signs in to the console. */
const OUTPUT = ['/proc/self/fd/1', '/proc/self/fd/2'];

export function serverFiles(settings: Settings, { providers }: Config): ServerFiles {
  const { dataDir, cacheDir, config, blobUrl, databaseUrl } = settings;
  const own = [
    dataDir,
    cacheDir,
    config,
    blobUrl?.startsWith('file:') && fileURLToPath(blobUrl),
    databaseUrl && new URL(databaseUrl).searchParams.get('sslkey'),
    ...secretFiles(providers),
    ...NAMING_SECRETS.flatMap((name) => process.env[name]?.split(delimiter)),
    ...process.execArgv.map((option) => /^--env-file[\w-]*=(.+)/.exec(option)?.[1]),
    ...OUTPUT,
  ];
  return { own: own.flatMap((path) => (path ? resolve(path) : [])), near: operatorFolders(settings) };
}

/** The config file's folder, and the working folder. */
export function operatorFolders({ config }: Settings): string[] {
  return [...(config ? [dirname(resolve(config))] : []), process.cwd()];
}
