import { MODEL, TOOLSET } from '../../test/support/client.js';
import { type Conversation, message, ofType } from '../../test/support/conversation.js';
import { resultsIn } from '../../test/support/workflows.js';
import { type Rig, startRig } from '../rig.js';
import { cpuMillis, type Figure, median, percentile, timed } from '../support/measure.js';

const [AGENTS, AT_ONCE, MODEL_MS] = [1000, 64, 1000];
const IDEAL_MS = Math.ceil(AGENTS / AT_ONCE) * MODEL_MS;
/** How many agents at each end of a run are compared. */
const SAMPLE = 100;

const together = (count: number, prompt: string) =>
  `await Promise.all(Array.from({ length: ${count} }, () => agent('${prompt}')));`;
const inTurn = `for (let n = 0; n < ${SAMPLE}; n++) await agent('Hi.');`;

export async function workflows(): Promise<Figure[]> {
  const rig = await startRig();
  const start = async (script: string) => {
    const multiagent = { type: 'multiagent_20261001' as const };
    const lead = await rig.client.beta.agents.create({
      name: 'lead',
      model: MODEL,
      tools: [TOOLSET],
      multiagent,
    });
    const conversation = await rig.open({ agent: lead.id });
    await conversation.send(message(`Workflow: ${script}`));
    return conversation;
  };
  try {
    // The server's code is compiled meanwhile, so the first agents that are measured are not slow for that reason.
    await endOf(await start(together(SAMPLE * 2, 'Hi.')));
    return [
      ...(await wide(rig, start)),
      await firstAndLast(start),
      await resumed(rig, start),
      await besideLoop(rig, start),
    ];
  } finally {
    await rig.stop();
  }
}

type Start = (script: string) => Promise<Conversation>;

const millisBetween = (from, to) => Date.parse(to.processed_at) - Date.parse(from.processed_at);

async function endOf(conversation: Conversation, result = 'completed') {
  const events = await conversation.until().finally(() => conversation.close());
  if (resultsIn(events).join() !== result) throw new Error(`The run ended with ${resultsIn(events)}.`);
  return events;
}

async function wide({ server }: Rig, start: Start): Promise<Figure[]> {
  const before = cpuMillis(server.process.pid);
  const events = await endOf(await start(together(AGENTS, `Wait ${MODEL_MS}.`)));
  const took = millisBetween(
    ofType(events, 'workflow_run.created')[0],
    ofType(events, 'workflow_run.status_ended')[0],
  );
  return [
    [
      `${AGENTS} agents, ${AT_ONCE} at a time, with a model that takes 1 s`,
      `${(took / IDEAL_MS).toFixed(2)} x (${took} ms; ideal ${IDEAL_MS} ms)`,
    ],
    [
      "The server's CPU time for each agent",
      `${((cpuMillis(server.process.pid) - before) / AGENTS).toFixed(1)} ms`,
    ],
  ];
}

/** The agents at both ends work one at a time, on a model that answers at once. */
async function firstAndLast(start: Start): Promise<Figure> {
  const events = await endOf(await start(inTurn + together(AGENTS - 2 * SAMPLE, 'Hi.') + inTurn));
  const created = ofType(events, 'session.thread_created');
  const [first, last] = [created.slice(0, SAMPLE), created.slice(-SAMPLE)].map(
    (some) => millisBetween(some[0], some.at(-1)) / (SAMPLE - 1),
  );
  return [
    "A run's last agents against its first",
    `${(last / first).toFixed(2)} x (${last.toFixed(1)} ms; first ${first.toFixed(1)} ms)`,
  ];
}

/** The agent that was at work is asked again, and the script is given all 1,000 answers, before the run can end. */
async function resumed({ server }: Rig, start: Start): Promise<Figure> {
  const conversation = await start(`${together(AGENTS - 1, 'Hi.')} phase('Last'); await agent('Wait 200.');`);
  const seen = await conversation.until('workflow_run.phase_started');
  await server.stop('SIGKILL');
  const took = await timed(async () => {
    await server.start();
    await endOf(await conversation.open({}, { headers: { 'Last-Event-ID': seen.at(-1).id } }));
  });
  return [
    "From the server's restart to the end of a run that was killed at its last agent, which takes 200 ms",
    `${took.toFixed(0)} ms`,
  ];
}

async function besideLoop(rig: Rig, start: Start): Promise<Figure> {
  const other = await rig.open();
  const turns = async (goOn: (count: number) => boolean) => {
    const times = [];
    while (goOn(times.length)) times.push((await rig.turn(other)).idle);
    return times;
  };
  const alone = (await turns((count) => count < 2 * SAMPLE)).slice(SAMPLE);
  let isLooping = true;
  const ended = endOf(await start('for (;;);'), 'program_error').finally(() => {
    isLooping = false;
  });
  const beside = await turns((count) => isLooping && count < 5 * SAMPLE);
  await ended;
  other.close();
  const shown = (times: number[]) =>
    `median ${median(times).toFixed(1)} ms, p99 ${percentile(times, 99).toFixed(1)} ms`;
  return ["Another session's turn while a script loops", `${shown(beside)} (alone: ${shown(alone)})`];
}
