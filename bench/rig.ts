import { fork } from 'node:child_process';
import { once } from 'node:events';
import { newId } from '../src/wire/ids.js';
import { clientFor, MODEL, TOOLSET } from '../test/support/client.js';
import { TestCluster } from '../test/support/cluster.js';
import { Conversation, message, text } from '../test/support/conversation.js';

import { MODEL_KEY, TestServer } from '../test/support/server.js';
import { timed } from './support/measure.js';

export type Rig = Awaited<ReturnType<typeof startRig>>;

/** Three processes: the server, the model, and this one as the client. With `nodes`, a cluster of those roles is the server. */
export async function startRig(env = {}, config = undefined, nodes: string[] = undefined) {
  const model = fork(new URL('support/model.ts', import.meta.url), { env: {} });
  const [modelUrl] = await once(model, 'message');
  const options = {
    config,
    env: { CUTTLE_MODEL_BASE_URL: modelUrl, CUTTLE_MODEL_API_KEY: MODEL_KEY, ...env },
  };
  const postgres = { settings: { shared_preload_libraries: 'pg_stat_statements' } };
  const cluster = nodes && (await new TestCluster({ ...options, postgres }).start(...nodes));
  const server = cluster?.nodes[0] ?? (await new TestServer(options).start());
  const client = cluster?.client() ?? clientFor(server.url);
  const direct = clientFor(modelUrl, MODEL_KEY);
  const agent = await client.beta.agents.create({ name: 'bench', model: MODEL, tools: [TOOLSET] });
  const environment = await client.beta.environments.create({ name: 'bench' });
  const create = async (params = {}) =>
    (await client.beta.sessions.create({ agent: agent.id, environment_id: environment.id, ...params })).id;

  return {
    server,
    cluster,
    client,
    agent,

    /** The same client, streaming one answer from the model directly. */
    floor: () =>
      timed(async () => {
        const messages = [{ role: 'user' as const, content: text('Hi.') }];
        for await (const _ of await direct.messages.create({
          model: MODEL,
          max_tokens: 1024,
          messages,
          stream: true,
        }));
      }),

    /** From now on, every answer takes this long to begin. */
    slowModel: (millis: number) => model.send(millis),

    create,
    open: async (params = {}) => new Conversation(client, await create(params)).open(),

    /** Milliseconds from `events.send` on an open stream to the committed `agent.message`, and to the idle; and what a command printed. */
    async turn(conversation: Conversation, content = 'Hi.') {
      const start = performance.now();
      const sent = conversation.send(message(content));
      const events = await conversation.until('agent.message');
      const output = performance.now() - start;
      await conversation.until();
      const idle = performance.now() - start;
      await sent;
      const result = events.find(({ type }) => type === 'agent.tool_result');
      if (content.startsWith('$ ') && result?.is_error !== false) throw new Error(JSON.stringify(events));
      return { output, idle, text: result?.content[0].text };
    },

    /** A bare relay to the same model, and the way to open a session on it. It ends with the rig. */
    async relay(storage: 'file' | 'log') {
      const relay = fork(
        new URL('support/relay.ts', import.meta.url),
        [modelUrl, MODEL, MODEL_KEY, storage],
        {
          env: {},
        },
      );
      model.once('exit', () => relay.disconnect());
      const [url] = await once(relay, 'message');
      const itsClient = clientFor(url);
      return () => new Conversation(itsClient, newId('sesn')).open();
    },

    async stop() {
      await (cluster ?? server).destroy();
      model.disconnect();
    },
  };
}
