// The HTTP server of any role, and the keys and sign-ins that it checks requests against.

import { Authenticator } from '../api/authenticator.js';
import { createHttpServer, type HttpServer } from '../api/http-server.js';
import { Keys } from '../catalog/keys.js';
import { People } from '../catalog/people.js';
import { SignIns } from '../catalog/sign-ins.js';
import { Workspaces } from '../catalog/workspaces.js';
import type { Core } from './core.js';

export interface HttpParts {
  server: HttpServer;
  workspaces: Workspaces;
  keys: Keys;
  people: People;
  signIns: SignIns;
  authenticator: Authenticator;
  oidcClientSecret: string | undefined;
}

interface Options {
  adminKey: string;
  oidcClientSecret: string | undefined;
  servesConsole: boolean;
  /** Rejects while the server should get no traffic. */
  probe(): Promise<unknown>;
}

/** It has the routes for health and metrics. `openApi` adds the rest. */
export function openHttp(
  { config, database, metrics, logger, defaultWorkspaceId, trustedProxies }: Core,
  { adminKey, oidcClientSecret, servesConsole, probe }: Options,
): HttpParts {
  const workspaces = new Workspaces(database, defaultWorkspaceId);
  const keys = new Keys(database, workspaces, adminKey);
  const people = new People(database, workspaces, keys);
  const signIns = new SignIns(database, keys, adminKey);
  const authenticator = new Authenticator(keys, signIns);
  const server = createHttpServer({
    config,
    database,
    metrics,
    logger,
    keys,
    authenticator,
    servesConsole,
    probe,
    trustedProxies,
  });
  return { server, workspaces, keys, people, signIns, authenticator, oidcClientSecret };
}
