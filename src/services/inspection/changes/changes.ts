import { LRUCache } from 'lru-cache';
import type { Checkpoints } from '../../../hands/checkpoint/checkpoints.js';
import type { ObjectStore } from '../../../hands/checkpoint/objects.js';
import { digest } from '../../../model/digest.js';
import { WORKSPACE } from '../../../runner/protocol.js';
import type { LoggedEvent } from '../../../session/events.js';
import type { HeldHand } from '../../../session/held-hand.js';
import type { SessionLog } from '../../../session/log/log.js';
import type { SessionHead } from '../../../session/session.js';
import type { Database } from '../../../store/database.js';
import type {
  ChangedFile,
  ChangesQuery,
  ComparedQuery,
  DiffQuery,
  FileVersion,
  SessionChanges,
} from '../../../wire/changes.js';
import { ApiError, invalid, quote } from '../../../wire/errors.js';
import { decodeCursor, encodeCursor } from '../../../wire/paging.js';
import { type EventFiles, REASONS } from '../files.js';
import { findMoment } from '../moment.js';
import { escaped, nameAsText, namesIn, placeOf } from '../saved-tree.js';
import { type Change, sizeOf, type Version } from './change.js';
import { type Compared, type Comparison, compare, MAX_CHANGES } from './compare.js';
import { countLines, patchOf } from './patch.js';
import { startOf } from './start.js';

const LATE_START =
  'No checkpoint was taken before the first call on this hand, so what that call changed is not shown.';
const START_EXPIRED =
  'from: The files that this session started with have expired. Give a later event to compare from';

interface Parts {
  database: Database;
  log: SessionLog;
  checkpoints: Checkpoints;
  eventFiles: EventFiles;
}

/** One side of a comparison. */
interface Point {
  eventId: string | null;
  root: string | null;
  warning?: string;
}

/** What changed in a hand's files between two events. It reads stored checkpoints, and no sandbox is involved. */
export class EventChanges {
  /** So that a list's later pages and its patch do not compare again. Trees never change, so none goes stale. */
  private readonly recent = new LRUCache<string, Comparison>({
    max: 100,
    maxSize: MAX_CHANGES + 1,
    sizeCalculation: ({ changes }) => changes.length + 1,
    ttl: 60_000,
    ttlAutopurge: true,
  });

  constructor(private readonly parts: Parts) {}

  async list(workspaceId: string, sessionId: string, query: ChangesQuery): Promise<SessionChanges> {
    const { limit, page, count_lines, ...asked } = query;
    const listing = { list: `changes:${sessionId}:${digest(asked)}`, order: 'asc' } as const;
    const cursor = decodeCursor(query, listing);
    // A later page ends where the first did, however far the session has got since.
    const found = await this.find(workspaceId, sessionId, asked, cursor?.end);
    const { store, path, from, to, changes, last } = found;
    const start = Math.max(cursor?.position ?? 0, 0);
    const position = start + limit;
    const data: ChangedFile[] = [];
    for (const change of changes.slice(start, position))
      data.push({
        ...describe(path, change),
        ...(count_lines && { lines: await countLines(store, change) }),
      });
    return {
      hand: query.hand,
      hands: found.hands,
      path,
      from: { event_id: from.eventId },
      to: { event_id: to.eventId },
      total: changes.length,
      ignored: found.ignored.map(nameAsText),
      warning: from.warning ?? null,
      data,
      next_page:
        position < changes.length
          ? encodeCursor({ ...listing, time: found.head.createdAt, position, end: last })
          : null,
    };
  }

  async patch(workspaceId: string, sessionId: string, query: DiffQuery): Promise<AsyncIterable<Buffer>> {
    const { store, path, changes } = await this.find(workspaceId, sessionId, query);
    if (query.file === undefined) return patchOf(store, changes);
    const [folder, file] = [namesIn(path).join('/'), namesIn(query.file).join('/')];
    const change = changes.find((each) => `${folder}/${each.path}` === file);
    if (!change) throw new ApiError(404, `file: ${quote(query.file)} is not among the changed files.`);
    return patchOf(store, [change]);
  }

  private async find(workspaceId: string, sessionId: string, query: ComparedQuery, end?: number) {
    const { log, checkpoints } = this.parts;
    const head = await log.getHead(sessionId, { workspaceId });
    const named = async (id: string | undefined): Promise<LoggedEvent | undefined> =>
      id === undefined ? undefined : (await findMoment(log, workspaceId, sessionId, id)).event;
    const bound = end === undefined ? head.state.length : Math.max(end + 1, 0);
    const toEvent =
      (await named(query.to)) ?? (await log.search(head, { to: bound, order: 'desc', limit: 1 })).events[0];
    const { hand, hands, from, to } = await this.pointsOf(head, query.hand, await named(query.from), toEvent);

    const names = query.path === undefined ? defaultFolder(hand) : namesIn(query.path);
    const { top, within } = placeOf(names);
    const path = `/${names.map(escaped).join('/')}`;
    const store = checkpoints.storeOf({ workspaceId });
    const comparison = await this.compareOnce(store, {
      roots: [from.root, to.root],
      names: [top, ...within],
      includesIgnored: query.include_ignored,
      includesGit: query.include_git,
    });
    if (!comparison.isFound && within.length > 0 && names.join() !== defaultFolder(hand).join())
      throw new ApiError(404, `path: There was no folder ${quote(path)} at either event.`);
    return { ...comparison, head, store, hands, path, from, to, last: toEvent?.position };
  }

  /** The hand is the one that had the name at the later event. Before it had saved anything, its files are those of its start. */
  private async pointsOf(
    head: SessionHead,
    name: string,
    fromEvent: LoggedEvent | undefined,
    toEvent: LoggedEvent | undefined,
  ): Promise<{ hand: HeldHand; hands: string[]; from: Point; to: Point }> {
    const { database, eventFiles } = this.parts;
    const later = fromEvent && toEvent && fromEvent.position > toEvent.position ? fromEvent : toEvent;
    const located = await eventFiles.locate(head, later?.id, name);
    const { hand, hands } = located;
    if (located.saved === 'files_on_worker') throw invalid(REASONS.files_on_worker, located.saved);
    const { heldFrom, record, isLate } = await startOf(database.read, head, hand, later?.position ?? 0);

    const pointAt = async (side: string, event: LoggedEvent | undefined): Promise<Point> => {
      const isStart = event === undefined || event.position < heldFrom;
      const at = isStart ? record : event;
      if (!at) return { eventId: null, root: null };
      const { saved } = at === later ? located : await eventFiles.locate(head, at.id, name);
      if (saved === 'no_checkpoint')
        return isStart ? { eventId: null, root: null } : pointAt(side, undefined);
      if (saved === 'files_expired' && isStart) throw invalid(START_EXPIRED, saved);
      if (typeof saved === 'string') throw invalid(`${side}: ${REASONS[saved]}`, saved);
      return { eventId: at.id, root: saved.root, warning: isStart && isLate ? LATE_START : undefined };
    };
    return { hand, hands, from: await pointAt('from', fromEvent), to: await pointAt('to', toEvent) };
  }

  private async compareOnce(store: ObjectStore, compared: Compared): Promise<Comparison> {
    const key = JSON.stringify([store.workspaceId, compared]);
    const comparison = this.recent.get(key) ?? (await compare(store, compared));
    this.recent.set(key, comparison);
    return comparison;
  }
}

/** That of a hand's only repository, so that the patch applies in any clone of it. One within another does not count. */
function defaultFolder({ recipe }: HeldHand): string[] {
  const mounts = recipe.resources.map(({ mount_path }) => mount_path);
  const [only, ...others] = mounts.filter((path) => !mounts.some((outer) => path.startsWith(`${outer}/`)));
  const folder = only?.startsWith(`${WORKSPACE}/`) && others.length === 0 ? only : WORKSPACE;
  return namesIn(folder.replaceAll('%', '%25'));
}

function describe(folder: string, change: Change): ChangedFile {
  const place = (path: string): Pick<ChangedFile, 'path' | 'name'> => ({
    path: `${folder}/${path.split('/').map(escaped).join('/')}`,
    name: nameAsText(path),
  });
  const version = ({ path, entry }: Version): FileVersion => ({
    ...place(path),
    mode: entry.mode,
    size_bytes: sizeOf(entry),
    ...(entry.type === 'symlink' ? { type: 'symlink', target: escaped(entry.target) } : { type: 'file' }),
  });
  const { path, before, after } = change;
  return {
    ...place(path),
    status: statusOf(change),
    old: before ? version(before) : null,
    new: after ? version(after) : null,
  };
}

function statusOf({ before, after }: Change): ChangedFile['status'] {
  if (!before) return 'added';
  if (!after) return 'deleted';
  return before.path === after.path ? 'modified' : 'renamed';
}
