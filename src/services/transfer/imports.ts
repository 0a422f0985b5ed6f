import { Mutex } from '../../base/mutex.js';
import { MB } from '../../base/units.js';
import type { Skills } from '../../catalog/skills/skills.js';
import type { Config } from '../../config/config.js';
import type { Checkpoints } from '../../hands/checkpoint/checkpoints.js';
import { insertSession } from '../../session/log/session-rows.js';
import type { SessionDefinition, SessionHead } from '../../session/session.js';
import { toResource } from '../../session/state/resource.js';
import { initialState } from '../../session/state/state.js';
import type { Caller } from '../../store/caller.js';
import type { Contents } from '../../store/contents.js';
import type { Database } from '../../store/database.js';
import { SYSTEM_ACTOR } from '../../wire/actors.js';
import { read } from '../../wire/archive-values.js';
import { ApiError, invalid, quote } from '../../wire/errors.js';
import { MAX_HANDS } from '../../wire/hands.js';
import { newId } from '../../wire/ids.js';
import type { SessionResource } from '../../wire/sessions.js';
import { now } from '../../wire/time.js';
import type { SessionCatalog } from '../sessions/definition.js';
import { skillsNamedBy } from './agents.js';
import { type Archive, type ArchiveEntry, withArchive } from './archive.js';
import { IncomingFiles } from './incoming-files.js';
import { type HandEntry, handEntry, insertHands, MAX_CHECKPOINTS } from './incoming-hands.js';
import { discardAbandonedLogs, discardLog, IncomingLog } from './incoming-log.js';
import {
  type ArchiveManifest,
  bindToWorkspace,
  type ImportBinding,
  type ImportQuery,
  readManifest,
} from './manifest.js';
import { IncomingSkills } from './skills.js';
import { IncomingUploads } from './uploads.js';

const MANIFEST = 'session.json';
const MAX_HAND_BYTES = 16 * MB;
/** What an archive may hold beyond a full disk and a full history of checkpoints. */
const LOG_MB = 4096;

interface Parts extends Omit<SessionCatalog, 'memoryStores'> {
  database: Database;
  checkpoints: Checkpoints;
  contents: Contents;
  skills: Skills;
  config: Pick<Config, 'checkpoints' | 'sandboxes'> & SessionCatalog['config'];
  /** Where uploads wait. */
  folder: string;
}

/** Makes sessions out of archives, trusting nothing in them. A session appears whole, in one commit, or not at all. */
export class Imports {
  /** Unpacking one at a time bounds the memory that imports take. */
  private readonly turns = new Mutex();
  private readonly maxBytes: { disk: number; archive: number };

  constructor(private readonly parts: Parts) {
    const { sandboxes, checkpoints } = parts.config;
    const disk = sandboxes.disk_mb * MB;
    this.maxBytes = { disk, archive: disk + (checkpoints.history_mb + LOG_MB) * MB };
  }

  receive<Result>(
    body: AsyncIterable<Buffer>,
    size: number | undefined,
    use: (archive: Archive) => Promise<Result>,
  ): Promise<Result> {
    const upload = { body, size, folder: this.parts.folder, maxBytes: this.maxBytes.archive };
    return withArchive(upload, (archive) => this.turns.run(() => use(archive)));
  }

  async create(caller: Caller, archive: Archive, query: ImportQuery): Promise<SessionResource> {
    const manifest = await manifestIn(archive);
    const skills = new IncomingSkills(this.parts, caller.workspaceId, skillsNamedBy(manifest.agent));
    try {
      await readSkills(archive, skills);
      const binding = await bindToWorkspace(this.parts, caller, manifest, query, skills);
      return await this.store(caller, archive, manifest, binding);
    } catch (error) {
      // If this fails too, the next collection does it.
      await skills.discard().catch(() => {});
      throw error;
    }
  }

  private store(
    { workspaceId, actor = SYSTEM_ACTOR, payer, receipt }: Caller,
    archive: Archive,
    manifest: ArchiveManifest,
    { definition, save }: ImportBinding,
  ): Promise<SessionResource> {
    const { database, checkpoints } = this.parts;
    return checkpoints.storing(workspaceId, async (writer, commit) => {
      const uploads = new IncomingUploads(this.parts, workspaceId, definition, manifest.uploads);
      const head = newHead(workspaceId, { ...uploads.definition, createdBy: actor, payer });
      const log = new IncomingLog(database, head, manifest.events);
      try {
        await log.begin();
        const hands = await readContents(archive, log, new IncomingFiles(writer, this.maxBytes), uploads);
        const draft = await log.settle();
        const session = toResource(draft.head);
        await commit(async (sql) => {
          await log.finish(sql);
          await save(sql);
          await insertSession(sql, draft);
          await insertHands(sql, draft.head, hands);
          await uploads.save(sql, draft.head);
          await receipt?.(sql, session, session.id);
        });
        // If this fails, the first request for the session's files does it.
        await checkpoints.listOutputs(workspaceId, session.id).catch(() => {});
        return session;
      } catch (error) {
        // If this fails too, the sweep does it.
        await discardLog(database, log.head.id).catch(() => {});
        await uploads.discard().catch(() => {});
        throw error;
      }
    });
  }

  /** Erases the events of imports that a crash cut short. */
  sweep(): Promise<void> {
    return discardAbandonedLogs(this.parts.database);
  }
}

function newHead(workspaceId: string, definition: SessionDefinition): SessionHead {
  const createdAt = now();
  const start = { epoch: 0, tailStart: 0, inbox: [], state: initialState(createdAt) };
  return { ...start, id: newId('sesn'), workspaceId, createdAt, definition };
}

async function manifestIn(archive: Archive): Promise<ArchiveManifest> {
  for await (const entry of archive.entries()) {
    if (entry[0] !== MANIFEST) break;
    return reading(entry, readManifest);
  }
  throw invalid(`archive: It must begin with ${MANIFEST}.`);
}

/** They come first, since the session's definition depends on what they become. */
async function readSkills(archive: Archive, skills: IncomingSkills): Promise<void> {
  let count = 0;
  for await (const entry of archive.entries()) {
    if (count++ === 0) continue;
    if (!isSkill(entry)) return;
    await reading(entry, () => skills.add(entry));
  }
}

function isSkill([name]: ArchiveEntry): boolean {
  return name.startsWith('skills/');
}

/** An entry's name only says what kind of thing it holds. Nothing is ever written under it. */
async function readContents(
  archive: Archive,
  log: IncomingLog,
  files: IncomingFiles,
  uploads: IncomingUploads,
): Promise<HandEntry[]> {
  const hands: HandEntry[] = [];
  let handBytes = 0;
  const addHand = (bytes: Buffer): void => {
    handBytes += bytes.length;
    if (handBytes > MAX_HAND_BYTES)
      throw invalid(`Hands may take at most ${MAX_HAND_BYTES / MB} MB to describe.`);
    const hand = read(handEntry, bytes);
    if (hands.some(({ name }) => name === hand.name)) throw invalid('name: Two hands have the same one.');
    for (const { root } of hand.checkpoints) if (root !== null) files.checkRoot(root);
    if (hands.push(hand) > MAX_HANDS || hands.flatMap((each) => each.checkpoints).length > MAX_CHECKPOINTS)
      throw invalid(`A session may bring at most ${MAX_HANDS} hands and ${MAX_CHECKPOINTS} checkpoints.`);
  };
  const readers = new Map<string | undefined, (bytes: Buffer) => unknown>([
    ['events', (bytes) => log.addEvents(bytes)],
    ['inbox', (bytes) => log.addWaiting(bytes)],
    ['uploads', (bytes) => uploads.add(bytes)],
    ['chunks', (bytes) => files.addChunk(bytes)],
    ['trees', (bytes) => files.addTree(bytes)],
    ['hands', addHand],
  ]);

  let [count, isPastSkills] = [0, false];
  for await (const entry of archive.entries()) {
    if (count++ === 0 || (!isPastSkills && isSkill(entry))) continue;
    isPastSkills = true;
    const reader = readers.get(/^(\w+)\/[\w-]+(\.\w+)?$/.exec(entry[0])?.[1]);
    if (!reader) throw invalid(`archive: ${quote(entry[0])} is no part of a session.`);
    await reading(entry, reader);
  }
  const names = (some: { name: string }[]): string =>
    some
      .map(({ name }) => name)
      .sort()
      .join(', ');
  const held = names(log.head.definition.hands);
  if (names(hands) !== held)
    throw invalid(`archive: It must have an entry for each of these hands, and no other: ${held}.`);
  return hands;
}

/** Says which entry a refusal is about. */
async function reading<Value>(
  [name, bytes]: ArchiveEntry,
  reader: (bytes: Buffer) => Value,
): Promise<Awaited<Value>> {
  try {
    return await reader(bytes);
  } catch (error) {
    throw error instanceof ApiError ? invalid(`archive: In ${quote(name)}: ${error.message}`) : error;
  }
}
