// What the two programs in each folder of examples/sdks must do. They fail on a response that does not fit its type.

import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { hasSdk } from '../../scripts/sdks.mjs';
import { all, bash, ofType, typesOf } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { delegate, doing, lastTold, team } from '../support/team.js';

/** CI never skips: there a missing SDK is a failure. */
export function skipWithoutSdk(language: string) {
  if (hasSdk(language) || process.env.CI) return false;
  console.warn(`The SDK for ${language} is not installed, so its tests are skipped.`);
  return true;
}

export function testExamples(commandFor: (example: 'session' | 'resources') => string[]) {
  const cuttle = useDeployment();

  /** The values of the lines that the example printed, by their labels. */
  async function run(example, url = cuttle.url) {
    const [program, ...words] = commandFor(example);
    // The zone puts a plus sign in the times of a query.
    const env = {
      PATH: process.env.PATH,
      LANG: 'C.UTF-8',
      TZ: 'Asia/Kolkata',
      CUTTLE_URL: url,
      CUTTLE_API_KEY: cuttle.key,
    };
    const { stdout } = await promisify(execFile)(program, words, { env });
    const printed = {};
    for (const [, label, value] of stdout.matchAll(/^(.+?): (.*)$/gm))
      printed[label] = [...(printed[label] ?? []), value];
    return printed;
  }

  test('drives a session with a file, a stream, a custom tool and confirmations', async () => {
    cuttle.scripts.set('', (request) => {
      if (request.messages.length === 1)
        return {
          thinking: 'Hm.',
          calls: [bash('cat /mnt/session/uploads/order.txt'), { name: 'get_price' }],
        };
      if (request.messages.length > 3) return { text: 'Written.' };
      const content = lastTold(request).split(/\n+/).join(' at ');
      return {
        calls: [{ name: 'write', input: { file_path: '/mnt/session/outputs/invoice.txt', content } }],
      };
    });
    const { Streamed, ...printed } = await run('session');

    const history = await all(cuttle.beta.sessions.events.list(printed.Session[0]));
    expect(ofType(history, 'user.tool_confirmation')).toHaveLength(2);
    const previews = ['event_start', 'event_delta'];
    expect(Streamed).toEqual(expect.arrayContaining(previews));
    expect(Streamed.filter((type) => !previews.includes(type))).toEqual(typesOf(history));
    expect(printed).toEqual({
      Session: [expect.any(String)],
      Listed: typesOf(history),
      Delivered: ['invoice.txt 3 teapots at 12 euros'],
      Refused: ['404 not_found_error'],
    });
  });

  test('stops at a response that lacks a required field', async () => {
    const { created_at, ...agent } = await cuttle.beta.agents.retrieve((await cuttle.agent()).id);
    const paths = [];
    const faulty = createServer((request, response) => {
      paths.push(request.url.split('?')[0]);
      response.setHeader('content-type', 'application/json').end(JSON.stringify(agent));
    });
    onTestFinished(() => void faulty.close());
    await once(faulty.listen(0, '127.0.0.1'), 'listening');

    await expect(run('session', `http://127.0.0.1:${faulty.address().port}`)).rejects.toThrow(/created_?at/i);
    expect(paths).toEqual(['/v1/agents']);
  });

  test('makes and reads each other resource, and reads threads, an outcome and a failure', async () => {
    const eventful = await eventfulSessions(cuttle);
    const agent = await cuttle.agent([], {
      model: 'scripted',
      mcp_servers: [{ type: 'url', name: 'shop', url: 'https://mcp.example.test/' }],
      tools: [{ type: 'mcp_toolset', mcp_server_name: 'shop', configs: [{ name: 'buy', enabled: false }] }],
    });
    const environment = await cuttle.beta.environments.create({
      name: 'limited',
      config: { type: 'cloud', networking: { type: 'limited', allowed_hosts: ['example.test'] }, cpus: 1 },
    });
    cuttle.scripts.set('', [{ text: 'Hello.' }]);
    expect(await run('resources')).toEqual({
      File: ['café.txt'],
      'Unnamed file': ['4'],
      Vault: ['Shop'],
      Credential: ['https://mcp.example.com/'],
      'Memory store': ['Notes'],
      Memory: ['Green'],
      'Memory version': ['created'],
      'Skill version': ['brew'],
      Deployment: ['Mornings'],
      'Work queue': ['1'],
      Work: ['queued'],
      Agent: expect.arrayContaining([agent.id]),
      Environment: expect.arrayContaining([environment.id]),
      Notable: ['session.error', 'session.updated'],
      Thread: expect.arrayContaining(eventful.threads.map(({ id }) => id)),
      Event: expect.arrayContaining(eventful.events.map(({ id }) => id)),
    });
  });
}

/** Sessions with the fields and the kinds of event that a plain turn lacks. */
async function eventfulSessions(cuttle) {
  const store = await cuttle.beta.memoryStores.create({ name: 'shared' });
  const worker = await cuttle.agent(doing(bash('false')), { name: 'worker' });
  const { conversation, plan, threads } = await team(
    cuttle,
    [worker],
    {},
    {
      resources: [{ type: 'memory_store', memory_store_id: store.id }],
      budget: { type: 'limit', max_list_cost: { amount: '1000', currency: 'USD' } },
    },
  );
  const verdict = { name: 'report_outcome', input: { result: 'satisfied', explanation: 'It is built.' } };
  cuttle.scripts.set('', () => ({ calls: [verdict] }));
  plan(delegate('worker'));
  const rubric = { type: 'text', content: 'Built.' };
  await conversation.send({ type: 'user.define_outcome', description: 'Build.', rubric });
  await conversation.until();
  await cuttle.beta.sessions.update(conversation.id, { title: 'Renamed' });
  const failing = await cuttle.converse([{ error: { status: 400 } }]);

  const events = [...(await conversation.history()), ...(await failing.turn('Go.'))];
  expect(typesOf(events)).toEqual(
    expect.arrayContaining([
      'session.thread_created',
      'span.outcome_evaluation_end',
      'session.error',
      'session.updated',
    ]),
  );
  return { events, threads: await threads() };
}
