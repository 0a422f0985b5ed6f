// Real logs and claims. The scripts are stand-ins, which record when they are opened and stepped.

import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { Claim } from '../../src/runtime/claim.js';
import { PausedScripts } from '../../src/runtime/scripts/paused-scripts.js';
import { Conductors } from '../../src/runtime/workflows/conductor.js';
import { createWorkflow } from '../../src/session/rules/workflows.js';
import { openWorkflows } from '../../src/session/state/workflow-state.js';
import { AS_SYSTEM } from '../../src/store/caller.js';
import { openSqlite } from '../../src/store/sqlite.js';
import { logOn } from '../support/store.js';

async function sessionWithRuns(count, step) {
  const folder = mkdtempSync(join(process.env.CUTTLE_TEST_SCRATCH, 'conductors-'));
  const { database, log, create } = await logOn(await openSqlite(join(folder, 'db')));
  onTestFinished(() => database.close());
  const id = await create();
  const plan = { name: 'job', description: null, phases: [], script: '', lifetime_seconds: 60 };
  await log.commit(
    id,
    (draft) => Array.from({ length: count }, () => createWorkflow(draft, plan)),
    AS_SYSTEM,
  );
  const signals = [];
  const openScript = (_, signal) => {
    signals.push(signal);
    return { step };
  };
  const parts = { openScript, pausedScripts: new PausedScripts() };
  return {
    signals,
    /** Gives every run an answer, and advances them all under a new claim. */
    async wake() {
      await log.commit(
        id,
        (draft) => {
          draft.append({ type: 'session.status_running' });
          for (const run of openWorkflows(draft.state))
            draft.append({
              type: 'workflow.answer',
              workflow_run_id: run.id,
              call: run.answers,
              text: `Answer ${run.answers}`,
            });
        },
        AS_SYSTEM,
      );
      const claim = await Claim.take(log, id);
      const conductors = new Conductors(claim, parts);
      await Promise.all(openWorkflows(claim.head.state).map((run) => conductors.advance(run)));
      claim.release(new Error('Idle.'));
    },
  };
}

test('a script is given only the new answers when its session wakes, and is let go at its end', async () => {
  const given = [];
  const { wake, signals } = await sessionWithRuns(1, async (answers) => {
    given.push(answers.map(({ value }) => value));
    return { requests: [], end: given.length === 2 ? { returned: '1' } : undefined };
  });
  await wake();
  expect(signals).toMatchObject([{ aborted: false }]);
  await wake();
  expect(given).toEqual([['Answer 0'], ['Answer 1']]);
  expect(signals).toMatchObject([{ aborted: true }]);
});

test("a session's runs compute one at a time", async () => {
  const seen = [];
  const { wake } = await sessionWithRuns(3, async () => {
    seen.push('start');
    await setImmediate();
    seen.push('end');
    return { requests: [] };
  });
  await wake();
  expect(seen.join(' ')).toBe('start end start end start end');
});
