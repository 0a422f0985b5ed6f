import type { Agents } from '../../catalog/agents.js';
import type { Environments } from '../../catalog/environments.js';
import type { Files, StoredFile } from '../../catalog/files.js';
import type { Vaults } from '../../catalog/vaults/vaults.js';
import type { Config } from '../../config/config.js';
import type { SessionLog } from '../../session/log/log.js';
import type { SessionHead } from '../../session/session.js';
import type { Caller } from '../../store/caller.js';
import type { Sql } from '../../store/database.js';
import { newFile } from '../../store/file-rows.js';
import { agentCreate, type ModelParams } from '../../wire/agents.js';
import { environmentCreate } from '../../wire/environments.js';
import type { EvalCase, SavedCaseCreate } from '../../wire/evals.js';
import { MAIN_HAND } from '../../wire/hands.js';
import { requireOwner } from '../../wire/privacy.js';
import { attachVaults } from '../sessions/definition.js';
import type { FolderUploads } from '../sessions/folder-uploads.js';
import type { Sessions } from '../sessions/sessions.js';
import { requireContained } from '../sessions/trials.js';
import { archiveOf } from './archive.js';
import { underField } from './fields.js';
import type { Trials } from './trials.js';

interface Parts {
  config: Pick<Config, 'sandboxes'>;
  log: SessionLog;
  agents: Agents;
  environments: Environments;
  files: Files;
  vaults: Vaults;
  sessions: Sessions;
  folderUploads: FolderUploads;
  trials: Trials;
}

/** For whom a starting point is made. */
export interface Commission {
  caller: Caller;
  /** The id of the eval or the saved case. */
  ownerId: string;
  /** The case's place in the request, such as `cases.3`. */
  field: string;
  /** Runs in the session's own transaction. */
  alongside?(sql: Sql, sessionId: string): Promise<void>;
}

/**
 * Each case becomes an idle session, of which its runs are copies. That holds its files, its past and its repositories'
 * tokens, so all runs begin alike, whatever is changed or deleted meanwhile.
 */
export class StartingPoints {
  constructor(private readonly parts: Parts) {}

  async fromEvent(
    { caller, ownerId, field, alongside }: Commission,
    from: SavedCaseCreate['from'],
    vaultIds?: string[] | null,
  ): Promise<SessionHead> {
    const { log, sessions, trials } = this.parts;
    const { workspaceId, actor } = caller;
    const at = (name: string): string => (field ? `${field}.${name}` : name);
    await underField(at('from.session'), async () => {
      const { definition } = await log.getHead(from.session, { workspaceId });
      requireOwner(actor, definition.privacy, 'go on from a session that holds it');
    });
    await underField(at('vaults'), () => attachVaults(this.parts, caller, vaultIds));
    const maker = trials.maker(caller, { owner_id: ownerId, role: 'start' }, alongside);
    const { id } = await underField(at('from.event'), () =>
      sessions.fork(maker, from.session, { event_id: from.event, budget: null }, { of: ownerId, vaultIds }),
    );
    return log.getHead(id, { workspaceId });
  }

  /** Its own agent never runs, but must have a price where every session has a budget. So it is given a variant's model. */
  async fromFiles(
    { caller, ownerId, field, alongside }: Commission,
    { environment: environmentId, resources, vaults, files, folder }: EvalCase,
    model: ModelParams,
  ): Promise<SessionHead> {
    const { log, agents, environments, sessions, folderUploads, trials } = this.parts;
    const { workspaceId } = caller;
    const environment = await underField(`${field}.environment`, () =>
      environmentId == null
        ? environments.build(environmentCreate.parse({ name: 'eval', config: { type: 'cloud' } }))
        : this.environment(workspaceId, environmentId),
    );
    await underField(`${field}.vaults`, () => attachVaults(this.parts, caller, vaults));
    const agent = agents.build(agentCreate.parse({ name: 'eval', model }));
    const request = {
      agent: { type: 'agent', id: agent.id } as const,
      environment_id: environment.id,
      vault_ids: vaults,
      resources,
    };
    const maker = trials.maker(caller, { owner_id: ownerId, role: 'start' }, alongside);
    const { id } = await underField(
      `${field}.resources`,
      () => sessions.create({ ...maker, trialOf: ownerId }, request, undefined, { agent, environment }),
      (inner) => /^resources\.(.*)/.exec(inner)?.[1],
    );
    if (files || folder)
      await underField(`${field}.${folder ? 'folder' : 'files'}`, async () =>
        folderUploads.receive(
          { workspaceId, sessionId: id, hand: MAIN_HAND },
          await this.archive(workspaceId, folder, files),
          (_, act) => act({ workspaceId }),
        ),
      );
    return log.getHead(id, { workspaceId });
  }

  async environment(workspaceId: string, id: string): ReturnType<Environments['snapshot']> {
    const environment = await this.parts.environments.snapshot(workspaceId, id);
    requireContained({ config: environment.config, environmentId: id });
    return environment;
  }

  /** Stores the files that only a check sees. Give them to `keep`, or the next collection erases them. */
  async hiddenFiles(
    { caller: { workspaceId }, field }: Commission,
    { check_folder, check_files }: Pick<EvalCase, 'check_folder' | 'check_files'>,
  ): Promise<StoredFile | undefined> {
    if (!check_folder && !check_files) return undefined;
    const name = check_folder ? 'check_folder' : 'check_files';
    const content = await underField(field ? `${field}.${name}` : name, async () =>
      this.parts.files.receive(workspaceId, await this.archive(workspaceId, check_folder, check_files ?? {})),
    );
    const file = newFile({
      filename: 'check.tar.gz',
      mime_type: 'application/gzip',
      size_bytes: content.size,
    });
    return { file, contentId: content.id, isUnlisted: true };
  }

  /** They belong to the starting point and go with it, but are mounted nowhere. */
  async keep(sql: Sql, workspaceId: string, id: string, hidden: StoredFile | undefined): Promise<void> {
    if (!hidden) return;
    const file = { ...hidden.file, scope: { type: 'session', id } as const };
    await this.parts.files.add(sql, workspaceId, { ...hidden, file });
  }

  private async archive(
    workspaceId: string,
    folder: EvalCase['folder'],
    texts: EvalCase['files'],
  ): Promise<AsyncIterable<Buffer>> {
    const { files, config } = this.parts;
    const bytes = folder ? (await files.open(workspaceId, folder.file_id)).bytes : undefined;
    return bytes && !texts ? bytes : archiveOf(bytes, texts ?? {}, config.sandboxes.disk_mb * 2 ** 20);
  }
}
