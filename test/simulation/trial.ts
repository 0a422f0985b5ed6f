import { AS_SYSTEM } from '../../src/store/caller.js';
import { Client } from './client.js';
import { ticks } from './clock.js';
import type { Disk } from './disk.js';
import { brokenPromises } from './promises.js';
import { definitionOf, scenarioOf } from './scenario.js';
import type { Sabotage } from './server.js';
import { type Fault, World } from './world.js';

/** Plays a seed's session to its end, with at most one fault, and checks the promises. */
export async function trial(disk: Disk, seed: number, fault?: Fault, sabotage: Sabotage = {}) {
  const sessionId = await disk.create({ definition: definitionOf(seed) });
  const world = new World(disk, sessionId, scenarioOf(seed), fault, sabotage);
  const where = () =>
    `Seed ${seed}, ${fault ? `${fault.kind} at point ${fault.at} (${world.points[fault.at]})` : 'no fault'}`;
  try {
    // A frozen server may admit a first attempt after its retry, and only a key makes those one.
    const client = new Client(world, seed % 2 === 0 || fault?.kind === 'freeze');
    await client.converse();
    // A server that thaws late, or starts late, gets the time to do harm.
    await Promise.all([world.server, world.thawed]);
    await ticks(10);
    await client.attend();

    const { history, points } = world;
    const session = await disk.log.getSession(sessionId, AS_SYSTEM);
    const broken = brokenPromises(session, history).map((breach) => ({ where: where(), ...breach }));
    return { session, history, points, broken };
  } catch (cause) {
    throw new Error(`${where()}: the trial could not finish.`, { cause });
  } finally {
    world.end();
    disk.copyBack();
    await disk.log.delete(sessionId, AS_SYSTEM);
  }
}

/** The trials of a seed with this fault at each of its points, or at one in every `stride`. */
export async function* trials(
  disk: Disk,
  seed: number,
  kind: Fault['kind'],
  stride = 1,
  sabotage?: Sabotage,
) {
  const { points } = await trial(disk, seed, undefined, sabotage);
  for (let at = seed % stride; at < points.length; at += stride)
    yield await trial(disk, seed, { kind, at }, sabotage);
}
