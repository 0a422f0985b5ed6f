// The tools that find an agent and give it a task.

import * as z from 'zod';
import { invalid, quote } from '../../wire/errors.js';
import { reRooted, uploadPath } from '../../wire/file-resources.js';
import type { FileResource } from '../../wire/files.js';
import { DEFAULT_NAME } from '../../wire/names.js';
import { checkoutOf } from '../../wire/resources.js';
import { budgetInCents, type SessionResource } from '../../wire/sessions.js';
import type { RouteClient } from './route-client.js';
import { userMessage } from './steering.js';
import { READS, SETS_TO_WORK, tool, words } from './tool.js';

const MAX_LISTED = 100;
const MAX_DESCRIPTION = 300;
const MAX_TITLE = 80;
const MAX_FILES = 20;

type Kind = 'agent' | 'environment';

const named = z.object({ id: z.string(), name: z.string(), description: z.string().nullish() });
type Named = z.output<typeof named>;

const file = z.strictObject({
  name: uploadPath.describe('Such as data/sales.csv'),
  content: z.string(),
  encoding: z.enum(['utf8', 'base64']).default('utf8'),
});

const givenFile = file.refine(
  ({ content, encoding }) => encoding === 'utf8' || z.base64().safeParse(content).success,
  { path: ['content'], error: 'Not base64' },
);

export const listAgents = tool({
  name: 'list_agents',
  title: 'List agents',
  description:
    'Lists the agents that can take a task, and the environments that they can work in, newest first.',
  annotations: READS,
  inputSchema: z.strictObject({
    search: z.string().default('').describe('Only those with this text in their name or description'),
  }),
  outputSchema: z.object({
    agents: z.array(named),
    environments: z.array(named),
    has_more: z.boolean().describe('If so, use search to see the others'),
  }),
  async run({ search }, { api }) {
    const matches = ({ name, description }: Named): boolean =>
      `${name}\n${description ?? ''}`.toLowerCase().includes(search.toLowerCase());
    const agents = (await everyOne(api, 'agent')).filter(matches);
    const environments = (await everyOne(api, 'environment')).filter(matches);
    return {
      agents: agents.slice(0, MAX_LISTED),
      environments: environments.slice(0, MAX_LISTED),
      has_more: Math.max(agents.length, environments.length) > MAX_LISTED,
    };
  },
});

export const startTask = tool({
  name: 'start_task',
  title: 'Start a task',
  description:
    'Gives a task to an agent, in a new session, and returns at once. Then call wait_for_task. The agent sees neither ' +
    'your conversation nor your files, so say all that it needs to know, and pass files or a repository.',
  annotations: { ...SETS_TO_WORK, destructiveHint: false },
  inputSchema: z.strictObject({
    agent: z.string().describe('A name or an id, from list_agents'),
    task: words.optional().describe('What to do. Leave it out to get only a sandbox, for run_command'),
    environment: z
      .string()
      .optional()
      .describe(`A name or an id. By default the one named "${DEFAULT_NAME}", or else the only one`),
    files: z.array(givenFile).max(MAX_FILES).default([]).describe('For the agent to read'),
    repository: z
      .strictObject({
        url: z.string().describe('Such as https://github.com/owner/name'),
        ref: z.string().optional().describe('A branch, or the full SHA of a commit'),
        token: z.string().optional().describe('For a private repository. The agent never sees it'),
      })
      .optional()
      .describe('A git repository to clone into /workspace'),
    budget_dollars: z
      .number()
      .min(0.01)
      .max(1e9)
      .optional()
      .describe('The agent stops once it has cost this'),
  }),
  outputSchema: z.object({ session_id: z.string(), agent: z.string(), environment: z.string() }),
  async run({ task, files, repository, budget_dollars, ...wanted }, { api, signal }) {
    const agent = pick(await everyOne(api, 'agent'), 'agent', wanted.agent);
    const environment = await environmentFor(api, wanted.environment);
    const clones = (repository ? [repository] : []).map(({ url, ref, token }) => ({
      type: 'github_repository',
      url,
      authorization_token: token,
      checkout: ref && checkoutOf(ref),
    }));
    const attached =
      files.length > 0 ? `\n\nAttached: ${files.map(({ name }) => reRooted(name)).join(', ')}` : '';
    const mounts: { type: 'file'; file_id: string; mount_path: string }[] = [];
    try {
      for (const each of files)
        mounts.push({ type: 'file', file_id: await upload(api, each), mount_path: each.name });
      signal.throwIfAborted();
      const { id } = await api.post<SessionResource>('/v1/sessions', {
        agent: agent.id,
        environment_id: environment.id,
        title: task?.trim().slice(0, MAX_TITLE).toWellFormed().split('\n')[0],
        resources: [...clones, ...mounts],
        budget: budget_dollars && budgetInCents(Math.round(budget_dollars * 100)),
        initial_events: task === undefined ? [] : [userMessage(task + attached)],
      });
      return { session_id: id, agent: agent.name, environment: environment.name };
    } finally {
      // The session has copies of its own.
      await Promise.allSettled(mounts.map(({ file_id }) => api.delete(`/v1/files/${file_id}`)));
    }
  },
});

async function upload(api: RouteClient, { name, content, encoding }: z.output<typeof file>): Promise<string> {
  // The Files API refuses some characters that a path may have.
  const bytes = new File([Buffer.from(content, encoding)], name.replace(/[<>:"|?*\\]/g, '_'));
  return (await api.upload<FileResource>('/v1/files', bytes)).id;
}

/** Newest first. */
async function everyOne(api: RouteClient, kind: Kind): Promise<Named[]> {
  const all: Named[] = [];
  for await (const { id, name, description } of api.list<Named>(`/v1/${kind}s?limit=100`))
    all.push({ id, name, description: description?.slice(0, MAX_DESCRIPTION).toWellFormed() });
  return all;
}

/** Two first uses at once may each make a default. The oldest is the one from then on. */
function pick(all: Named[], kind: Kind, wanted: string): Named {
  const matching = all.filter(({ id, name }) => id === wanted || name === wanted);
  const oldest = matching.at(-1);
  if (!oldest) throw invalid(`No ${kind} has the name or id ${quote(wanted)}. ${choicesOf(all, kind)}`);
  if (matching.length > 1 && wanted !== DEFAULT_NAME)
    throw invalid(
      `${matching.length} ${kind}s are named ${quote(wanted)}. Give the id of one, from list_agents.`,
    );
  return oldest;
}

/** Where there are several and none is the default, the choice is the client's: they may differ in what they can reach. */
async function environmentFor(api: RouteClient, wanted: string | undefined): Promise<Named> {
  const all = await everyOne(api, 'environment');
  if (wanted !== undefined) return pick(all, 'environment', wanted);
  const usual = all.length === 1 ? all[0] : all.findLast(({ name }) => name === DEFAULT_NAME);
  if (usual) return usual;
  if (all.length === 0) return api.post('/v1/environments', { name: DEFAULT_NAME });
  throw invalid(`environment: Name one, since none is "${DEFAULT_NAME}". ${choicesOf(all, 'environment')}`);
}

function choicesOf(all: Named[], kind: Kind): string {
  if (all.length === 0) return `This workspace has no ${kind} yet. Make one in Cuttle's console.`;
  const names = all.slice(0, 10).map(({ name }) => quote(name));
  return `There are: ${names.join(', ')}${all.length > names.length ? ', and more in list_agents' : ''}.`;
}
