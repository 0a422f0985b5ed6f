import { createHash } from 'node:crypto';
import type { Config } from '../../config/config.js';
import type { Checkpoints } from '../../hands/checkpoint/checkpoints.js';
import { type StoredTar, storeTar } from '../../hands/checkpoint/from-tar.js';
import type { ObjectWriter } from '../../hands/checkpoint/objects.js';
import { holdersOf, lockHand, readHand } from '../../hands/hand-rows.js';
import { type HeldHand, traitsOf } from '../../session/held-hand.js';
import type { SessionLog } from '../../session/log/log.js';
import type { Draft } from '../../session/rules/draft.js';
import type { SessionHead } from '../../session/session.js';
import { hasWork } from '../../session/state/state.js';
import type { Caller } from '../../store/caller.js';
import type { Sql } from '../../store/database.js';
import { invalid, notFound, quote } from '../../wire/errors.js';
import type { UploadedFolder } from '../../wire/hands.js';
import { newId } from '../../wire/ids.js';
import { now } from '../../wire/time.js';

interface Parts {
  log: SessionLog;
  checkpoints: Checkpoints;
  config: Pick<Config, 'sandboxes'>;
}

interface Destination {
  workspaceId: string;
  sessionId: string;
  hand: string;
}

/** Makes a change unless an earlier request made it. `digest` stands for the archive. */
type Once = (digest: string, act: (caller: Caller) => Promise<UploadedFolder>) => Promise<UploadedFolder>;

/** Makes a client's archive a hand's first checkpoint, which its first sandbox restores like any other. */
export class FolderUploads {
  constructor(private readonly parts: Parts) {}

  async receive(to: Destination, archive: AsyncIterable<Buffer>, once: Once): Promise<UploadedFolder> {
    const { log, checkpoints, config } = this.parts;
    const { workspaceId } = to;
    handIn(await log.getHead(to.sessionId, { workspaceId }), to.hand);
    const hash = createHash('sha256');
    async function* hashed(): AsyncGenerator<Buffer> {
      for await (const piece of archive) {
        hash.update(piece);
        yield piece;
      }
    }
    return checkpoints.storing(workspaceId, async (writer, commit) => {
      // An upload cannot be read twice, so no collection may make this begin again.
      await writer.protect();
      const target = { store: checkpoints.storeOf(to), writer, maxBytes: config.sandboxes.disk_mb * 2 ** 20 };
      const stored = await storeTar(target, hashed());
      await commit(async () => {});
      return once(hash.digest('hex'), (caller) => this.record(caller, to, stored, writer));
    });
  }

  private async record(
    { workspaceId, receipt }: Caller,
    { sessionId, hand: name }: Destination,
    { root, files, bytes }: StoredTar,
    writer: ObjectWriter,
  ): Promise<UploadedFolder> {
    const id = newId('ckpt');
    const append = (draft: Draft): UploadedFolder => {
      draft.requireOpen();
      const hand = handIn(draft.base, name);
      if (draft.epoch > 0 || hasWork(draft.state)) throw tooLate(name);
      const event = draft.append({ type: 'hand.checkpoint', hand: name, checkpoint_id: id, calls: [] });
      return { type: 'uploaded_folder', hand_id: hand.id, event_id: event.id, files, size_bytes: bytes };
    };
    const commit = await this.parts.log.commit(
      sessionId,
      append,
      { workspaceId },
      async (sql, { result }) => {
        await lockHand(sql, result.hand_id);
        await writer.confirmHold(sql);
        if (!(await isUnused(sql, result.hand_id))) throw tooLate(name);
        // It counts for nothing in the hand's history, so the cap on that never takes it.
        const row = { id, root, hand_id: result.hand_id, created_at: now(), kilobytes: 0, calls: '[]' };
        await sql
          .insertInto('checkpoints')
          .values({ ...row, workspace_id: workspaceId })
          .execute();
        await receipt?.(sql, result, sessionId);
      },
    );
    return commit.result;
  }
}

function handIn({ definition }: SessionHead, name: string): HeldHand {
  const hand = definition.hands.find((each) => each.name === name);
  if (!hand) throw notFound('hand of this session', name);
  if (traitsOf(hand.recipe).serverKeepsFiles) return hand;
  throw invalid(
    `hand: ${quote(name)} is self-hosted, and keeps its own files. Use a cloud environment, or copy the folder there`,
    'files_on_worker',
  );
}

/** Another session that holds it may be starting its sandbox at this moment. */
async function isUnused(sql: Sql, handId: string): Promise<boolean> {
  const saved = await sql
    .selectFrom('checkpoints')
    .select('id')
    .where('hand_id', '=', handId)
    .limit(1)
    .execute();
  const { generation } = await readHand(sql, handId);
  return saved.length === 0 && generation === 0 && (await holdersOf(sql, handId)).length === 1;
}

function tooLate(hand: string): Error {
  return invalid(
    `The hand ${quote(hand)} takes one folder, before the session's first message and before it is shared. Create a new session`,
    'hand_in_use',
  );
}
