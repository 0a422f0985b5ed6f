import { message } from '../../test/support/conversation.js';
import { mcpClient, VERSIONS } from '../../test/support/mcp-client.js';
import { API_KEY } from '../../test/support/server.js';
import { startRig } from '../rig.js';
import { againstFloor, cpuMillis, type Figure, median, timed } from '../support/measure.js';

const ROUNDS = 30;
const CPU_ROUNDS = 200;

/** A tool through the official MCP client, and its routes through the official SDK, alternately. */
export async function mcp(): Promise<Figure[]> {
  const rig = await startRig();
  try {
    const { agents, environments, sessions } = rig.client.beta;
    const session_id = await rig.create();
    const figures: Figure[] = [];
    for (const version of VERSIONS) {
      const { client, call } = await mcpClient(rig.server.url, API_KEY, version);
      const pairs = {
        list_agents: [() => call('list_agents'), () => agents.list().then(() => environments.list())],
        steer_task: [
          () => call('steer_task', { session_id, message: 'Hi.' }),
          () => sessions.events.send(session_id, { events: [message('Hi.')] }),
        ],
      };
      for (const [name, sides] of Object.entries(pairs)) {
        const times: number[][] = [[], []];
        for (let round = 0; round < ROUNDS * 2; round++)
          for (const [side, work] of sides.entries()) {
            times[side].push(await timed(work));
            if (name === 'steer_task') await call('wait_for_task', { session_id });
          }
        const [tool, routes] = times.map((each) => each.slice(ROUNDS));
        figures.push([`\`${name}\`, protocol ${version}`, againstFloor(median(tool), routes)]);
      }
      const costs = [];
      for (const work of pairs.list_agents) {
        const before = cpuMillis(rig.server.process.pid);
        for (let round = 0; round < CPU_ROUNDS; round++) await work();
        costs.push((cpuMillis(rig.server.process.pid) - before) / CPU_ROUNDS);
      }
      figures.push([
        `The server's CPU for \`list_agents\`, protocol ${version}`,
        againstFloor(costs[0], [costs[1]]),
      ]);
      await client.close();
    }
    return figures;
  } finally {
    await rig.stop();
  }
}
