import { join } from 'node:path';
import { AS_SYSTEM } from '../../src/store/caller.js';
import { DATA } from '../../src/store/data-dir.js';
import { openSqlite } from '../../src/store/sqlite.js';
import { newId } from '../../src/wire/ids.js';
import { now } from '../../src/wire/time.js';
import { logOn } from '../../test/support/store.js';
import { startRig } from '../rig.js';
import { type Figure, median, timed } from '../support/measure.js';

const EVENTS = 100_000;
const POINTS = 40;

/** Repeats a session's one turn until its log is long, each time with a checkpoint of its own. Gives the events' ids. */
async function lengthen(dataDir: string, id: string): Promise<string[]> {
  const { database, log } = await logOn(await openSqlite(join(dataDir, DATA.database)));
  const turn = await log.getEvents(id, {}, AS_SYSTEM);
  const handId = (await log.getHead(id, AS_SYSTEM)).definition.hands[0].id;
  let checkpoint = await database.read
    .selectFrom('checkpoints')
    .selectAll()
    .where('hand_id', '=', handId)
    .executeTakeFirstOrThrow();
  const ids = turn.map((event) => event.id);
  while (ids.length < EVENTS) {
    const replaced = checkpoint.id;
    checkpoint = { ...checkpoint, id: newId('ckpt'), created_at: now() };
    const renamed = new Map([...turn.map((event) => [event.id, newId('sevt')])]);
    const again = JSON.parse(
      JSON.stringify(turn)
        .replace(/sevt_\w+/g, (old) => renamed.get(old))
        .replace(/ckpt_\w+/g, checkpoint.id),
    );
    const append = (draft) => again.map((event) => draft.append(event).id);
    const { result } = await log.commit(id, append, AS_SYSTEM, async (sql) => {
      await sql
        .updateTable('checkpoints')
        .set({ replaced_at: checkpoint.created_at })
        .where('id', '=', replaced)
        .execute();
      await sql.insertInto('checkpoints').values(checkpoint).execute();
    });
    ids.push(...result);
  }
  await database.close();
  return ids;
}

export async function forks(): Promise<Figure[]> {
  const rig = await startRig();
  try {
    const conversation = await rig.open();
    await rig.turn(conversation, '$ seq 100 | tee numbers');
    conversation.close();
    await rig.server.stop();
    const ids = await lengthen(rig.server.dataDir, conversation.id);
    await rig.server.start();

    const anywhere = Array.from(
      { length: POINTS },
      (_, n) => ids[Math.floor(((n + 1) * ids.length) / (POINTS + 1))],
    );
    const figures: Figure[] = [];
    for (const [where, points] of [
      ['at its end', Array(POINTS).fill(undefined)],
      ['at points all through it', anywhere],
      ['at each event of its last turns', ids.slice(-POINTS)],
    ]) {
      const times = [];
      for (const event_id of points)
        times.push(
          await timed(() => rig.client.post(`/v1/sessions/${conversation.id}/fork`, { body: { event_id } })),
        );
      const result = `${median(times).toFixed(0)} ms (slowest ${Math.max(...times).toFixed(0)} ms)`;
      figures.push([`Fork of 100,000 events, ${where}`, result]);
    }
    return figures;
  } finally {
    await rig.stop();
  }
}
