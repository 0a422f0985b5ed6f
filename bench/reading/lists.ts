// Lists, with many sessions stored.

import { startRig } from '../rig.js';
import { storeCopies } from '../support/copies.js';
import { type Figure, median, timed } from '../support/measure.js';

const SESSIONS = 100_000;

export async function lists(): Promise<Figure[]> {
  const rig = await startRig();
  try {
    const conversation = await rig.open();
    await rig.turn(conversation);
    conversation.close();
    const { id } = conversation;
    await storeCopies(rig.server, SESSIONS);
    await rig.server.start();

    const agent = `agent_id=${rig.agent.id}`;
    const filters = [
      'order=asc',
      'statuses=idle',
      'statuses=running',
      'statuses=idle&statuses=running',
      'statuses=running&statuses=rescheduling',
      agent,
      `${agent}&agent_version=2`,
      `${agent}&statuses=running`,
      'agent_id=agent_none',
      'deployment_id=depl_none',
      'memory_store_id=memstore_none',
      'created_at[lt]=2000-01-01T00:00:00Z',
    ];
    const paths = [
      ...['', ...filters].map((filter) => `sessions?${filter}`),
      ...['events', 'threads', 'resources', 'hands', 'log'].map((list) => `sessions/${id}/${list}`),
      ...[
        'agents',
        'environments',
        'vaults',
        'files',
        `files?scope_id=${id}`,
        'skills',
        'memory_stores',
        'deployments',
        'deployment_runs',
        'webhook_endpoints',
      ],
    ];
    const [times, floor] = [new Map(paths.map((path) => [path, []])), []];
    for (let round = 0; round < 15; round++) {
      floor.push(await timed(() => rig.client.get('/healthz')));
      for (const [path, samples] of times) samples.push(await timed(() => rig.client.get(`/v1/${path}`)));
    }
    const ranked = [...times].map(([path, samples]) => [path, median(samples)]).sort(([, a], [, b]) => b - a);
    return [
      ['An empty request', `${median(floor).toFixed(1)} ms`],
      ...ranked
        .slice(0, 5)
        .map(
          ([path, ms]): Figure => [
            `Of ${paths.length} lists, ${path}`,
            `${(ms / median(floor)).toFixed(1)} x (${ms.toFixed(1)} ms)`,
          ],
        ),
    ];
  } finally {
    await rig.stop();
  }
}
