import { Readable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { MB } from '../../base/units.js';
import type { Environments } from '../../catalog/environments.js';
import type { Checkpoints } from '../../hands/checkpoint/checkpoints.js';
import { COPY_PREFIX } from '../../hands/hand-rows.js';
import { selectPage } from '../../session/log/event-rows.js';
import type { SessionLog } from '../../session/log/log.js';
import { type SessionHead, skillsOf } from '../../session/session.js';
import type { Contents } from '../../store/contents.js';
import { readThrough, withDamageNamed } from '../../store/damage.js';
import type { Database, Sql } from '../../store/database.js';
import { fromJson } from '../../store/schema.js';
import { type ArchiveEntry, pack } from './archive.js';
import { type HandEntry, MAX_CHECKPOINTS } from './incoming-hands.js';
import { EVENTS_PER_ENTRY } from './incoming-log.js';
import { manifestOf } from './manifest.js';
import { OutgoingFiles } from './outgoing-files.js';
import { skillEntries } from './skills.js';
import { outgoingUploads, uploadEntries } from './uploads.js';

interface Parts {
  database: Database;
  log: SessionLog;
  checkpoints: Checkpoints;
  contents: Contents;
  environments: Environments;
}

/** A session at one moment. */
interface Moment {
  head: SessionHead;
  files: OutgoingFiles;
}

/** Makes archives of sessions. It is given no way to read a secret. */
export class Exports {
  constructor(private readonly parts: Parts) {}

  /** The session as it stands now, however it goes on while the archive is read. */
  async open(workspaceId: string, id: string): Promise<Readable> {
    const { log, checkpoints } = this.parts;
    const { chosen, release } = await checkpoints.holding(
      workspaceId,
      async (store, held): Promise<Moment> => {
        let hands: HandEntry[] = [];
        // A commit that changes nothing, so that the log and the checkpoints are seen together.
        const { head } = await log.commit(
          id,
          () => {},
          { workspaceId },
          async (sql) => {
            hands = await handsOf(sql, id);
          },
        );
        const files = await OutgoingFiles.of(store, hands);
        for (const hash of files.hashes) held.add(hash);
        await this.verifyContents(head);
        return { head, files };
      },
    );
    return Readable.from(pack(this.entriesOf(chosen)), { objectMode: false }).once('close', release);
  }

  /** Once an archive has begun, an error can only break it off. So damage is looked for first, and named. */
  private async verifyContents({ definition }: SessionHead): Promise<void> {
    const { database, contents } = this.parts;
    for (const { version, contentId } of skillsOf(definition))
      await readThrough(withDamageNamed(`the skill ${version.name}`, contents.read(contentId)));
    for (const { listed, contentId } of await outgoingUploads(database.read, definition.hands))
      await readThrough(withDamageNamed(JSON.stringify(listed.mount_path), contents.read(contentId)));
  }

  private async *entriesOf({ head, files }: Moment): AsyncGenerator<ArchiveEntry> {
    const uploads = await outgoingUploads(this.parts.database.read, head.definition.hands);
    yield [
      'session.json',
      lineOf(
        await manifestOf(
          this.parts,
          head,
          uploads.map(({ listed }) => listed),
        ),
      ),
    ];
    yield* skillEntries(this.parts.contents, skillsOf(head.definition));
    yield* this.eventsOf(head);
    // What threads have sent each other is in the log too, and is delivered again from there.
    for (const { number, threadId, event } of head.inbox)
      if (threadId === head.definition.primaryThreadId && /^(user|system)\./.test(event.type))
        yield [`inbox/${number}.json`, lineOf(event)];
    yield* uploadEntries(this.parts.contents, uploads);
    yield* files.entries();
    for (const [index, hand] of files.hands.entries()) yield [`hands/${index}.json`, lineOf(hand)];
  }

  /** About a megabyte to an entry, so that the import's commits are short. A larger event has one to itself. */
  private async *eventsOf(head: SessionHead): AsyncGenerator<ArchiveEntry> {
    const to = head.state.length;
    for (let from = 0; from < to; await setImmediate()) {
      const { events } = await selectPage(this.parts.database.read, head, { from, to }, EVENTS_PER_ENTRY);
      if (events[0]?.position !== from) throw new Error('The session was deleted during its export.');
      for (const lines of upTo(MB, events.map(lineOf))) {
        yield [`events/${String(from).padStart(10, '0')}.jsonl`, Buffer.concat(lines)];
        from += lines.length;
      }
    }
  }
}

async function handsOf(sql: Sql, sessionId: string): Promise<HandEntry[]> {
  const rows = await sql
    .selectFrom('session_hands')
    .innerJoin('hands', 'hands.id', 'session_hands.hand_id')
    .select(['hand_id', 'name', 'generation', 'saved_generation'])
    .where('session_id', '=', sessionId)
    .where('name', 'not like', `${COPY_PREFIX}%`)
    .orderBy('name')
    .execute();
  const hands: HandEntry[] = [];
  for (const { hand_id, ...hand } of rows) {
    const checkpoints = await sql
      .selectFrom('checkpoints')
      .select(['id', 'created_at', 'replaced_at', 'root', 'kilobytes', 'calls'])
      .where('hand_id', '=', hand_id)
      .orderBy((row) => row('replaced_at', 'is', null), 'desc')
      .orderBy('created_at', 'desc')
      .limit(Math.floor(MAX_CHECKPOINTS / rows.length))
      .execute();
    hands.push({
      ...hand,
      checkpoints: checkpoints.map((each) => ({ ...each, calls: fromJson<string[]>(each.calls) })),
    });
  }
  return hands;
}

function lineOf(value: unknown): Buffer {
  return Buffer.from(`${JSON.stringify(value)}\n`);
}

function* upTo(bytes: number, lines: Buffer[]): Generator<Buffer[]> {
  let [start, size] = [0, 0];
  for (const [index, { length }] of lines.entries()) {
    if (index > start && size + length > bytes) {
      yield lines.slice(start, index);
      [start, size] = [index, 0];
    }
    size += length;
  }
  yield lines.slice(start);
}
