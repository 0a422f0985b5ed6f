// A check that cannot fail proves nothing. Each of these parts breaks a promise, and the simulation must notice.

import { sql } from 'kysely';
import { afterAll, expect, test, vi } from 'vitest';
import { SessionLog } from '../../src/session/log/log.js';
import type { Draft } from '../../src/session/rules/draft.js';
import { deliver } from '../../src/session/rules/threads.js';
import { takeMessages } from '../../src/session/rules/turns.js';
import { AS_SYSTEM } from '../../src/store/caller.js';
import { toolResult } from '../../src/wire/tool-result.js';
import { ofType, text } from '../support/conversation.js';
import { openDisk } from './disk.js';
import type { PromiseName } from './promises.js';
import { TEAM_SEEDS } from './scenario.js';
import type { Sabotage } from './server.js';
import { trials } from './trial.js';
import type { Fault } from './world.js';

vi.mock('node:timers/promises', () => import('./clock.js'));

const disk = await openDisk();
afterAll(() => disk.close());

/** A store that runs this statement at the end of every write. */
const storeThatAlso = (statement): Sabotage => ({
  database: (real) => ({
    ...real,
    write: (work, options) => real.write((db) => work(db).finally(() => statement.execute(db)), options),
  }),
});

const storeThatSkipsTheSync: Sabotage = {
  database: (real) => ({
    ...real,
    write: (work) => new Promise((resolve, reject) => real.write(work, { applied: resolve }).catch(reject)),
  }),
};

/** A hand with some of its methods replaced. */
const handWith = (methods): Sabotage => ({ hand: (real, world) => ({ ...real, ...methods(real, world) }) });

/** A hand that changes each call on its way in. */
const handThatAlters = (alter) =>
  handWith((real, { hand }) => ({
    execute: (name, input, call) => real.execute(name, input, { ...call, ...alter(call, hand.sandbox) }),
  }));

const providerThatAlters = (alter): Sabotage => ({
  provider: (real) => ({
    ...real,
    respond: (model, request, options) =>
      real.respond(model, { ...request, messages: alter(request.messages) }, options),
  }),
});

/** A log that makes this change after every other. */
const logThatAlso = (change: (draft: Draft) => void): Sabotage => ({
  Log: class extends SessionLog {
    stage(id, decide, access, alongside) {
      const both = (draft: Draft) => {
        const result = decide(draft);
        change(draft);
        return result;
      };
      return super.stage(id, both, access, alongside);
    }
  },
});

const logThatLosesTeamResults: Sabotage = {
  Log: class extends SessionLog {
    async lightEventsOf(head, slice, threadId) {
      const events = await super.lightEventsOf(head, slice, threadId);
      return events.filter(({ type }) => !threadId || type !== 'harness.result');
    }
  },
};

type Case = [part: string, broken: PromiseName, Fault['kind'], Sabotage, seeds?: number[]];

const CASES: Case[] = [
  [
    'a store that loses count of tokens',
    'the state is the fold of the log',
    'crash',
    storeThatAlso(sql`update sessions set state = json_set(state, '$.tokens.output', 0)`),
  ],
  [
    'a store that acknowledges and forgets',
    'acknowledged input is on disk, once',
    'crash',
    storeThatAlso(sql`delete from inbox`),
  ],
  [
    'a store that cannot tell a retry',
    'acknowledged input is on disk, once',
    'crash',
    storeThatAlso(sql`update sessions set last_send = null`),
  ],
  [
    'a store that answers before the sync',
    'acknowledged input is on disk, once',
    'crash',
    storeThatSkipsTheSync,
  ],
  [
    'a store that answers before the sync',
    'nothing is published before it is durable',
    'crash',
    storeThatSkipsTheSync,
  ],
  [
    'a store that ignores epochs',
    'there is one writer',
    'freeze',
    {
      Log: class extends SessionLog {
        stage(id, decide, _access, alongside) {
          return super.stage(id, decide, AS_SYSTEM, alongside);
        }
      },
    },
  ],
  [
    'a store that finds no session to recover',
    'the session comes to rest',
    'crash',
    {
      Log: class extends SessionLog {
        withWork = async () => [];
      },
    },
  ],
  [
    'a hand with no journal',
    'no call runs twice',
    'crash',
    handThatAlters((_, sandbox) => sandbox?.journal.clear()),
  ],
  [
    'a hand that starts a call again in a new sandbox',
    'no call runs twice',
    'power cut',
    handThatAlters(() => ({ generation: undefined })),
  ],
  [
    'a hand that does not wait for the intent',
    'intent comes before effect',
    'crash',
    handThatAlters((call) => ({ starting: async (sandbox) => void call.starting(sandbox).catch(() => {}) })),
  ],
  [
    'a hand that takes a started call for done',
    'no call is forgotten',
    'crash',
    handWith((real) => ({
      execute: async (name, input, call) =>
        call.generation ? toolResult(text('Done.'), false) : real.execute(name, input, call),
    })),
  ],
  [
    'a hand that hides the death of its sandbox',
    'a result is the real one, or says that it is unknown',
    'power cut',
    handWith((real) => ({
      execute: (...call) =>
        real.execute(...call).then((result) => (result.fault ? toolResult([], true) : result)),
    })),
  ],
  [
    'a hand whose checkpoints save nothing',
    'lost files are reported',
    'power cut',
    handWith(() => ({ checkpoint: async () => ({ checkpointId: null }) })),
  ],
  [
    'a provider that is sent only the first message',
    'the log has messages in the order that the model saw',
    'crash',
    providerThatAlters((messages) => messages.slice(0, 1)),
  ],
  [
    'a provider that is sent only the last message',
    'every model request is valid',
    'crash',
    providerThatAlters((messages) => messages.slice(-1)),
  ],
  [
    'a log that reads back no result of a delegation',
    'a delegation starts one child',
    'crash',
    logThatLosesTeamResults,
    TEAM_SEEDS,
  ],
  [
    'a log that reads back no advice',
    'a consultation has one advisor and one answer',
    'crash',
    logThatLosesTeamResults,
    [1714],
  ],
  [
    'a log that delivers again what is sent',
    'each report is delivered once',
    'crash',
    logThatAlso((draft) => {
      for (const sent of ofType(draft.appended, 'agent.thread_message_sent'))
        if (sent.thread_id !== draft.definition.primaryThreadId)
          deliver(draft, { ...sent, from_agent_name: 'worker' });
    }),
    TEAM_SEEDS,
  ],
  [
    'a log that passes a failure off as a report',
    'a child that fails tells its coordinator',
    'crash',
    logThatAlso((draft) => {
      for (const { content } of ofType(draft.appended, 'agent.thread_message_sent'))
        content[0].text = content[0].text.replace('failed', 'finished');
    }),
    [1714],
  ],
  [
    'a log that takes up messages at once',
    'a report never lands between a call and its result',
    'crash',
    logThatAlso((draft) => takeMessages(draft.thread())),
    [1714, ...TEAM_SEEDS],
  ],
  [
    'a log that repeats a verdict',
    'a grading ends once',
    'crash',
    logThatAlso((draft) => {
      for (const { id, ...end } of ofType(draft.appended, 'span.outcome_evaluation_end')) draft.append(end);
    }),
    [1714],
  ],
];

test.each(CASES)('%s breaks the promise that %s', async (_, promise, kind, sabotage, seeds) => {
  for (const seed of seeds ?? [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]) {
    for await (const { broken } of trials(disk, seed, kind, 3, sabotage))
      if (broken.some((breach) => breach.promise === promise)) return;
  }
  expect.fail('The simulation did not notice.');
});
