// Real work: 50 sessions at once, each of 200 steps on a real project, on Cuttle and with no Cuttle. The two sides
// take turns, 20 steps at a time, so that both meet the same machine.
// CUTTLE_BENCH_SESSIONS and CUTTLE_BENCH_STEPS make it smaller. CUTTLE_BENCH_PROFILE names a folder for the server's CPU profile.
//
// The same on both sides: the clone and the install, with no cache between sessions; the commands and the ripgrep;
// the model, which answers at once, in deltas of a word; its system prompt and tools; and the size of its requests.
// Both are timed from nothing, so Cuttle's time includes making its sessions and sandboxes, and its last checkpoints.
//
// Only Cuttle's side isolates the commands, logs each step, saves the files, and streams it all again to a client.
// Its commands are its sandbox's own programs, and reach the project's host through its proxy.
// Only the floor starts a shell for each command, where a sandbox keeps one open. It goes second, with warm caches.
// Neither runs a browser: a screenshot is a real one, but it is downloaded.

import { deepEqual, equal, match, ok } from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import type Anthropic from '@anthropic-ai/sdk';
import { sum } from '../../src/base/sum.js';
import { clientFor, MODEL, TOOLSET } from '../../test/support/client.js';
import { message } from '../../test/support/conversation.js';
import { MODEL_KEY, TestServer } from '../../test/support/server.js';
import { type Figure, ownCpuMillis, peakMegabytes } from '../support/measure.js';
import { serveProject } from '../support/project.js';
import { plainSession } from './floor.js';
import { CONTENTS, jobOf, PROMPT, STEPS_A_ROUND, screenshotsIn, TOKENS_A_ROUND } from './job.js';
import { Side } from './side.js';
import type { Tally } from './tally.js';

const SESSIONS = Number(process.env.CUTTLE_BENCH_SESSIONS ?? 50);
const STEPS = Number(process.env.CUTTLE_BENCH_STEPS ?? 200);
const ROUNDS = STEPS / STEPS_A_ROUND;
const PROFILE = process.env.CUTTLE_BENCH_PROFILE;
const PROFILER = PROFILE && [
  'sh',
  '-c',
  'node=$1; shift; exec "$node" --cpu-prof --cpu-prof-dir="$0" "$@"',
  resolve(PROFILE),
];
/** The tools' own wording differs a little between the sides. */
const TOKENS_MAY_DIFFER = 0.03;

/** The sides change over this far into a round. That is after a read, so no checkpoint is left running in the floor's time. */
const CHANGE_AT = 3;

export async function realWork(): Promise<Figure[]> {
  ok(Number.isInteger(ROUNDS) && ROUNDS > 0, `CUTTLE_BENCH_STEPS must be a multiple of ${STEPS_A_ROUND}.`);
  const project = await serveProject(CONTENTS);
  const model = fork(new URL('model.ts', import.meta.url), { env: {} });
  model.send(jobOf(ROUNDS, project));
  const [modelUrl] = await once(model, 'message');
  // The server has its defaults, but that it may reach the project's host.
  const env = { ...project.env, CUTTLE_MODEL_BASE_URL: modelUrl, CUTTLE_MODEL_API_KEY: MODEL_KEY };
  const server = new TestServer({ env, wrapper: PROFILER });
  const folder = mkdtempSync(join(tmpdir(), 'cuttle-floor-'));
  try {
    const client = clientFor((await server.start()).url);
    const direct = clientFor(modelUrl, MODEL_KEY);
    const agent = await client.beta.agents.create({ name: 'bench', model: MODEL, tools: [TOOLSET] });
    const environment = await client.beta.environments.create({ name: 'bench' });
    const params = { agent: agent.id, environment_id: environment.id, resources: [project.repository] };
    let inputs: object;
    const cuttle = new Side('cuttle', model, SESSIONS, (tally) => watchedSession(client, params, tally));
    const floor = new Side('floor', model, SESSIONS, (tally, index) =>
      plainSession(direct, inputs, project, join(folder, String(index)), tally),
    );

    const { pid } = server.process;
    const [before, between] = [ownCpuMillis(pid), []];
    for (let round = 0; round <= ROUNDS; round++) {
      const steps = round * STEPS_A_ROUND + CHANGE_AT;
      inputs = await cuttle.advance(steps);
      const resting = ownCpuMillis(pid);
      await floor.advance(steps);
      between.push(ownCpuMillis(pid) - resting);
    }
    checkWork(cuttle, floor);
    const cpu = { all: ownCpuMillis(pid) - before, resting: sum(between) };
    return figuresOf(cuttle, floor, cpu, peakMegabytes(pid));
  } finally {
    if (PROFILE) await server.stop();
    await server.destroy();
    rmSync(folder, { recursive: true, force: true });
    model.disconnect();
    project.close();
  }
}

function figuresOf(cuttle: Side, floor: Side, serverCpu, megabytes: number): Figure[] {
  const both = (figure: (side: Side) => number, unit: string, digits = 0): string =>
    `${figure(cuttle).toFixed(digits)} ${unit}; floor ${figure(floor).toFixed(digits)} ${unit}`;
  const ratio = (figure: (side: Side) => number, unit: string): string =>
    `${(figure(cuttle) / figure(floor)).toFixed(2)} x (${both(figure, unit, 1)})`;
  const streamed = ({ tallies }: Side): number => sum(tallies.map(({ characters }) => characters));
  const aStep = (millis: number): number => millis / (SESSIONS * STEPS);
  return [
    [`${SESSIONS} sessions of ${STEPS} steps, against the floor`, ratio(({ seconds }) => seconds, 's')],
    ['The CPU of all processes for a step', ratio(({ cpu }) => aStep(cpu), 'ms')],
    ["The server's CPU for a step", `${aStep(serverCpu.all).toFixed(1)} ms`],
    ["The part of that which fell in the floor's time", `${aStep(serverCpu.resting).toFixed(1)} ms`],
    ["The server's peak memory", `${megabytes.toFixed(0)} MB`],
    [
      'The longest stall that a watcher saw, while no tool ran',
      both(({ tallies }) => Math.max(...tallies.map(({ stall }) => stall)), 'ms'),
    ],
    // A watcher that falls behind skips previews, which would spare the server some work.
    ['The text that came in deltas', `${((streamed(cuttle) / streamed(floor)) * 100).toFixed(1)}%`],
    ['The last request', both(({ tallies }) => tallies[0].tokens.at(-1), 'tokens')],
  ];
}

async function watchedSession({ beta: { sessions } }: Anthropic, params, tally: Tally): Promise<void> {
  const { id } = await sessions.create(params);
  const stream = await sessions.events.stream(id, { event_deltas: ['agent.message'] });
  tally.goOn();
  await sessions.events.send(id, { events: [message(PROMPT)] });
  for await (const event of stream) {
    if (event.is_error || event.type === 'session.error') throw new Error(JSON.stringify(event));
    if (event.type === 'agent.tool_result') tally.addResult(event.content);
    else tally.hear();
    if (event.type === 'event_delta') tally.characters += event.delta.content.text.length;
    if (event.type === 'agent.message') tally.lastMessage = event.content[0].text;
    if (event.type === 'span.model_request_end') tally.tokens.push(event.model_usage.input_tokens);
    if (event.type === 'session.status_idle') break;
  }
}

/** A call that fails has already thrown. The last result names the tree that was committed. */
function checkWork(cuttle: Side, floor: Side): void {
  const [expected] = floor.tallies;
  const workOf = ({ steps, lastResult, lastMessage, tokens }: Tally) => ({
    steps,
    lastResult,
    lastMessage,
    requests: tokens.length,
  });
  const allTokens = ({ tokens }: Tally): number => sum(tokens);
  equal(expected.steps, STEPS);
  match(expected.lastResult, /^tree \w{40}\n.*2 files changed/s);
  equal(expected.lastMessage, `I saw ${screenshotsIn(ROUNDS)} screenshots.`);
  for (const tally of [...cuttle.tallies, ...floor.tallies]) {
    deepEqual(workOf(tally), workOf(expected));
    ok(tally.characters > 0, 'A session streamed no deltas.');
    ok(
      tally.tokens.at(-1) >= ROUNDS * TOKENS_A_ROUND,
      `A context grew to only ${tally.tokens.at(-1)} tokens.`,
    );
    const ratio = allTokens(tally) / allTokens(expected);
    ok(Math.abs(ratio - 1) < TOKENS_MAY_DIFFER, `A session sent ${ratio} times the floor's tokens.`);
  }
}
