// One node of a cluster: the same parts as an embedded server, by role, with links between them.

import { mkdirSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { listen } from '../../api/http-server.js';
import { NODE_LINK_PATH } from '../../api/upgrades.js';
import { newKey } from '../../catalog/keys.js';
import type { Secrets } from '../../catalog/vaults/secrets.js';
import { advertisedUrl, takeDataDir } from '../../cluster/identity.js';
import type { ClusterSettings, Settings } from '../../config/settings.js';
import { DATA } from '../../store/data-dir.js';
import { openBlobs } from '../../store/open-blobs.js';
import { writeProbe } from '../../store/readiness.js';
import { newId } from '../../wire/ids.js';
import { openTrusted, type Serving, type Startup } from '../core.js';
import { openHttp } from '../http.js';
import { openProxies } from '../proxies.js';
import { openSandboxProvider } from '../sandboxes.js';
import { type ClusterNode, connectNode } from './connect.js';
import { apiRole, handsRole, harnessRole, type StartedRole } from './roles.js';

export async function startNode(startup: Startup, cluster: ClusterSettings): Promise<Serving> {
  const { settings, config, onClose } = startup;
  const { host, port } = settings;
  const { roles, blobUrl } = cluster;
  const home = roles.includes('hands') ? takeDataDir(settings.dataDir, onClose) : undefined;
  const node = await connectNode(startup, cluster, home?.nodeId ?? newId('node'));
  const { core, peers } = node;
  const { log, defaultWorkspaceId: workspaceId } = core;
  const { membership } = peers;

  const trusted =
    blobUrl === undefined ? undefined : await openTrusted(core, settings, await openBlobs(blobUrl));
  const servesApi = trusted !== undefined && roles.includes('api');
  const proxies = servesApi ? openProxies(startup, core, trusted, node.tokens) : undefined;
  const admin = servesApi ? await sharedAdminKey(settings, workspaceId, trusted.secrets) : undefined;
  const adminKey = admin?.key ?? settings.apiKey ?? newKey();
  const http = openHttp(core, {
    adminKey,
    oidcClientSecret: settings.oidcClientSecret,
    servesConsole: servesApi,
    probe: readinessOf(node),
  });
  http.server.upgrades.set(NODE_LINK_PATH, (request, socket) => peers.upgrade(request, socket));

  const uploadFolder = home?.dataDir ?? tmpdir();
  const api = trusted && proxies && apiRole(node, { trusted, proxies, http, uploadFolder });
  // In the order in which they drain: each may need those after it.
  const started: StartedRole[] = [];
  if (roles.includes('harness')) started.push(harnessRole(node, proxies));
  const provider = home && (await openSandboxProvider(startup, home.dataDir, () => membership.holdsLease));
  if (provider && trusted) started.push(handsRole(node, trusted, provider));
  if (api) started.push(api);

  onClose(() => http.server.fastify.close());
  onClose(() => peers.close());
  const url = await listen(http.server.fastify, { host, port });
  await membership.join(cluster.advertiseUrl ?? advertisedUrl(host, url));
  onClose(async () => {
    const deadline = AbortSignal.timeout(config.cluster.drain_seconds * 1000);
    await membership.drain();
    for (const role of started) await role.drain(deadline);
  });
  await peers.settled();
  for (const role of started) await role.begin();
  return {
    url,
    roles,
    keyFile: admin?.file,
    shortfall: await provider?.shortfall?.(),
    api: api && { key: adminKey, services: api.services, log, workspaceId },
  };
}

/** Unless one is set, the first api node makes it, and each saves it for whoever runs that node. */
async function sharedAdminKey(
  { apiKey, dataDir }: Settings,
  workspaceId: string,
  secrets: Secrets,
): Promise<{ key: string; file?: string }> {
  if (apiKey) return { key: apiKey };
  const key = await secrets.ensure({ workspaceId, id: 'admin_key' }, newKey);
  const file = join(dataDir, DATA.clusterApiKey);
  mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  writeFileSync(file, `${key}\n`, { mode: 0o600 });
  return { key, file };
}

function readinessOf({ core, peers: { membership } }: ClusterNode): () => Promise<void> {
  const probe = writeProbe(core.database);
  return async () => {
    if (membership.self.draining || !membership.holdsLease)
      throw new Error('This node is draining, or has lost its lease.');
    await probe();
  };
}
