import { serveApi } from '../api/api.js';
import { Authenticator } from '../api/authenticator.js';
import { createHttpServer, type HttpServer } from '../api/http-server.js';
import type { Services } from '../api/routes/index.js';
import { Agents } from '../catalog/agents.js';
import { Environments } from '../catalog/environments.js';
import { Files } from '../catalog/files.js';
import { Keys } from '../catalog/keys.js';
import { Memories } from '../catalog/memory/memories.js';
import { MemoryStores } from '../catalog/memory/stores.js';
import { MemoryVersions } from '../catalog/memory/versions.js';
import { SignIns } from '../catalog/sign-ins.js';
import { Skills } from '../catalog/skills/skills.js';
import { Credentials } from '../catalog/vaults/credentials.js';
import { Vaults } from '../catalog/vaults/vaults.js';
import { WebhookEndpoints } from '../catalog/webhooks/endpoints.js';
import { WebhookSender } from '../catalog/webhooks/sender.js';
import { Workspaces } from '../catalog/workspaces.js';
import { clusterOf } from '../config/settings.js';
import type { Checkpoints } from '../hands/checkpoint/checkpoints.js';
import { type HandEnds, HandRecords } from '../hands/hand-records.js';
import type { Workers } from '../hands/workers/workers.js';
import { checkModels } from '../model/checks.js';
import type { Provider } from '../model/model.js';
import { listSources } from '../model/sources.js';
import type { McpProxy } from '../proxies/mcp/proxy.js';
import { diagnose, type Observed } from '../runtime/diagnosis.js';
import { Deployments } from '../services/deployments/deployments.js';
import { archiveWithAgent } from '../services/deployments/rows.js';
import { DeploymentRuns } from '../services/deployments/runs.js';
import { EventFiles } from '../services/inspection/files.js';
import { EventRequests } from '../services/inspection/requests.js';
import { WorkQueue } from '../services/sdk-workers/queue.js';
import { ArchivedWorkspaces } from '../services/sessions/archived-workspaces.js';
import { Conversations } from '../services/sessions/conversations.js';
import { SessionHands } from '../services/sessions/hands.js';
import { SessionResources } from '../services/sessions/resources.js';
import { Sessions } from '../services/sessions/sessions.js';
import { SessionThreads } from '../services/sessions/threads.js';
import { Timelines } from '../services/timeline/timelines.js';
import { Exports } from '../services/transfer/exports.js';
import { Imports } from '../services/transfer/imports.js';
import { eraseReleased } from '../session/log/erasures.js';
import { WEBHOOKS } from '../session/log/feed.js';
import type { Wake } from '../session/log/log.js';
import type { SessionHead } from '../session/session.js';
import { hasWork } from '../session/state/state.js';
import type { Contents } from '../store/contents.js';
import { Receipts } from '../store/receipts.js';
import type { CloudConfig } from '../wire/environments.js';
import { type Base, hasModelKey } from './base.js';
import type { Vault } from './vault.js';

const DAY_MS = 86_400_000;

/** How often a server looks for work that nothing told it of. */
export const SWEEP_MS = 3000;

export type Chores = Record<string, () => Promise<void>>;

/** Who may come in, and the HTTP server that they come to. */
export interface Door {
  app: HttpServer;
  keys: Keys;
  workspaces: Workspaces;
  signIns: SignIns;
  authenticator: Authenticator;
}

/** What the API needs of the rest, wherever that runs. */
export interface Behind extends HandEnds {
  wake: Wake;
  observe(head: SessionHead): Promise<Observed>;
  refusalOf(config: CloudConfig): Promise<string | undefined>;
  checkpoints: Checkpoints;
  contents: Contents;
  workers: Workers;
  mcp: McpProxy;
  provider: Provider;
  /** Where uploads wait. */
  folder: string;
}

/** It answers for its health at once. `probe` rejects while it should get no traffic. */
export function openDoor(base: Base, adminKey: string, probe: () => Promise<unknown>): Door {
  const workspaces = new Workspaces(base.database, base.workspaceId);
  const keys = new Keys(base.database, workspaces, adminKey);
  const signIns = new SignIns(base.database, keys, adminKey);
  const authenticator = new Authenticator(keys, signIns);
  const servesConsole = clusterOf(base.settings)?.roles.includes('api') ?? true;
  const app = createHttpServer({ ...base, keys, authenticator, servesConsole, probe });
  return { keys, workspaces, signIns, authenticator, app };
}

/** Adds the API's routes. Gives what they call, and the chores that keep its data in order. */
export function openApi(
  base: Base,
  vault: Vault,
  { app, ...door }: Door,
  behind: Behind,
): { services: Services; chores: Chores } {
  const { config, database, log, onClose } = base;
  const { checkpoints, workers } = behind;
  const parts = {
    ...base,
    ...vault,
    ...behind,
    agents: new Agents(database, base.harnesses, (...agent) =>
      archiveWithAgent({ ...base, ...vault }, ...agent),
    ),
    environments: new Environments(database, async (wanted) =>
      wanted.type === 'cloud' ? behind.refusalOf(wanted) : base.ownHands.refusalOf(wanted),
    ),
    files: new Files({ ...behind, database }),
    skills: new Skills(database, behind.contents),
    memoryStores: new MemoryStores(database),
    vaults: new Vaults(database, vault.secrets),
    hands: new HandRecords(database, checkpoints, behind),
  };
  const [receipts, imports] = [new Receipts(database, vault.cipher), new Imports(parts)];
  const work = new WorkQueue(parts);
  work.serveBy(workers);
  const conversations = new Conversations(parts);
  onClose(() => conversations.attempts.flush());
  const sessions = new Sessions({
    ...parts,
    hasOwnWorker: (id) => workers.isConnected(id),
    diagnose: async (head) =>
      diagnose(head, hasWork(head.state) ? await behind.observe(head) : { held: false }),
  });
  const modelSources = listSources(base, Object.keys(base.models ?? {}));

  const services = {
    ...parts,
    ...door,
    credentials: new Credentials(database, parts.vaults, vault.secrets),
    sessions,
    deployments: new Deployments({ ...parts, sessions }),
    runs: new DeploymentRuns({ ...parts, ...door, sessions }),
    hands: new SessionHands(parts),
    resources: new SessionResources(log, vault.secrets, parts.files),
    archivedWorkspaces: new ArchivedWorkspaces(parts),
    threads: new SessionThreads(log, behind.wake),
    timelines: new Timelines(database, log),
    memories: new Memories(database, parts.memoryStores),
    memoryVersions: new MemoryVersions(database, parts.memoryStores),
    eventRequests: new EventRequests(log),
    eventFiles: new EventFiles(parts),
    exports: new Exports(parts),
    modelSources,
    checkModels: (ids: string[] | undefined) => checkModels(behind.provider, modelSources, ids),
    hasModelKey: hasModelKey(base),
    conversations,
    imports,
    receipts,
    work,
    webhooks: new WebhookEndpoints(parts),
  };
  serveApi(app, services);
  startCourier(base, vault);
  const chores = {
    checkpoints: () => checkpoints.collect(),
    erasures: () => eraseReleased(database),
    files: () => parts.files.expire(),
    contents: () => behind.contents.collect(),
    imports: () => imports.sweep(),
    receipts: () => receipts.expire(),
    signIns: () => door.signIns.expire(),
    audit: () => vault.audit.expire(config.audit.keep_days * DAY_MS),
    webhooks: () => services.webhooks.expire(config.webhooks.keep_days * DAY_MS),
  };
  return { services, chores };
}

function startCourier(base: Base, vault: Vault): void {
  const courier = new WebhookSender({ ...base, ...vault });
  base.feed.subscribe(WEBHOOKS, () => courier.look());
  base.onClose(() => courier.close());
  courier.look();
}
