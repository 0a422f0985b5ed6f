import type { Logger } from 'pino';
import type { ToolDefinition } from '../../model/model.js';
import { type HeldHand, traitsOf } from '../../session/held-hand.js';
import type { Database } from '../../store/database.js';
import { fromJson } from '../../store/schema.js';
import { notFound } from '../../wire/errors.js';
import { isId } from '../../wire/ids.js';
import type { Page } from '../../wire/paging.js';
import type { WorkerResource } from '../../wire/work.js';
import type { OwnTools } from '../hand.js';
import { definitionOf, usableTools } from '../mcp-tools.js';
import { WorkerConnection, WorkerConnections } from './connections.js';
import { type LinkToWorker, type ServerMethods, WORKER_PROTOCOL } from './protocol.js';
import { serveMemory } from './serve-memory.js';
import { WorkerHand } from './worker-hand.js';
import { deleteWorker, handsOn, placeOf, saveWorker, toolsFor, type WorkerRef } from './worker-rows.js';

/** In a cluster, workers connect to any api node. */
export interface OtherNodes {
  connected(environmentId: string): Promise<string[]>;
  dismiss(environmentId: string, workerId: string): Promise<unknown>;
}

/** The `cuttle worker`s of every self-hosted environment, and the hands on them. */
export class Workers {
  private readonly connections = new WorkerConnections();
  private readonly listeners: ((environmentId: string) => void)[] = [];

  constructor(
    private readonly database: Database,
    private readonly logger: Logger,
    private readonly others?: OtherNodes,
  ) {}

  of({ id, recipe }: HeldHand): WorkerHand {
    return new WorkerHand(id, recipe.environmentId, this.database, this.connections, recipe);
  }

  async toolsOf({ id, recipe }: HeldHand): Promise<OwnTools | undefined> {
    if (traitsOf(recipe).runsOn !== 'worker') return undefined;
    return toolsFor(this.database.read, recipe.environmentId, id);
  }

  isConnected(environmentId: string): boolean {
    return this.connections.of(environmentId).length > 0;
  }

  /** Whether some that are connected here could mount a hand's memory stores. */
  mountsMemory(environmentId: string): boolean {
    return this.connections.of(environmentId).some(({ worker }) => worker.mountsMemory);
  }

  connectedHere(environmentId: string): string[] {
    return this.connections.of(environmentId).map(({ worker }) => worker.id);
  }

  /** Whether the hand's worker is connected here; or, if it has none yet, any that could take it. */
  async serves({ id, recipe }: HeldHand): Promise<boolean> {
    const own = (await placeOf(this.database.read, id))?.worker_id;
    const connected = this.connectedHere(recipe.environmentId);
    return own ? connected.includes(own) : connected.length > 0;
  }

  async untilAway(hand: HeldHand, signal: AbortSignal): Promise<void> {
    await this.connections.until(hand.recipe.environmentId, signal, async () =>
      (await this.serves(hand)) ? undefined : true,
    );
  }

  onConnect(listener: (environmentId: string) => void): void {
    this.listeners.push(listener);
  }

  /** Takes a link that was opened with the key of this environment. */
  accept(link: LinkToWorker, owner: Omit<WorkerRef, 'id'>): void {
    let hasJoined = false;
    link.handle('identify', async ({ protocol }) => {
      if (protocol !== WORKER_PROTOCOL)
        link.dismiss("This worker's version does not fit the server's. Install the same.");
      return { environmentId: owner.environmentId };
    });
    link.handle('join', async (params) => {
      if (hasJoined) throw new Error('This link has joined already.');
      hasJoined = true;
      return { gone: await this.join(link, { ...owner, id: params.workerId }, params) };
    });
  }

  /** Has their workers erase the files of hands that were deleted. */
  erase(handIds: string[]): void {
    for (const connection of this.connections.all) for (const id of handIds) connection.erase(id);
  }

  async list(environmentId: string): Promise<Page<WorkerResource>> {
    const { read } = this.database;
    const rows = read.selectFrom('workers').selectAll().where('environment_id', '=', environmentId);
    const connected = (await this.others?.connected(environmentId)) ?? this.connectedHere(environmentId);
    const data: WorkerResource[] = [];
    for (const { id, name, joined_at, tools } of await rows.orderBy('joined_at', 'desc').execute()) {
      data.push({
        type: 'worker',
        id,
        name: fromJson(name),
        connected: connected.includes(id),
        joined_at,
        hand_ids: await handsOn(read, { environmentId, id }),
        tools: tools === null ? null : fromJson<ToolDefinition[]>(tools).map((tool) => tool.name),
      });
    }
    return { data, next_page: null };
  }

  /** Gives up on a worker. Its hands start afresh on another. */
  async remove(environmentId: string, id: string): Promise<{ type: 'worker_deleted'; id: string }> {
    if (!isId(id) || !(await this.database.write((sql) => deleteWorker(sql, environmentId, id))))
      throw notFound('worker', id);
    await (this.others ? this.others.dismiss(environmentId, id) : this.dismissHere(environmentId, id));
    return { type: 'worker_deleted', id };
  }

  dismissHere(environmentId: string, id: string): void {
    this.connections.find(environmentId, id)?.link.dismiss('This worker was removed from its environment.');
    this.connections.announce(environmentId);
  }

  private async join(
    link: LinkToWorker,
    ref: WorkerRef,
    { name, tools, instructions, hands, takesOwnFields, mountsMemory }: ServerMethods['join']['params'],
  ): Promise<string[]> {
    const { database, connections, logger } = this;
    const { environmentId, id } = ref;
    const isMcp = tools !== undefined;
    if (connections.of(environmentId).some(({ worker }) => worker.isMcp !== isMcp)) {
      link.dismiss(
        "An environment's workers all use --mcp, or none does. Make another environment for this one.",
      );
      return [];
    }
    await database.write((sql) => saveWorker(sql, ref, name, tools && ownToolsOf(tools, instructions)));
    const own = new Set(await handsOn(database.read, ref));
    if (isMcp) {
      link.handle('advertise', async (news) => {
        await database.write((sql) => saveWorker(sql, ref, name, ownToolsOf(news.tools, news.instructions)));
        return {};
      });
    }
    if (mountsMemory) serveMemory(link, ref, database);
    if (!link.isOpen) return [];

    const connection = new WorkerConnection({ ...ref, isMcp, takesOwnFields, mountsMemory }, link, own);
    connections
      .find(environmentId, id)
      ?.link.dismiss('Another worker has connected with a copy of this data folder.');
    connections.add(connection);
    logger.info({ environment: environmentId, worker: id }, 'worker connected');
    void link.closed.then(() => logger.info({ environment: environmentId, worker: id }, 'worker left'));
    // What is not delivered now goes before the hand's next call.
    for (const handId of own)
      new WorkerHand(handId, environmentId, database, connections).deliverCancels(connection).catch(() => {});
    for (const listener of this.listeners) listener(environmentId);
    return hands.filter((handId) => !own.has(handId));
  }
}

function ownToolsOf(listed: unknown[], instructions: string | undefined): OwnTools {
  return { tools: usableTools(listed).tools.map(definitionOf), instructions };
}
