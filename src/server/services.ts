// The catalog and the services that the API's routes call. They can store a secret, and have no way to open one.

import type { Services } from '../api/routes/index.js';
import { Agents } from '../catalog/agents.js';
import { Authorships } from '../catalog/authorships.js';
import { Environments } from '../catalog/environments.js';
import { Files } from '../catalog/files.js';
import { Memories } from '../catalog/memory/memories.js';
import { MemoryStores } from '../catalog/memory/stores.js';
import { MemoryVersions } from '../catalog/memory/versions.js';
import type { SecretWriter } from '../catalog/secret-writer.js';
import { Skills } from '../catalog/skills/skills.js';
import type { Credentials } from '../catalog/vaults/credentials.js';
import type { Vaults } from '../catalog/vaults/vaults.js';
import { WebhookEndpoints } from '../catalog/webhooks/endpoints.js';
import { type HandEnds, HandRecords } from '../hands/hand-records.js';
import type { DiskUse } from '../hands/sandbox/provider.js';
import type { Workers } from '../hands/workers/workers.js';
import { checkModels } from '../model/checks.js';
import { diagnose, type Observed } from '../runtime/diagnosis.js';
import type { RuntimeParts } from '../runtime/turn.js';
import { Administration } from '../services/administration.js';
import { BackgroundSessions } from '../services/background/background-sessions.js';
import { TaskDriver } from '../services/background/task-driver.js';
import { Deployments } from '../services/deployments/deployments.js';
import { archiveWithAgent } from '../services/deployments/rows.js';
import { DeploymentRuns } from '../services/deployments/runs.js';
import { Dreams } from '../services/dreams/dreams.js';
import { DreamSteps } from '../services/dreams/steps.js';
import { EventChanges } from '../services/inspection/changes/changes.js';
import { EventFiles } from '../services/inspection/files.js';
import { EventRequests } from '../services/inspection/requests.js';
import { Messages } from '../services/messages/messages.js';
import { ProviderSignIns } from '../services/people/provider-sign-ins.js';
import { SessionPorts } from '../services/previews/ports.js';
import { Previews } from '../services/previews/previews.js';
import { WorkQueue } from '../services/sdk-workers/queue.js';
import { ArchivedWorkspaces } from '../services/sessions/archived-workspaces.js';
import { CallOutputs } from '../services/sessions/call-outputs.js';
import { Conversations } from '../services/sessions/conversations.js';
import { FolderUploads } from '../services/sessions/folder-uploads.js';
import { SessionHands } from '../services/sessions/hands.js';
import { SessionResources } from '../services/sessions/resources.js';
import { Sessions } from '../services/sessions/sessions.js';
import { SessionThreads } from '../services/sessions/threads.js';
import { sweepWorkflows } from '../services/sessions/workflow-deadlines.js';
import { Retention } from '../services/storage/retention.js';
import { Storage } from '../services/storage/storage.js';
import { Timelines } from '../services/timeline/timelines.js';
import { Exports } from '../services/transfer/exports.js';
import { Imports } from '../services/transfer/imports.js';
import { SpendLimits } from '../services/usage/limits.js';
import { UsageReports } from '../services/usage/reports.js';
import { VisitorsCommands } from '../services/visits/commands.js';
import { type ReachHand, Visits } from '../services/visits/visits.js';
import { Indexer } from '../session/listing/indexer.js';
import type { Wake } from '../session/log/log.js';
import type { SessionHead } from '../session/session.js';
import { hasWork } from '../session/state/state.js';
import type { CloudConfig } from '../wire/environments.js';
import type { Core, Trusted } from './core.js';
import { openEvals } from './evals.js';
import type { HttpParts } from './http.js';
import type { Proxies } from './proxies.js';

/** How the services reach harnesses and sandboxes, whether those are in this process or on other nodes. */
export interface RuntimeControl extends HandEnds {
  wake: Wake;
  reach: ReachHand;
  handOf: RuntimeParts['handOf'];
  observe(head: SessionHead): Promise<Observed>;
  /** Why the sandboxes cannot serve this environment, if they cannot. */
  refusalOf(config: CloudConfig): Promise<string | undefined>;
  /** The system that a new hand of this environment is to keep. */
  systemFor(config: CloudConfig): Promise<string | undefined>;
  /** Nothing, if the sandboxes cannot all be measured. */
  sandboxDiskUse(): Promise<DiskUse | undefined>;
}

interface Parts extends Pick<Trusted, 'outbound' | 'audit' | 'checkpoints' | 'contents'> {
  secrets: SecretWriter;
  vaults: Vaults;
  credentials: Credentials;
  connector: Services['connector'];
  http: HttpParts;
  proxies: Proxies;
  control: RuntimeControl;
  workers: Workers;
  uploadFolder: string;
  signOrigin(text: string): string;
}

export function openServices(core: Core, parts: Parts): Services {
  const { config, database, feed, log, metrics, logger, harnesses, ownHands, onClose } = core;
  const { secrets, vaults, credentials, outbound, audit, checkpoints, contents, control, workers } = parts;
  const { workspaces, keys, people, signIns, authenticator, oidcClientSecret } = parts.http;
  const { provider, mcp, modelSources, hasModelKey } = parts.proxies;
  const { wake, rest } = control;

  const agents = new Agents(database, harnesses, (sql, workspaceId, id) =>
    archiveWithAgent({ database, secrets }, sql, workspaceId, id),
  );
  const environments = new Environments(
    database,
    async (wanted) => (wanted.type === 'cloud' ? control.refusalOf(wanted) : ownHands.refusalOf(wanted)),
    async (wanted) => (wanted.type === 'cloud' ? control.systemFor(wanted) : undefined),
  );
  const files = new Files({ database, contents, checkpoints });
  const skills = new Skills(database, contents);
  const memoryStores = new MemoryStores(database, (id) => feed.publish(id, { type: 'deleted' }));
  const hands = new HandRecords(database, checkpoints, control);

  const work = new WorkQueue({ config, database, feed, log, logger, environments, wake });
  work.serveBy(workers);
  const outputs = new CallOutputs({
    log,
    handOf: (hand, bearer) => ownHands.of(hand) ?? control.handOf(hand, bearer),
  });
  const conversations = new Conversations({ database, feed, log, files, outputs, wake });
  onClose(() => conversations.attempts.flush());
  const indexer = new Indexer(database, logger);
  onClose(() => indexer.close());
  indexer.start();
  const sessions = new Sessions({
    indexer,
    config,
    database,
    log,
    secrets,
    outbound,
    agents,
    environments,
    files,
    memoryStores,
    vaults,
    hands,
    wake,
    hasOwnWorker: (id) => workers.isConnected(id),
    workerMountsMemory: (id) => workers.mountsMemory(id),
    diagnose: async (head) =>
      diagnose(head, hasWork(head.state) ? await control.observe(head) : { held: false }),
  });
  const { defaultWorkspaceId } = core;
  const retention = new Retention({ config, database, indexer, sessions, logger, defaultWorkspaceId });
  onClose(() => retention.close());
  const archivedWorkspaces = new ArchivedWorkspaces({ database, log, logger, wake, rest });
  const background = new BackgroundSessions({
    database,
    log,
    agents,
    environments,
    files,
    sessions,
    wake,
    rest,
  });
  const dreamSteps = new DreamSteps({ config, database, log, files, memoryStores, background });
  const dreamDriver = new TaskDriver({ feed, logger, kind: dreamSteps });

  const visits = new Visits({ log, feed, reach: control.reach });
  const folderUploads = new FolderUploads({ log, checkpoints, config });
  const abandonedSeconds = config.sandboxes.working_seconds;

  const spendLimits = new SpendLimits({ database, feed, log, workspaces, people, wake, logger });
  const messages = new Messages({ provider, spendLimits, database, config, metrics, logger });
  onClose(() => messages.close());

  const administration = new Administration({
    feed,
    workspaces,
    keys,
    people,
    signIns,
    environments,
    archivedWorkspaces,
  });

  const eventFiles = new EventFiles({ database, log, checkpoints });
  return {
    agents,
    environments,
    files,
    skills,
    vaults,
    credentials,
    connector: parts.connector,
    memoryStores,
    memories: new Memories(database, memoryStores),
    memoryVersions: new MemoryVersions(database, memoryStores),
    webhooks: new WebhookEndpoints({ database, secrets, outbound }),

    sessions,
    conversations,
    hands: new SessionHands({ database, log, secrets, outbound, environments, hands }),
    visits,
    visitorsCommands: new VisitorsCommands({ visits, log, audit, logger, abandonedSeconds }),
    ports: new SessionPorts({ log, feed, visits, audit, silenceMs: abandonedSeconds * 1000 }),
    previews: new Previews({ log, signIns, audit, signOrigin: parts.signOrigin, domain: core.previewDomain }),
    folderUploads,
    resources: new SessionResources(log, secrets, files),
    threads: new SessionThreads(log, wake),
    timelines: new Timelines(database, log),
    eventRequests: new EventRequests(log),
    eventFiles,
    eventChanges: new EventChanges({ database, log, checkpoints, eventFiles }),
    exports: new Exports({ database, log, checkpoints, contents, environments }),
    imports: new Imports({
      config,
      database,
      outbound,
      checkpoints,
      contents,
      agents,
      environments,
      files,
      vaults,
      skills,
      folder: parts.uploadFolder,
    }),
    deployments: new Deployments({ database, feed, secrets, agents, environments, sessions }),
    runs: new DeploymentRuns({
      database,
      sessions,
      workspaces,
      hasAccess: async (workspaceId, { type, id }) =>
        type === 'user' ? people.mayWrite(id, workspaceId) : (await keys.byId(id)) !== undefined,
    }),
    dreams: new Dreams({ database, memoryStores, background, driver: dreamDriver }),
    dreamDriver,
    ...openEvals(core, {
      agents,
      environments,
      files,
      vaults,
      sessions,
      folderUploads,
      visits,
      background,
      wake,
      rest,
    }),
    work,
    workers,

    workspaces,
    keys,
    signIns,
    authenticator,
    audit,
    authorships: new Authorships(database),
    retention,
    storage: new Storage({ database, indexer, defaultWorkspaceId, sandboxDiskUse: control.sandboxDiskUse }),
    archivedWorkspaces,
    sweeps: {
      workspaces: () => archivedWorkspaces.sweep(),
      limits: () => spendLimits.resumeDue(),
      workflows: () => sweepWorkflows({ database, log, logger, wake }),
    },
    administration,
    people,
    providerSignIns: new ProviderSignIns({
      config: config.sign_in,
      clientSecret: oidcClientSecret,
      people,
      workspaces,
      administration,
      logger,
    }),

    messages,
    usage: new UsageReports(database),
    spendLimits,
    mcp,
    modelSources,
    hasModelKey,
    checkModels: (ids) => checkModels(provider, modelSources, ids),
  };
}
