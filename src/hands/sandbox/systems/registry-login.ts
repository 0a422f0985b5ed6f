// What `docker login` or `podman login` has saved for a registry.

import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import * as z from 'zod';
import { parseJson } from './image.js';

export const DOCKER_HUB = 'docker.io';
const DOCKER_HUB_LOGIN = 'https://index.docker.io/v1/';

const logins = z.object({
  auths: z.record(z.string(), z.object({ auth: z.string().optional() })).default({}),
  credHelpers: z.record(z.string(), z.string()).default({}),
  credsStore: z.string().optional(),
});

const helperAnswer = z.object({ Username: z.string(), Secret: z.string() });

/** The user and password, as an Authorization header. */
export function loginFor(host: string, env = process.env): string | undefined {
  const files = [
    env.REGISTRY_AUTH_FILE,
    env.XDG_RUNTIME_DIR && join(env.XDG_RUNTIME_DIR, 'containers/auth.json'),
    join(env.DOCKER_CONFIG ?? join(homedir(), '.docker'), 'config.json'),
  ];
  const key = host === DOCKER_HUB ? DOCKER_HUB_LOGIN : host;
  for (const file of files) {
    if (!file || !existsSync(file)) continue;
    const { auths, credHelpers, credsStore } = parseJson(file, logins, readFileSync(file));
    const helper = credHelpers[key] ?? credsStore;
    const login =
      (helper && askHelper(helper, key)) || (auths[key] ?? auths[host] ?? auths[`https://${host}`])?.auth;
    if (login) return `Basic ${login}`;
  }
  return undefined;
}

function askHelper(helper: string, key: string): string | undefined {
  const program = `docker-credential-${helper}`;
  const { status, stdout } = spawnSync(program, ['get'], { input: key });
  if (status !== 0) return undefined;
  const { Username, Secret } = parseJson(`The answer of ${program}`, helperAnswer, stdout);
  return Buffer.from(`${Username}:${Secret}`).toString('base64');
}
