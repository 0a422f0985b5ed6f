import type { Evals } from '../../services/evals/evals.js';
import type { EvalProgress } from '../../services/evals/progress.js';
import type { SavedCases } from '../../services/evals/saved-cases.js';
import { type Eval, evalCreate, evalListQuery, evalRunListQuery, savedCaseCreate } from '../../wire/evals.js';
import { type ApiRoute, route } from '../route.js';
import { type SentEvents, sendBytes } from '../sent.js';
import type { EventStreams } from '../sse.js';

export interface EvalServices {
  evals: Evals;
  evalProgress: EvalProgress;
  savedCases: SavedCases;
  /** Takes up the evals that are unfinished. Gives the way to stop. */
  driveEvals(): () => void;
}

export function evalRoutes(
  { evals, evalProgress, savedCases }: EvalServices,
  streams: EventStreams,
): ApiRoute[] {
  return [
    route('POST /v1/evals', { body: evalCreate }, (call) => evals.create(call, call.body)),
    route('GET /v1/evals', { query: evalListQuery }, (call) => evals.list(call.workspaceId, call.query)),
    route('GET /v1/evals/:id', {}, (call) => evals.get(call.workspaceId, call.id)),
    route('POST /v1/evals/:id/cancel', {}, (call) => evals.cancel(call, call.id)),
    route('DELETE /v1/evals/:id', {}, (call) => evals.delete(call, call.id)),
    route('GET /v1/evals/:id/runs', { query: evalRunListQuery }, (call) =>
      evals.listRuns(call.workspaceId, call.id, call.query),
    ),
    route('GET /v1/evals/:id/junit', {}, async ({ workspaceId, id, reply }) =>
      sendBytes(reply, 'application/xml', Buffer.from(await evals.junit(workspaceId, id))),
    ),
    route(
      'GET /v1/evals/:id/stream',
      {},
      async ({ workspaceId, id, reply }): Promise<SentEvents<Eval>> =>
        streams.serve(reply, await evalProgress.open(workspaceId, id)),
    ),

    route('POST /v1/eval_cases', { body: savedCaseCreate }, (call) => savedCases.create(call, call.body)),
    route('GET /v1/eval_cases', { query: evalListQuery }, (call) =>
      savedCases.list(call.workspaceId, call.query),
    ),
    route('GET /v1/eval_cases/:id', {}, (call) => savedCases.get(call.workspaceId, call.id)),
    route('DELETE /v1/eval_cases/:id', {}, (call) => savedCases.delete(call.workspaceId, call.id)),
  ];
}
