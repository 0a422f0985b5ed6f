// What lazy sandboxes buy: Cuttle against a baseline, on the same server, that provisions before it asks the model.

import { join } from 'node:path';
import { MODEL, TOOLSET } from '../../test/support/client.js';
import { message, ofType } from '../../test/support/conversation.js';
import { type Rig, startRig } from '../rig.js';
import { type Figure, percentile } from '../support/measure.js';
import { serveProject } from '../support/project.js';

const SESSIONS = 20;
/** One session in this many uses a tool. */
const TOOL_EVERY = 4;

interface Sample {
  usesTool: boolean;
  firstToken: number;
  end: number;
}

export async function decoupling(): Promise<Figure[]> {
  const project = await serveProject();
  const rig = await startRig({
    ...project.env,
    CUTTLE_HARNESSES: join(import.meta.dirname, 'eager-harness.mjs'),
  });
  try {
    const { agents, environments } = rig.client.beta;
    const metadata = { 'cuttle.harness': 'eager' };
    const eager = await agents.create({ name: 'eager', model: MODEL, tools: [TOOLSET], metadata });
    const { id } = await environments.create({
      name: 'app',
      config: { type: 'cloud', setup: [project.install] },
    });
    const empty = { name: 'An empty sandbox', params: {}, command: 'true' };
    const installed = {
      name: 'Clone and install',
      params: { environment_id: id, resources: [project.repository] },
      command: project.check,
    };
    await (await start(rig, installed.params, installed.command)).sample;

    const figures = [];
    for (const [{ name, params, command }, latency] of [
      [installed, 100],
      [installed, 500],
      [installed, 2000],
      [empty, 500],
    ]) {
      rig.slowModel(latency);
      const [lazy, baseline] = [[], []];
      for (let index = 0; index < SESSIONS; index++) {
        const call = index % TOOL_EVERY === 0 ? command : undefined;
        lazy.push((await start(rig, params, call)).sample);
        baseline.push((await start(rig, { ...params, agent: eager.id }, call)).sample);
      }
      figures.push(
        ...compare(`${name}, ${latency} ms model`, await Promise.all(lazy), await Promise.all(baseline)),
      );
    }
    return figures;
  } finally {
    await rig.stop();
    project.close();
  }
}

/**
 * Starts a session's one turn, and resolves once only the model's last answer is left to wait for. So no
 * two sandboxes are ever provisioned at once, which would slow the baseline more than Cuttle.
 */
async function start(rig: Rig, params: object, command?: string): Promise<{ sample: Promise<Sample> }> {
  const conversation = await (await rig.open(params)).open({ event_deltas: ['agent.message'] });
  const began = performance.now();
  await conversation.send(message(command ? `$ ${command}` : 'Hi.'));
  const events = await conversation.until('span.model_request_start');
  const firstToken = async (type: string) => {
    events.push(...(await conversation.until(type)));
    return performance.now() - began;
  };
  const finish = async (first: number): Promise<Sample> => {
    events.push(...(await conversation.until()));
    const end = performance.now() - began;
    if (ofType(events, 'session.error').length > 0 || events.some(({ is_error }) => is_error))
      throw new Error(JSON.stringify(events));
    conversation.close();
    await rig.client.beta.sessions.delete(conversation.id);
    return { usesTool: Boolean(command), firstToken: first, end };
  };
  if (!command) return { sample: firstToken('event_delta').then(finish) };
  const called = await firstToken('agent.tool_use');
  events.push(...(await conversation.until('agent.tool_result')));
  return { sample: finish(called) };
}

function compare(scenario: string, lazy: Sample[], baseline: Sample[]): Figure[] {
  const change = (measure: 'firstToken' | 'end', rank: number, usesTool?: boolean) => {
    const [ours, theirs] = [lazy, baseline].map((samples) => {
      const chosen = samples.filter((sample) => usesTool === undefined || sample.usesTool === usesTool);
      return percentile(
        chosen.map((sample) => sample[measure]),
        rank,
      );
    });
    const percent = (ours / theirs - 1).toLocaleString('en', { style: 'percent', signDisplay: 'exceptZero' });
    return `${percent} (${ours.toFixed(0)} ms against ${theirs.toFixed(0)} ms)`;
  };
  return [
    [`${scenario}: first token, p50`, change('firstToken', 50)],
    ['The same, p95', change('firstToken', 95)],
    ['First token, p50, were no session to use a tool', change('firstToken', 50, false)],
    ['The same, were every session to', change('firstToken', 50, true)],
    ['End of a turn that uses a tool, p50', change('end', 50, true)],
  ];
}
