import type { Agents } from '../../catalog/agents.js';
import type { Environments } from '../../catalog/environments.js';
import type { Files } from '../../catalog/files.js';
import type { Keys } from '../../catalog/keys.js';
import type { Skills } from '../../catalog/skills/skills.js';
import type { Credentials } from '../../catalog/vaults/credentials.js';
import type { Vaults } from '../../catalog/vaults/vaults.js';
import type { WebhookEndpoints } from '../../catalog/webhooks/endpoints.js';
import type { Workspaces } from '../../catalog/workspaces.js';
import type { Workers } from '../../hands/workers/workers.js';
import type { McpConnector } from '../../proxies/mcp/connector.js';
import type { McpProxy } from '../../proxies/mcp/proxy.js';
import type { TaskDriver } from '../../services/background/task-driver.js';
import type { Deployments } from '../../services/deployments/deployments.js';
import type { DeploymentRuns } from '../../services/deployments/runs.js';
import type { Dreams } from '../../services/dreams/dreams.js';
import type { EventChanges } from '../../services/inspection/changes/changes.js';
import type { EventFiles } from '../../services/inspection/files.js';
import type { EventRequests } from '../../services/inspection/requests.js';
import type { WorkQueue } from '../../services/sdk-workers/queue.js';
import type { ArchivedWorkspaces } from '../../services/sessions/archived-workspaces.js';
import type { Conversations } from '../../services/sessions/conversations.js';
import type { FolderUploads } from '../../services/sessions/folder-uploads.js';
import type { SessionHands } from '../../services/sessions/hands.js';
import type { SessionResources } from '../../services/sessions/resources.js';
import type { Sessions } from '../../services/sessions/sessions.js';
import type { SessionThreads } from '../../services/sessions/threads.js';
import type { Timelines } from '../../services/timeline/timelines.js';
import type { Exports } from '../../services/transfer/exports.js';
import type { Imports } from '../../services/transfer/imports.js';
import type { ApiRoute } from '../route.js';
import type { EventStreams } from '../sse.js';
import type { WebSockets } from '../web-sockets.js';
import type { WorkerLinks } from '../worker-links.js';
import { accessRoutes } from './access.js';
import { agentRoutes } from './agents.js';
import { type AuditServices, auditRoutes } from './audit.js';
import { deploymentRoutes } from './deployments.js';
import { dreamRoutes } from './dreams.js';
import { environmentRoutes } from './environments.js';
import { type EvalServices, evalRoutes } from './evals.js';
import { eventRoutes } from './events.js';
import { fileRoutes } from './files.js';
import { inspectionRoutes, timelineRoutes } from './inspection.js';
import { mcpRoutes } from './mcp.js';
import { type MemoryServices, memoryRoutes } from './memory.js';
import { type MessageServices, messageRoutes } from './messages.js';
import { type ModelServices, modelRoutes } from './models.js';
import { peopleRoutes } from './people.js';
import { type PortServices, portRoutes } from './ports.js';
import { handRoutes, sessionRoutes } from './sessions.js';
import { type SignInServices, signInRoutes } from './sign-in.js';
import { skillRoutes } from './skills.js';
import { type StorageServices, storageRoutes } from './storage.js';
import { threadRoutes } from './threads.js';
import { transferRoutes } from './transfer.js';
import { type UsageServices, usageRoutes } from './usage.js';
import { connectionRoutes } from './vault-connections.js';
import { vaultRoutes } from './vaults.js';
import { type VisitServices, visitRoutes } from './visits.js';
import { webhookRoutes } from './webhooks.js';
import { workerRoutes, workRoutes } from './workers.js';

export interface Services
  extends AuditServices,
    EvalServices,
    MemoryServices,
    MessageServices,
    ModelServices,
    PortServices,
    SignInServices,
    StorageServices,
    UsageServices,
    VisitServices {
  agents: Agents;
  environments: Environments;
  files: Files;
  skills: Skills;
  sessions: Sessions;
  resources: SessionResources;
  hands: SessionHands;
  folderUploads: FolderUploads;
  threads: SessionThreads;
  timelines: Timelines;
  deployments: Deployments;
  runs: DeploymentRuns;
  dreams: Dreams;
  dreamDriver: TaskDriver;
  work: WorkQueue;
  workers: Workers;
  conversations: Conversations;
  eventRequests: EventRequests;
  eventFiles: EventFiles;
  eventChanges: EventChanges;
  exports: Exports;
  imports: Imports;
  vaults: Vaults;
  credentials: Credentials;
  connector: McpConnector;
  mcp: Pick<McpProxy, 'validate'>;
  workspaces: Workspaces;
  archivedWorkspaces: ArchivedWorkspaces;
  /** The chores for every few seconds. */
  sweeps: Record<string, () => Promise<void>>;
  keys: Keys;
  webhooks: WebhookEndpoints;
}

/** The route table: everything that the API answers. */
export function apiRoutes(
  services: Services,
  streams: EventStreams,
  sockets: WebSockets,
  links: WorkerLinks,
): ApiRoute[] {
  return [
    ...agentRoutes(services.agents),
    ...environmentRoutes(services.environments),
    ...skillRoutes(services.skills),
    ...sessionRoutes(services),
    ...fileRoutes(services),
    ...handRoutes(services.hands, services.folderUploads),
    ...visitRoutes(services, sockets),
    ...portRoutes(services, sockets),
    ...deploymentRoutes(services),
    ...workRoutes(services),
    ...workerRoutes(services, links),
    ...eventRoutes(services.conversations, streams),
    ...inspectionRoutes(services),
    ...threadRoutes(services, streams),
    ...timelineRoutes(services.timelines),
    ...transferRoutes(services),
    ...memoryRoutes(services),
    ...dreamRoutes(services.dreams),
    ...evalRoutes(services, streams),
    ...vaultRoutes(services),
    ...connectionRoutes(services.connector),
    ...accessRoutes(services),
    ...auditRoutes(services),
    ...storageRoutes(services),
    ...peopleRoutes(services),
    ...signInRoutes(services),
    ...modelRoutes(services),
    ...messageRoutes(services, streams),
    ...usageRoutes(services),
    ...webhookRoutes(services.webhooks),
    ...mcpRoutes(),
  ];
}
