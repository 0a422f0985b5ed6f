// The parts of evals, joined.

import type { EvalServices } from '../api/routes/evals.js';
import type { Services } from '../api/routes/index.js';
import type { HandEnds } from '../hands/hand-records.js';
import type { BackgroundSessions } from '../services/background/background-sessions.js';
import { TaskDriver } from '../services/background/task-driver.js';
import { ErasureSteps } from '../services/evals/erasure-steps.js';
import { Evals } from '../services/evals/evals.js';
import { Judges } from '../services/evals/judges.js';
import { EvalLedger } from '../services/evals/ledger.js';
import { EvalPlanner } from '../services/evals/planner.js';
import { EvalProgress } from '../services/evals/progress.js';
import { RunSteps } from '../services/evals/run-steps.js';
import { SavedCases } from '../services/evals/saved-cases.js';
import { StartingPoints } from '../services/evals/starting-points.js';
import { Trials } from '../services/evals/trials.js';
import type { Wake } from '../session/log/log.js';
import type { Core } from './core.js';

interface Parts
  extends Pick<
      Services,
      'agents' | 'environments' | 'files' | 'vaults' | 'sessions' | 'folderUploads' | 'visits'
    >,
    Pick<HandEnds, 'rest'> {
  background: BackgroundSessions;
  wake: Wake;
}

export function openEvals({ config, database, feed, log, logger }: Core, parts: Parts): EvalServices {
  const { agents, environments, files, vaults, sessions, folderUploads, visits, background, wake, rest } =
    parts;
  const ledger: EvalLedger = new EvalLedger({
    database,
    feed,
    nudge: { run: (task) => runs.nudge(task), eval: (task) => erasures.nudge(task) },
  });
  const trials = new Trials({ database, sessions, background });
  const stepping = { log, sessions, background, trials, ledger, wake };
  const judges = new Judges({ ...stepping, database, feed, agents, files, visits });
  const runs = new TaskDriver({ feed, logger, kind: new RunSteps({ ...stepping, database, judges, rest }) });
  const erasures = new TaskDriver({ feed, logger, kind: new ErasureSteps({ database, ledger, trials }) });

  const catalog = { agents, environments, files, vaults };
  const startingPoints = new StartingPoints({ ...catalog, config, log, sessions, folderUploads, trials });
  const savedCases = new SavedCases({ database, sessions, startingPoints });
  const planner = new EvalPlanner({ agents, sessions, savedCases, startingPoints });
  const evals = new Evals({ database, ledger, planner, erasures });
  return {
    evals,
    savedCases,
    evalProgress: new EvalProgress(feed, evals),
    driveEvals() {
      const stops = [runs.start(), erasures.start()];
      return () => {
        for (const stop of stops) stop();
      };
    },
  };
}
