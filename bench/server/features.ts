// Each feature at a usual size and at ten times that. A ratio above 10 means that its cost grows faster than its input.

import { spawn } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable, Writable } from 'node:stream';
import * as acp from '@agentclientprotocol/sdk';
import { launch } from '../../test/console/browser.js';
import { cli } from '../../test/support/cli.js';
import { MODEL, TOOLSET } from '../../test/support/client.js';
import { all, message } from '../../test/support/conversation.js';
import { bearer } from '../../test/support/credentials.js';
import { FAR_OFF } from '../../test/support/schedules.js';
import { API_KEY, ROOT } from '../../test/support/server.js';
import { parts, skillMd } from '../../test/support/skills.js';
import { commitFiles } from '../hands/folder.js';
import { type Rig, startRig } from '../rig.js';
import { cpuMillis, type Figure, timed } from '../support/measure.js';

type Time = <Result>(step: string, work: () => Promise<Result>) => Promise<Result>;
type Feature = [unit: string, usual: number, run: (rig: Rig, size: number, time: Time) => Promise<unknown>];

const range = (size: number): number[] => [...Array(size).keys()];
const prose = (n: number): string => `Line ${n} of some notes, which go on for a while.\n`.repeat(20);

async function each<Result>(size: number, make: (n: number) => Promise<Result>): Promise<Result[]> {
  const made: Result[] = [];
  for (const n of range(size)) made.push(await make(n));
  return made;
}

/** A new session's first command, which must count this many files. */
async function counting(rig: Rig, params: object, folder: string, size: number) {
  const conversation = await rig.open(params);
  const { text } = await rig.turn(conversation, `$ find ${folder} -name '*.txt' | wc -l`);
  if (Number(text) !== size) throw new Error(`${folder} has ${text} of ${size} files.`);
  return conversation;
}

function environmentOf({ server }: Rig) {
  return { PATH: process.env.PATH, HOME: server.folder, CUTTLE_URL: server.url, CUTTLE_API_KEY: API_KEY };
}

const cuttle = (rig: Rig, ...args: string[]) => cli(environmentOf(rig), ...args);

/** In order: the last ones read what the others have stored. */
const FEATURES: Record<string, Feature> = {
  Skills: [
    'files',
    500,
    async (rig, size, time) => {
      const { skills, agents } = rig.client.beta;
      const notes = range(size - 1).map((n) => [`s/${n % 50}/${n}.txt`, prose(n)]);
      const files = { 's/SKILL.md': skillMd(), ...Object.fromEntries(notes) };
      const { id } = await time('upload', () => skills.create(parts(files)));
      const zip = await time('download', async () =>
        (await skills.versions.download('latest', { skill_id: id })).arrayBuffer(),
      );
      await time('a version, from a zip', () =>
        skills.versions.create(id, parts({ 's.zip': Buffer.from(zip) })),
      );
      const agent = await agents.create({
        name: 's',
        model: MODEL,
        tools: [TOOLSET],
        skills: [{ type: 'custom', skill_id: id }],
      });
      (await time('mount', () => counting(rig, { agent: agent.id }, '/workspace/skills', size - 1))).close();
    },
  ],
  Files: [
    'files',
    10,
    async (rig, size, time) => {
      const { files } = rig.client.beta;
      const made = await time('upload', () =>
        each(size, (n) => files.upload({ file: new File([prose(n)], `${n}.txt`) })),
      );
      const resources = made.map(({ id }, n) => ({ type: 'file', file_id: id, mount_path: `/${n}.txt` }));
      (await time('mount', () => counting(rig, { resources }, '/mnt/session/uploads', size))).close();
    },
  ],
  Memory: [
    'memories',
    100,
    async (rig, size, time) => {
      const { memoryStores } = rig.client.beta;
      const { id } = await memoryStores.create({ name: 'notes' });
      await time('write', () =>
        each(size, (n) =>
          memoryStores.memories.create(id, { path: `/${n % 10}/${n}.txt`, content: prose(n) }),
        ),
      );
      await time('list', () => all(memoryStores.memories.list(id)));
      await time('`cuttle memories list`', () => cuttle(rig, 'memories', 'list', id));
      const resources = [{ type: 'memory_store', memory_store_id: id }];
      const conversation = await time('mount', () => counting(rig, { resources }, '/mnt/memory', size));
      await time('sync one change', () => rig.turn(conversation, '$ echo more >> /mnt/memory/notes/0/0.txt'));
      await time('sync a change to each', () =>
        rig.turn(conversation, '$ for f in /mnt/memory/*/*/*; do echo more >> $f; done'),
      );
      conversation.close();
    },
  ],
  Agents: [
    'agents or versions',
    20,
    async (
      {
        client: {
          beta: { agents },
        },
      },
      size,
      time,
    ) => {
      const [{ id }] = await time('create', () =>
        each(size, (n) => agents.create({ name: `a${n}`, model: MODEL })),
      );
      await time('update', () => each(size, (n) => agents.update(id, { version: n + 1, system: prose(n) })));
      await time('list both', () => Promise.all([all(agents.list()), all(agents.versions.list(id))]));
    },
  ],
  Vaults: [
    'vaults of two credentials',
    10,
    (
      {
        client: {
          beta: { vaults },
        },
      },
      size,
      time,
    ) =>
      time('create and list', async () => {
        await each(size, async (n) => {
          const { id } = await vaults.create({ display_name: `v${n}` });
          await each(2, (m) => vaults.credentials.create(id, { auth: bearer(`https://127.0.0.1:1/${m}`) }));
        });
        await all(vaults.list());
      }),
  ],
  Deployments: [
    'with an environment each',
    10,
    async ({ client: { beta }, agent }, size, time) => {
      const environments = await time('create environments', () =>
        each(size, (n) => beta.environments.create({ name: `e${size}-${n}` })),
      );
      const common = { name: 'd', agent: agent.id, schedule: FAR_OFF, initial_events: [message('Go.')] };
      const made = await time('create', () =>
        each(size, (n) => beta.deployments.create({ ...common, environment_id: environments[n].id })),
      );
      await time('list both', () =>
        Promise.all([all(beta.environments.list()), all(beta.deployments.list())]),
      );
      await time('run', () => each(size, (n) => beta.deployments.run(made[n].id)));
    },
  ],
  Webhooks: [
    'endpoints',
    2,
    ({ client }, size, time) => {
      const body = { url: 'https://127.0.0.1:1/', event_types: ['vault.deleted'] };
      return time('create', () => each(size, () => client.post('/v1/webhook_endpoints', { body })));
    },
  ],
  '`cuttle apply`': [
    'documents',
    10,
    async (rig, size, time) => {
      const folder = join(rig.server.folder, `apply-${size}`);
      mkdirSync(folder);
      for (const n of range(size))
        writeFileSync(
          join(folder, `${n}.json`),
          JSON.stringify({ type: 'agent', name: `applied-${size}-${n}`, model: MODEL }),
        );
      await time('create', () => cuttle(rig, 'apply', folder));
      await time('nothing to change', () => cuttle(rig, 'apply', folder));
    },
  ],
  Threads: [
    'children',
    2,
    async (rig, size, time) => {
      const { agents, sessions } = rig.client.beta;
      const { id } = await agents.create({
        name: 'lead',
        model: MODEL,
        multiagent: { type: 'coordinator', agents: [rig.agent.id] },
      });
      const conversation = await rig.open({ agent: id });
      await time('delegate', () => conversation.turn(`Delegate ${size}: Hi.`));
      conversation.close();
      await time('list', () => all(sessions.threads.list(conversation.id)));
    },
  ],
  Sessions: [
    'turns, with ten files for each',
    20,
    async (rig, size, time) => {
      const conversation = await rig.open();
      await rig.turn(conversation, `$ for n in $(seq ${size * 10}); do echo $n > $n.txt; done`);
      await each(size, () => rig.turn(conversation));
      conversation.close();
      const archive = join(rig.server.folder, `${size}.tar.gz`);
      await time('`cuttle sessions show`', () => cuttle(rig, 'sessions', 'show', conversation.id));
      await time('export', () => cuttle(rig, 'sessions', 'export', conversation.id, '-o', archive));
      await time('import', () => cuttle(rig, 'sessions', 'import', archive));
    },
  ],
  '`cuttle acp`': [
    'files',
    200,
    async (rig, size, time) => {
      const [cwd, env] = [join(rig.server.folder, `project-${size}`), environmentOf(rig)];
      commitFiles(cwd, env, size);
      const command = spawn(process.execPath, [join(ROOT, 'dist/cli.js'), 'acp', '--agent', rig.agent.id], {
        env,
        stdio: ['pipe', 'pipe', 'ignore'],
      });
      try {
        const { agent } = acp
          .client({ name: 'bench' })
          .connect(acp.ndJsonStream(Writable.toWeb(command.stdin), Readable.toWeb(command.stdout)));
        await agent.request('initialize', { protocolVersion: acp.PROTOCOL_VERSION });
        const { sessionId } = await agent.request('session/new', { cwd, mcpServers: [] });
        const prompt = (text: string) =>
          agent.request('session/prompt', { sessionId, prompt: [{ type: 'text', text }] });
        await prompt('$ true');
        await time('five prompts that change a file', () =>
          each(5, () => prompt('$ echo more >> folder-0/0.txt')),
        );
        await time('one that changes a tenth', () => prompt('$ for f in */*1.txt; do echo more >> $f; done'));
        if (!readFileSync(join(cwd, 'folder-0/1.txt'), 'utf8').endsWith('more\n'))
          throw new Error('The change did not come.');
      } finally {
        command.stdin.end();
      }
    },
  ],
  Evals: [
    'runs',
    5,
    async ({ client, agent }, size, time) => {
      const cases = range(size).map((n) => ({ name: `${n}`, prompt: 'Go.', check: 'true' }));
      const { id } = await client.post('/v1/evals', {
        body: { cases, variants: [{ name: 'v', agent: agent.id }] },
      });
      await (await client.get(`/v1/evals/${id}/stream`).asResponse()).text();
      await time('report', () => client.get(`/v1/evals/${id}`));
    },
  ],
  'All of that': [
    'times',
    1,
    async (rig, size, time) => {
      for (const command of ['agents list', 'sessions list', 'usage', `audit --limit ${size * 100}`])
        await time(`\`cuttle ${command.replace(/ --.*/, '')}\``, () => cuttle(rig, ...command.split(' ')));
      const [backup, restored] = ['backup', 'restored'].map((name) =>
        join(rig.server.folder, `${name}-${size}`),
      );
      await time('backup', () => cuttle(rig, 'backup', backup, '--data-dir', rig.server.dataDir));
      await time('restore', () => cuttle(rig, 'restore', backup, '--data-dir', restored));
    },
  ],
  'The console': [
    'times all of that',
    1,
    async ({ server, client }, _, time) => {
      const browser = await launch();
      try {
        const page = await browser.newPage({ baseURL: server.url });
        await page.goto((await client.post('/v1/sign_in_links')).url);
        await page.getByRole('table').first().waitFor();
        for (const path of ['sessions', 'agents', 'deployments', 'files', 'webhooks', 'usage', 'audit'])
          await time(`/${path}`, async () => {
            await page.goto(`/${path}`, { waitUntil: 'commit' });
            await page.waitForFunction(() => document.querySelector('tbody tr'));
          });
      } finally {
        await browser.close();
      }
    },
  ],
};

/** The processor time is that of the client, the server and all that they start. */
export async function features(): Promise<Figure[]> {
  const rig = await startRig();
  const rows = new Map<string, { wall: number; cpu: number }[]>();
  try {
    // The first round only warms the server up.
    for (const scale of [0.1, 1, 10])
      for (const [name, [unit, usual, run]] of Object.entries(FEATURES)) {
        const size = Math.floor(usual * scale);
        const time: Time = async (step, work) => {
          const [row, before] = [
            `${name}, ${usual} and ${usual * 10} ${unit}: ${step}`,
            cpuMillis(process.pid),
          ];
          let result;
          const wall = await timed(async () => {
            result = await work();
          });
          if (scale >= 1)
            rows.set(row, [...(rows.get(row) ?? []), { wall, cpu: cpuMillis(process.pid) - before }]);
          return result;
        };
        if (size > 0) await run(rig, size, time);
      }
  } finally {
    await rig.stop();
  }
  return [...rows].map(([row, [small, large]]) => [
    row,
    `${(large.wall / small.wall).toFixed(1)} x (${small.wall.toFixed(0)} and ${large.wall.toFixed(0)} ms; CPU ${small.cpu} and ${large.cpu} ms)`,
  ]);
}
