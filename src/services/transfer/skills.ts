// A session's skills in an archive: each version's folder, as a tar, straight after the manifest.

import { buffer } from 'node:stream/consumers';
import { untar } from '../../catalog/skills/archives.js';
import { bundleFiles } from '../../catalog/skills/bundle.js';
import { assignFolders, checkCount, referenceTo } from '../../catalog/skills/pins.js';
import { findSkill, findVersion } from '../../catalog/skills/rows.js';
import { newVersion, type Skills } from '../../catalog/skills/skills.js';
import type { Contents } from '../../store/contents.js';
import { unlessDamaged } from '../../store/damage.js';
import type { Database, Sql } from '../../store/database.js';
import { invalid, quote } from '../../wire/errors.js';
import { newId } from '../../wire/ids.js';
import type { PinnedSkill, SkillReference, StoredVersion } from '../../wire/skills.js';
import type { ArchiveEntry } from './archive.js';

export async function* skillEntries(contents: Contents, skills: PinnedSkill[]): AsyncGenerator<ArchiveEntry> {
  for (const { version, contentId } of skills)
    yield [`skills/${version.id}/${version.name}.tar`, await buffer(contents.read(contentId))];
}

interface Parts {
  database: Database;
  contents: Contents;
  skills: Skills;
}

/** A version that the workspace has, with the same files, is used as it is. Any other becomes a new skill. */
export class IncomingSkills {
  /** By their ids in the archive. */
  private readonly versions = new Map<string, StoredVersion>();
  private readonly made: StoredVersion[] = [];

  /** `named` are the references of the archive's agents. */
  constructor(
    private readonly parts: Parts,
    private readonly workspaceId: string,
    private readonly named: SkillReference[],
  ) {}

  async add([name, bytes]: ArchiveEntry): Promise<void> {
    const [, id, folder = ''] = /^skills\/(\w+)\/([\w-]+)\.tar$/.exec(name) ?? [];
    const reference = this.named.find(({ version }) => version === id);
    if (!reference || this.versions.has(reference.version)) throw invalid('No agent needs this skill.');
    checkCount(this.versions.size + 1);
    const found = await this.find(reference, bytes);
    this.versions.set(reference.version, found ?? (await this.make(folder, bytes)));
  }

  /** What a reference of the archive's is here. */
  readonly renamed = ({ version }: SkillReference): SkillReference => referenceTo(this.versionOf(version));

  get pinned(): PinnedSkill[] {
    return assignFolders(this.named.map(({ version }) => this.versionOf(version)));
  }

  async save(sql: Sql): Promise<void> {
    for (const each of this.made) await this.parts.skills.add(sql, this.workspaceId, each);
  }

  async discard(): Promise<void> {
    for (const { contentId } of this.made) await this.parts.contents.discard(contentId);
  }

  private versionOf(id: string): StoredVersion {
    const found = this.versions.get(id);
    if (!found) throw invalid(`archive: It lacks the skill version ${quote(id)}.`);
    return found;
  }

  private async find({ skill_id, version }: SkillReference, tar: Buffer): Promise<StoredVersion | undefined> {
    const { database, contents } = this.parts;
    const skill = await findSkill(database.read, this.workspaceId, skill_id);
    const found = skill && (await findVersion(database.read, skill, version));
    const stored = found && (await buffer(contents.read(found.contentId)).catch(unlessDamaged));
    return stored?.equals(tar) ? found : undefined;
  }

  /** It is checked as an upload is. */
  private async make(folder: string, tar: Buffer): Promise<StoredVersion> {
    const bundle = await bundleFiles(await untar(folder, tar));
    const { id } = await this.parts.contents.write(this.workspaceId, [bundle.tar]);
    const stored = { version: newVersion(newId('skill'), bundle), contentId: id };
    this.made.push(stored);
    return stored;
  }
}
