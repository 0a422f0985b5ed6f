import type { Caller } from '../../store/caller.js';
import type { Contents } from '../../store/contents.js';
import { withDamageNamed } from '../../store/damage.js';
import type { Database, Sql } from '../../store/database.js';
import { type PageQuery, readPage } from '../../store/pages.js';
import { fromJson } from '../../store/schema.js';
import { ApiError, invalid, notFound, quote } from '../../wire/errors.js';
import { newId } from '../../wire/ids.js';
import { ifVisible } from '../../wire/names.js';
import type { Page } from '../../wire/paging.js';
import type {
  FrontMatter,
  Skill,
  SkillCreate,
  SkillListQuery,
  SkillVersion,
  StoredVersion,
} from '../../wire/skills.js';
import { now } from '../../wire/time.js';
import { filesIn } from './archives.js';
import type { SkillBundle } from './bundle.js';
import { versionForWorker, type WorkerKey } from './hand-skills.js';
import { findSkill, findVersion, howToRegister, selectSkill, selectVersions, sourceOf } from './rows.js';
import { zip } from './zips.js';

/** Skills and their versions. A skill has at least one, unless an older SDK has deleted them all. */
export class Skills {
  constructor(
    private readonly database: Database,
    private readonly contents: Contents,
  ) {}

  create({ workspaceId, receipt }: Caller, params: SkillCreate, bundle: SkillBundle): Promise<Skill> {
    return this.storing(workspaceId, bundle, async (sql, contentId) => {
      const version = newVersion(newId('skill'), bundle);
      const skill = await this.add(sql, workspaceId, { version, contentId }, params);
      await receipt?.(sql, skill);
      return skill;
    });
  }

  /** Stores a new skill with its first version, as part of a larger change. */
  async add(sql: Sql, workspaceId: string, first: StoredVersion, params: SkillCreate = {}): Promise<Skill> {
    const skill = await insertSkill(sql, workspaceId, first.version, params);
    await this.insertVersion(sql, workspaceId, first);
    return skill;
  }

  async get(workspaceId: string, id: string): Promise<Skill> {
    return (await findSkill(this.database.read, workspaceId, id)) ?? missing(id);
  }

  async list(workspaceId: string, { source, ...query }: SkillListQuery): Promise<Page<Skill>> {
    const { read } = this.database;
    const all = read.selectFrom('skills').selectAll();
    // Each half is read in order from an index of its own.
    const visible = all
      .where('workspace_id', '=', workspaceId)
      .where('source', '=', 'custom')
      .unionAll(all.where('source', '=', 'anthropic'));
    const rows = read.selectFrom(visible.as('skills')).selectAll();
    const { data, next_page } = await readPage(
      'skills',
      source ? rows.where('source', '=', source) : rows,
      query,
    );
    return { data: data.map(({ body }) => fromJson<Skill>(body)), next_page };
  }

  async delete(workspaceId: string, id: string) {
    await this.database.write(async (sql) => {
      const skill = await this.locked(sql, workspaceId, id);
      for (const version of await selectVersions(sql, skill).execute())
        await this.contents.release(sql, version.id);
      await sql.deleteFrom('skills').where('id', '=', id).execute();
    });
    return { id, skill_id: id, type: 'skill_deleted' as const };
  }

  /** The first version under one of Anthropic's ids also makes that skill. */
  createVersion({ workspaceId, receipt }: Caller, id: string, bundle: SkillBundle): Promise<SkillVersion> {
    return this.storing(workspaceId, bundle, async (sql, contentId) => {
      if (sourceOf(id) === 'anthropic') await insertSkill(sql, workspaceId, newVersion(id, bundle));
      const skill = await this.locked(sql, workspaceId, id);
      const { name } = (await findVersion(sql, skill, skill.latest_version_id))?.version ?? bundle;
      if (name !== bundle.name)
        throw invalid(
          `files: In SKILL.md: name: Must stay ${quote(name)}. For another name, make a new skill.`,
        );
      const version = newVersion(id, bundle);
      await this.insertVersion(sql, workspaceId, { version, contentId });
      await setLatest(sql, skill, version.id);
      await receipt?.(sql, version);
      return version;
    });
  }

  async getVersion(workspaceId: string, id: string, wanted: string): Promise<StoredVersion> {
    return versionOf(this.database.read, await this.get(workspaceId, id), wanted);
  }

  async getForWorker(key: WorkerKey, id: string, wanted: string): Promise<StoredVersion> {
    const found = await versionForWorker(this.database.read, key, id, wanted);
    if (!found) throw new ApiError(403, "A worker's key opens only the skills of its own sessions.");
    return found;
  }

  async listVersions(workspaceId: string, id: string, query: PageQuery): Promise<Page<SkillVersion>> {
    const rows = selectVersions(this.database.read, await this.get(workspaceId, id));
    const { data, next_page } = await readPage(`versions:${id}`, rows, query);
    return { data: data.map(({ body }) => fromJson<SkillVersion>(body)), next_page };
  }

  deleteVersion(workspaceId: string, id: string, wanted: string, { mayBeLast }: { mayBeLast: boolean }) {
    return this.database.write(async (sql) => {
      const skill = await this.locked(sql, workspaceId, id);
      const { version } = await versionOf(sql, skill, wanted);
      const others = selectVersions(sql, skill).where('id', '!=', version.id);
      const newest = await others
        .orderBy('created_at', 'desc')
        .orderBy('id', 'desc')
        .limit(1)
        .executeTakeFirst();
      if (!newest && !mayBeLast)
        throw invalid(`${version.id} is the only version of its skill. Delete the skill instead.`);
      await sql.deleteFrom('skill_versions').where('id', '=', version.id).execute();
      await this.contents.release(sql, version.id);
      if (newest && version.id === skill.latest_version_id) await setLatest(sql, skill, newest.id);
      return { id: version.id, skill_version_id: version.id, type: 'skill_version_deleted' as const };
    });
  }

  zipOf({ version, contentId }: StoredVersion): Promise<Buffer> {
    const tar = withDamageNamed(`the skill ${version.name}`, this.contents.read(contentId));
    return zip(version.name, filesIn(tar), new Date(version.created_at));
  }

  /** Keeps the files only if `commit` succeeds. */
  private async storing<Result>(
    workspaceId: string,
    { tar }: SkillBundle,
    commit: (sql: Sql, contentId: string) => Promise<Result>,
  ): Promise<Result> {
    const { id } = await this.contents.write(workspaceId, [tar]);
    try {
      return await this.database.write((sql) => commit(sql, id));
    } catch (error) {
      await this.contents.discard(id);
      throw error;
    }
  }

  private async locked(sql: Sql, workspaceId: string, id: string): Promise<Skill> {
    const row = await this.database.locking(selectSkill(sql, workspaceId, id)).executeTakeFirst();
    return row ? fromJson<Skill>(row.body) : missing(id);
  }

  private async insertVersion(sql: Sql, workspaceId: string, stored: StoredVersion): Promise<void> {
    const { id, skill_id, created_at } = stored.version;
    const [content_id, body] = [stored.contentId, JSON.stringify(stored.version)];
    await sql
      .insertInto('skill_versions')
      .values({ id, workspace_id: workspaceId, created_at, skill_id, content_id, body })
      .execute();
    await this.contents.hold(sql, content_id, id);
  }
}

export function newVersion(skill_id: string, { name, description }: FrontMatter): SkillVersion {
  return { type: 'skill_version', id: newId('skillver'), skill_id, name, description, created_at: now() };
}

/** Does nothing if it is there, as one under Anthropic's ids may be. */
async function insertSkill(
  sql: Sql,
  workspaceId: string,
  { id: latest_version_id, skill_id: id, name, created_at }: SkillVersion,
  params: SkillCreate = {},
): Promise<Skill> {
  const source = sourceOf(id);
  const skill: Skill = {
    type: 'skill',
    id,
    display_name: ifVisible(params.display_name) ?? name,
    latest_version_id,
    source: { type: source },
    created_at,
    updated_at: created_at,
  };
  await sql
    .insertInto('skills')
    .values({ id, workspace_id: workspaceId, created_at, source, body: JSON.stringify(skill) })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
  return skill;
}

async function setLatest(sql: Sql, skill: Skill, latest_version_id: string): Promise<void> {
  const body = JSON.stringify({ ...skill, latest_version_id, updated_at: now() });
  await sql.updateTable('skills').set({ body }).where('id', '=', skill.id).execute();
}

async function versionOf(sql: Sql, skill: Skill, wanted: string): Promise<StoredVersion> {
  const found = await findVersion(sql, skill, wanted);
  if (!found) throw notFound('version of this skill', wanted);
  return found;
}

function missing(id: string): never {
  throw sourceOf(id) === 'anthropic' ? new ApiError(404, howToRegister(id)) : notFound('skill', id);
}
