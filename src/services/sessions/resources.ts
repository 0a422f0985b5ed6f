import type { BetaManagedAgentsDeleteSessionResource } from '@anthropic-ai/sdk/resources/beta/sessions/resources';
import type { Files } from '../../catalog/files.js';
import type { SecretWriter } from '../../catalog/secret-writer.js';
import { saveRecipe } from '../../hands/hand-rows.js';
import type { HeldHand } from '../../session/held-hand.js';
import type { SessionLog } from '../../session/log/log.js';
import type { Draft } from '../../session/rules/draft.js';
import type { SessionDefinition } from '../../session/session.js';
import type { Caller } from '../../store/caller.js';
import { invalid, notFound } from '../../wire/errors.js';
import type { FileResourceParams, MountedFile } from '../../wire/file-resources.js';
import type { AttachedStore } from '../../wire/memory.js';
import { decodeCursor, encodeCursor, type Page } from '../../wire/paging.js';
import type { Repository } from '../../wire/resources.js';
import { now, toTimestamp } from '../../wire/time.js';
import { newUpload, replaceMountedFiles, saveUploads, withMountedFile } from './uploads.js';

type Resource = Repository | MountedFile;

/** What a session's hands mount. Files come and go. The rest is fixed when a hand is made, apart from repositories' tokens. */
export class SessionResources {
  constructor(
    private readonly log: SessionLog,
    private readonly secrets: SecretWriter,
    private readonly files: Files,
  ) {}

  async list(
    workspaceId: string,
    id: string,
    query: { limit: number; page?: string },
  ): Promise<Page<Resource | AttachedStore>> {
    const [{ recipe }] = (await this.log.getHead(id, { workspaceId })).definition.hands;
    const list = { list: `resources:${id}`, order: 'asc' } as const;
    // Files come last, and a cursor knows them by their time, so that a removal shifts no page.
    const { position = 0, time = toTimestamp(0) } = decodeCursor(query, list) ?? {};
    const fixed = [...recipe.resources, ...(recipe.memoryStores ?? [])].slice(position);
    const rest = [...fixed, ...(recipe.files ?? []).filter(({ created_at }) => created_at > time)];
    const data = rest.slice(0, query.limit);
    const last = data.at(-1);
    const next = {
      ...list,
      position: position + data.length,
      time: last?.type === 'file' ? last.created_at : time,
    };
    return { data, next_page: rest.length > data.length ? encodeCursor(next) : null };
  }

  async add({ workspaceId, receipt }: Caller, id: string, params: FileResourceParams): Promise<MountedFile> {
    await this.log.getHead(id, { workspaceId });
    const upload = await newUpload(this.files, workspaceId, params);
    const mount = (draft: Draft): MountedFile => {
      draft.requireOpen();
      const { recipe } = changeMain(draft, (main) => withMountedFile(main, upload.resource));
      return recipe.files?.at(-1) ?? upload.resource;
    };
    const commit = await this.log.commit(id, mount, { workspaceId }, async (sql, { head, result }) => {
      await saveRecipe(sql, head.definition.hands[0]);
      await saveUploads(sql, this.files, head, [upload]);
      await receipt?.(sql, result, id);
    });
    return commit.result;
  }

  async get(workspaceId: string, id: string, resourceId: string): Promise<Resource> {
    return find((await this.log.getHead(id, { workspaceId })).definition, resourceId).resource;
  }

  async rotateToken(
    { workspaceId, receipt }: Caller,
    id: string,
    resourceId: string,
    token: string,
  ): Promise<Resource> {
    const touch = (draft: Draft): Found => {
      const definition = structuredClone(draft.definition);
      const found = find(definition, resourceId);
      if (found.resource.type === 'file') throw invalid('authorization_token: Only a repository has one.');
      draft.requireOpen();
      found.resource.updated_at = now();
      draft.definition = definition;
      return found;
    };
    const commit = await this.log.commit(id, touch, { workspaceId }, async (sql, { result }) => {
      await this.secrets.put(sql, { workspaceId, id: resourceId, ownerId: result.handId }, token);
      await receipt?.(sql, result.resource, id);
    });
    return commit.result.resource;
  }

  async remove(
    workspaceId: string,
    id: string,
    resourceId: string,
  ): Promise<BetaManagedAgentsDeleteSessionResource> {
    const unmount = (draft: Draft): MountedFile => {
      const { resource } = find(draft.definition, resourceId);
      if (resource.type !== 'file') throw invalid('A repository cannot be removed from a session.');
      draft.requireOpen();
      unmountFile(draft, resource.file_id);
      return resource;
    };
    await this.log.commit(id, unmount, { workspaceId }, async (sql, { head, result }) => {
      await saveRecipe(sql, head.definition.hands[0]);
      await this.files.erase(sql, result.file_id);
    });
    return { id: resourceId, session_resource_id: resourceId, type: 'session_resource_deleted' };
  }

  /** Deletes any file. If it is a session's copy of one that it mounts, the resource goes too. */
  async deleteFile(workspaceId: string, fileId: string): ReturnType<Files['delete']> {
    const { scope, downloadable } = await this.files.get(workspaceId, fileId);
    if (scope && !downloadable) {
      const unmount = (draft: Draft): void => unmountFile(draft, fileId);
      await this.log.commit(scope.id, unmount, { workspaceId }, (sql, { head }) =>
        saveRecipe(sql, head.definition.hands[0]),
      );
    }
    return this.files.delete(workspaceId, fileId);
  }
}

interface Found {
  handId: string;
  resource: Resource;
}

function find({ hands }: SessionDefinition, id: string): Found {
  const [main] = hands;
  const all: Found[] = [
    ...hands.flatMap((hand) => hand.recipe.resources.map((resource) => ({ handId: hand.id, resource }))),
    ...(main.recipe.files ?? []).map((resource) => ({ handId: main.id, resource })),
  ];
  const found = all.find(({ resource }) => resource.id === id);
  if (!found) throw notFound('resource of this session', id);
  return found;
}

function unmountFile(draft: Draft, fileId: string): void {
  changeMain(draft, (main) =>
    replaceMountedFiles(main, main.recipe.files?.filter((file) => file.file_id !== fileId) ?? []),
  );
}

function changeMain(draft: Draft, change: (main: HeldHand) => HeldHand): HeldHand {
  const [before, ...others] = draft.definition.hands;
  const main = change(before);
  draft.definition = { ...draft.definition, hands: [main, ...others] };
  return main;
}
