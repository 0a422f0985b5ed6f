import { join } from 'node:path';
import { NO_USAGE } from '../../src/model/model.js';
import { finishTurn } from '../../src/session/rules/endings.js';
import { receive } from '../../src/session/rules/input.js';
import { endRequest } from '../../src/session/rules/turns.js';
import { AS_SYSTEM } from '../../src/store/caller.js';
import { DATA } from '../../src/store/data-dir.js';
import { openSqlite } from '../../src/store/sqlite.js';
import { MODEL } from '../../test/support/client.js';
import { bash, message, text } from '../../test/support/conversation.js';
import { logOn } from '../../test/support/store.js';
import type { Rig } from '../rig.js';

const TURNS_PER_SUMMARY = 100;

/** Idle sessions of at least these many events. They are written with the server stopped, as its turns would write them. */
export async function longSessions(rig: Rig, lengths: number[], add = addTurns): Promise<string[]> {
  const ids = [];
  for (const _ of lengths) ids.push(await rig.create());
  await rig.server.stop();
  const { log, database } = await logOn(await openSqlite(join(rig.server.dataDir, DATA.database)));
  for (const [index, id] of ids.entries()) {
    for (let length = 0; length < lengths[index]; )
      length = (await log.commit(id, add, AS_SYSTEM)).head.state.length;
  }
  await database.close();
  await rig.server.start();
  return ids;
}

function addTurns(draft) {
  const thread = draft.thread();
  const from = draft.state.length;
  if (from > 0) thread.append({ type: 'context.compacted', from, summary: 'The notes so far.' });
  for (let turn = 0; turn < TURNS_PER_SUMMARY; turn++) {
    receive(draft, [message(`Question ${draft.state.length}. ${'What of it? '.repeat(20)}`)]);
    const content = text('An answer of an ordinary length. '.repeat(30));
    const response = { model: MODEL, content, stop_reason: 'end_turn', usage: NO_USAGE };
    thread.append({ type: 'span.model_request_start' });
    thread.append({ type: 'model.response', response, cost: 0 });
    thread.append({ type: 'agent.message', content });
    endRequest(thread, { isError: false });
    finishTurn(thread);
  }
}

/** Turns that each make a call, whose result has this many characters. */
export function turnsWithCalls(characters: number) {
  const output = text('A line of output.\n'.repeat(characters / 18));
  const response = {
    model: MODEL,
    content: [],
    stop_reason: 'tool_use',
    usage: { ...NO_USAGE, input_tokens: 900 },
  };
  return (draft) => {
    const thread = draft.thread();
    receive(draft, [message('Go on.')]);
    for (let call = 0; call < 50; call++) {
      thread.append({ type: 'span.model_request_start' });
      thread.append({ type: 'model.response', response, cost: 0.3 });
      const { id } = thread.append({
        type: 'agent.tool_use',
        ...bash('make'),
        evaluated_permission: 'allow',
      });
      endRequest(thread, { isError: false });
      thread.append({ type: 'call.started', call_id: id, generation: 1, writes: false });
      thread.append({ type: 'agent.tool_result', tool_use_id: id, content: output, is_error: false });
    }
    finishTurn(thread);
  };
}
