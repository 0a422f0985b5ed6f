import type { Checkpoints } from '../../hands/checkpoint/checkpoints.js';
import { findCheckpoint } from '../../hands/checkpoint/inheritance.js';
import { digest } from '../../model/digest.js';
import { type HeldHand, traitsOf } from '../../session/held-hand.js';
import type { SessionLog } from '../../session/log/log.js';
import type { SessionHead } from '../../session/session.js';
import { useOf } from '../../session/state/hand-use.js';
import type { Database } from '../../store/database.js';
import type { CheckpointRow } from '../../store/schema.js';
import { ApiError, invalid, quote } from '../../wire/errors.js';
import type { CallStart, EventFileQuery, EventFolder, EventFolderQuery } from '../../wire/inspection.js';
import { decodeCursor, encodeCursor } from '../../wire/paging.js';
import { lateCheckpoints } from '../fork/files.js';
import { headAt } from '../fork/point.js';
import { findCallStart } from './call-start.js';
import { findMoment } from './moment.js';
import { nameAsText, namesIn, SavedTree } from './saved-tree.js';

export const REASONS = {
  no_checkpoint: 'No call had changed a file on this hand yet, so it has no checkpoint',
  files_expired:
    'The checkpoint of this moment has expired, or went with its hand. A later event may still have one',
  files_on_worker: 'This hand is self-hosted. Its files stay there, and Cuttle keeps no copy',
  files_not_saved:
    'The checkpoint after a call failed, so none holds the files of just this moment. Try another event',
};

type Reason = keyof typeof REASONS;

interface Parts {
  database: Database;
  log: SessionLog;
  checkpoints: Checkpoints;
}

/** The files that a fork at an event would start with. They are read from the store, and no sandbox is involved. */
export class EventFiles {
  constructor(private readonly parts: Parts) {}

  async callStart(workspaceId: string, sessionId: string, eventId: string): Promise<CallStart> {
    const { log } = this.parts;
    return findCallStart(log, await findMoment(log, workspaceId, sessionId, eventId));
  }

  async list(
    workspaceId: string,
    sessionId: string,
    eventId: string,
    query: EventFolderQuery,
  ): Promise<EventFolder> {
    const { head } = await findMoment(this.parts.log, workspaceId, sessionId, eventId);
    const { hands, saved } = await this.locate(head, eventId, query.hand);
    const place = { hand: query.hand, hands };
    if (typeof saved === 'string') {
      const unavailable = { code: saved, message: `${REASONS[saved]}.` };
      return { ...place, checkpoint: null, unavailable, total: 0, data: [], next_page: null };
    }
    // A checkpoint never changes, so a page is an offset.
    const { id, created_at } = saved;
    const asked = digest([namesIn(query.path), query.name_contains]);
    const listing = { list: `files:${id}:${asked}`, order: 'asc' } as const;
    const from = Math.max(decodeCursor(query, listing)?.position ?? 0, 0);
    const to = from + query.limit;
    const { total, data } = await this.treeOf(saved).list(query.path, query.name_contains, from, to);
    return {
      ...place,
      checkpoint: { id, created_at },
      unavailable: null,
      total,
      data,
      next_page: to < total ? encodeCursor({ ...listing, time: created_at, position: to }) : null,
    };
  }

  async open(
    workspaceId: string,
    sessionId: string,
    eventId: string,
    { hand, path }: EventFileQuery,
  ): Promise<{ filename: string; size_bytes: number; bytes: AsyncIterable<Buffer> }> {
    const { head } = await findMoment(this.parts.log, workspaceId, sessionId, eventId);
    const { saved } = await this.locate(head, eventId, hand);
    if (typeof saved === 'string') throw invalid(REASONS[saved], saved);
    const file = await this.treeOf(saved).file(path);
    return {
      filename: nameAsText(namesIn(path).at(-1) ?? '').replace(/[\p{Cc}\\]/gu, '_'),
      size_bytes: file.size,
      bytes: this.parts.checkpoints.readOutput(workspaceId, file, quote(path)),
    };
  }

  private treeOf({ workspace_id: workspaceId, root }: CheckpointRow): SavedTree {
    return new SavedTree(this.parts.checkpoints.storeOf({ workspaceId }), root);
  }

  /** A hand and its checkpoint at an event, or with no event as they are now. */
  async locate(
    head: SessionHead,
    eventId: string | undefined,
    name: string,
  ): Promise<{ hand: HeldHand; hands: string[]; saved: CheckpointRow | Reason }> {
    const point = eventId === undefined ? head : await headAt(this.parts.database.read, head, eventId);
    const hands = point.definition.hands.map((each) => each.name);
    const hand = point.definition.hands.find((each) => each.name === name);
    if (!hand)
      throw new ApiError(
        404,
        `hand: At this event the session had no hand named ${quote(name)}. It had ${hands.join(', ')}.`,
      );
    return { hand, hands, saved: await this.checkpointAt(point, hand) };
  }

  private async checkpointAt(
    point: SessionHead,
    { id, name, recipe }: HeldHand,
  ): Promise<CheckpointRow | Reason> {
    if (!traitsOf(recipe).serverKeepsFiles) return 'files_on_worker';
    const { database, log } = this.parts;
    const { threads, checkpoints } = point.state;
    const unsaved = Object.values(threads).flatMap((thread) =>
      useOf(thread, name).unsaved.map((call) => call.id),
    );
    const late = await lateCheckpoints(log, point, unsaved).catch((error: unknown) =>
      error instanceof ApiError && error.code === 'files_not_saved' ? undefined : Promise.reject(error),
    );
    if (!late) return 'files_not_saved';
    const logged = Object.hasOwn(checkpoints, name) ? checkpoints[name] : null;
    const checkpointId = late.at(-1)?.checkpoint_id ?? logged;
    if (!checkpointId) return 'no_checkpoint';
    return (await findCheckpoint(database.read, id, checkpointId)).checkpoint ?? 'files_expired';
  }
}
