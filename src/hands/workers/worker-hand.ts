// A hand whose tools run on a `cuttle worker`. While that is away, its calls wait.

import { addAbortListener } from 'node:events';
import type { Duplex } from 'node:stream';
import { DeadlineError, withDeadline } from '../../base/deadline.js';
import { LinkLostError, UNEXPECTED_REQUEST } from '../../net/link.js';
import { openStream } from '../../net/link-streams.js';
import type { OutputPiece } from '../../runner/output-tail.js';
import type { Recipe } from '../../session/held-hand.js';
import type { Database } from '../../store/database.js';
import type { WorkerHandRow } from '../../store/schema.js';
import { messageOf } from '../../wire/errors.js';
import { failure, toolResult } from '../../wire/tool-result.js';
import type { Variables } from '../../wire/variables.js';
import type { Execution, Hand, HandCall, HandResult, OutputRequest, SaveResult, Visit } from '../hand.js';
import { lockHand } from '../hand-rows.js';
import { unknownFields } from '../sandbox/tools.js';
import type { WorkerConnection, WorkerConnections } from './connections.js';
import { countOf, nextPlace, startingSandbox } from './placement.js';
import type { WorkerResult, WorkerSandbox } from './protocol.js';
import {
  hasWorker,
  oweCancel,
  owedCancels,
  placeOf,
  savePlace,
  settleCancel,
  toolsFor,
} from './worker-rows.js';

/** How long a cancel waits for its answer, and a checkpoint for a worker that is reconnecting. */
const PATIENCE_SECONDS = 5;
const REMOVED = 'its worker was removed';
const AWAY = 'its worker is away';
const NO_VARIABLES =
  "The environment's variables are not set, because its worker is too old. Upgrade the worker.";
const NO_MEMORY =
  "The session's memory stores are not mounted, because its worker is too old or serves an MCP server. Use an upgraded worker, without --mcp.";
const NO_SCRIPTS =
  "Nothing was done, because this hand's worker is too old to give a script whole results. Call the tool yourself instead.";
const NO_WORKER =
  'No `cuttle worker` that can serve this hand is connected. Start it, and try again. An SDK worker takes only tool calls.';
const NO_SANDBOX = "This hand is its worker's MCP server, so it has no sandbox.";
const NO_VISITS = "This hand's worker is too old to let a person in. Upgrade the worker.";
const never = new AbortController().signal;

export class WorkerHand implements Hand {
  private readonly env: Variables | undefined;
  private readonly hasMemory: boolean;

  constructor(
    private readonly id: string,
    private readonly environmentId: string,
    private readonly database: Database,
    private readonly connections: WorkerConnections,
    recipe?: Recipe,
  ) {
    this.env = recipe?.config.env;
    this.hasMemory = Boolean(recipe?.memoryStores?.length);
  }

  /** After a lost link the call is sent again. Once it has started, that only collects it. */
  async execute(name: string, input: Record<string, unknown>, execution: Execution): Promise<HandResult> {
    const { signal, starting, preparing, ...call } = execution;
    for (;;) {
      signal.throwIfAborted();
      const { connection, count } = await this.reach(call.generation, signal);
      if (!connection) return unknown(REMOVED);
      const { isMcp, takesOwnFields, mountsMemory } = connection.worker;
      const mayIgnoreFields = !isMcp && !takesOwnFields && call.generation === undefined;
      const refusal =
        mayIgnoreFields && (call.isForScript ? NO_SCRIPTS : unknownFields(name, input, 'hosted'));
      if (refusal) return failure(`${refusal} The user can upgrade the worker.`);
      let admitted = Promise.resolve(true);
      const start = async ({ setsVariables, ...sandbox }: WorkerSandbox): Promise<boolean> => {
        signal.throwIfAborted();
        const place = await this.place(connection, sandbox.generation);
        if (!place) return false;
        if (this.env && !setsVariables) sandbox.problems = [...(sandbox.problems ?? []), NO_VARIABLES];
        if (this.hasMemory && !mountsMemory) sandbox.problems = [...(sandbox.problems ?? []), NO_MEMORY];
        await starting(startingSandbox(place, sandbox));
        call.generation = place.generation;
        return true;
      };
      const attempt = async (): Promise<WorkerResult> => {
        await this.deliverCancels(connection);
        signal.throwIfAborted();
        const params = { handId: this.id, name, input, env: this.env, call: { ...call, generation: count } };
        return connection.execute(params, {
          preparing,
          async starting(sandbox) {
            admitted = start(sandbox);
            if (!(await admitted.catch(() => false))) throw new Error('The call is not to start here.');
          },
        });
      };
      const result = await unlessAborted(signal, attempt().then(resultOf, failed));
      if (!(await admitted)) connection.erase(this.id);
      else if (result) return result;
      preparing?.(undefined);
    }
  }

  async cancel(call: HandCall): Promise<HandResult> {
    const place = await placeOf(this.database.read, this.id);
    const generation = countOf(place, call.generation);
    if (generation === undefined) return unknown(REMOVED);
    const params = { handId: this.id, call: { ...call, generation } };
    const answer = this.holder(place)?.link.ask('cancel', params);
    const outcome =
      answer &&
      (await withDeadline(PATIENCE_SECONDS, never, (signal) => unlessAborted(signal, answer)).catch(
        () => {},
      ));
    if (outcome) return resultOf(outcome);

    await this.database.write((sql) => oweCancel(sql, this.id, params.call));
    const returned = this.holder(place);
    if (returned) this.deliverCancels(returned).catch(() => {});
    return unknown(AWAY, 'If it is still running when the worker is back, it is cancelled then.');
  }

  async output(request: OutputRequest, signal: AbortSignal): Promise<OutputPiece | undefined> {
    for (;;) {
      const { connection, count } = await this.reach(request.generation, signal);
      if (!connection || count === undefined) return undefined;
      try {
        const params = { ...request, handId: this.id, generation: count };
        return (await connection.link.ask('output', params, { signal })).piece;
      } catch (error) {
        signal.throwIfAborted();
        if (!(error instanceof LinkLostError)) return undefined;
      }
    }
  }

  /** The worker saves the files on its own disk, so there is no checkpoint here to name. */
  async checkpoint(generation: number, calls: string[]): Promise<SaveResult> {
    const { read } = this.database;
    if (await toolsFor(read, this.environmentId, this.id)) return { checkpointId: null };
    if ((await owedCancels(read, this.id)).length > 0) return { failed: AWAY };
    for (;;) {
      try {
        const { connection, count } = await withDeadline(PATIENCE_SECONDS, never, (signal) =>
          this.reach(generation, signal),
        );
        if (!connection || count === undefined) return { failed: REMOVED };
        const saved = await connection.link.ask('checkpoint', { handId: this.id, generation: count, calls });
        return saved.failed ? { failed: saved.failed } : { checkpointId: null, tooDeep: saved.tooDeep };
      } catch (error) {
        if (error instanceof DeadlineError) return { failed: AWAY };
        if (!(error instanceof LinkLostError)) return { failed: messageOf(error) };
      }
    }
  }

  /** Unlike a call, it does not wait for a worker that is away. */
  async visit({ request, presence }: Visit, signal: AbortSignal): Promise<Duplex | undefined> {
    const place = await placeOf(this.database.read, this.id);
    const isPlaced = Boolean(place?.worker_id);
    const connection = isPlaced
      ? this.holder(place)
      : this.connections.choose(this.environmentId, this.id, this.hasMemory);
    if (presence !== 'wakes' && !(isPlaced && connection)) return undefined;
    if (connection?.worker.isMcp) throw new Error(NO_SANDBOX);
    // What the person leaves there must be what the first call finds.
    if (!connection || !(isPlaced || (await this.place(connection, 1)))) throw new Error(NO_WORKER);
    connection.hands.add(this.id);
    const withEnv = request.type === 'command' ? { ...request, env: this.env } : request;
    const params = { handId: this.id, request: withEnv, presence };
    return openStream((options) => connection.link.ask('visit', params, options), signal).catch(
      (error: unknown) =>
        Promise.reject(messageOf(error) === UNEXPECTED_REQUEST ? new Error(NO_VISITS) : error),
    );
  }

  /** A worker ends its idle sandboxes by itself. */
  idle(): void {}

  /** These go before any later call, whose epoch would have them refused. */
  async deliverCancels({ link }: WorkerConnection): Promise<void> {
    for (const call of await owedCancels(this.database.read, this.id)) {
      await link.ask('cancel', { handId: this.id, call }).catch((error: unknown) => {
        // One that the worker refuses must not hold up every later call.
        if (error instanceof LinkLostError) throw error;
      });
      await this.database.write((sql) => settleCancel(sql, this.id, call.id));
    }
  }

  /** Waits for the worker that is to be asked. There is none for a generation whose worker has been removed. */
  private reach(
    generation: number | undefined,
    signal: AbortSignal,
  ): Promise<{ connection?: WorkerConnection; count?: number }> {
    return this.connections.until(this.environmentId, signal, async () => {
      const place = await placeOf(this.database.read, this.id);
      const count = countOf(place, generation);
      if (generation !== undefined && count === undefined) return {};
      const connection = place?.worker_id
        ? this.holder(place)
        : this.connections.choose(this.environmentId, this.id, this.hasMemory);
      return connection && { connection, count };
    });
  }

  private holder(place: WorkerHandRow | undefined): WorkerConnection | undefined {
    return place?.worker_id ? this.connections.find(this.environmentId, place.worker_id) : undefined;
  }

  /** A hand is tied to a worker only by a call or a visit that starts there. */
  private async place({ worker }: WorkerConnection, count: number): Promise<WorkerHandRow | undefined> {
    const known = await placeOf(this.database.read, this.id);
    if (known && nextPlace(known, this.id, worker, count) === known) return known;
    return this.database.write(async (sql) => {
      await lockHand(sql, this.id);
      if (!(await hasWorker(sql, worker))) return undefined;
      const place = nextPlace(await placeOf(sql, this.id), this.id, worker, count);
      if (place) await savePlace(sql, place);
      return place;
    });
  }
}

function resultOf({ content, isError, ...more }: WorkerResult): HandResult {
  return { ...toolResult(content, isError), ...more };
}

/** A lost link is no result. */
function failed(error: unknown): HandResult | undefined {
  return error instanceof LinkLostError ? undefined : unknown('its worker failed', messageOf(error));
}

function unknown(reason: string, more = ''): HandResult {
  const fault = `The outcome of this call is unknown: ${reason}.`;
  return { ...failure(`${fault} ${more}`.trim()), fault };
}

function unlessAborted<Value>(signal: AbortSignal, work: Promise<Value>): Promise<Value> {
  return new Promise((resolve, reject) => {
    const listener = addAbortListener(signal, () => reject(signal.reason));
    work.then(resolve, reject).finally(() => listener[Symbol.dispose]());
  });
}
