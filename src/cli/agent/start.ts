// From the flags of `run` and `chat` to a new session.

import { accessSync, constants, existsSync, openAsBlob, readFileSync, statSync } from 'node:fs';
import { basename } from 'node:path';
import type Anthropic from '@anthropic-ai/sdk';
import type { BetaManagedAgentsGitHubRepositoryResourceParams as Repository } from '@anthropic-ai/sdk/resources/beta/sessions/sessions';
import { DEFAULT_MODEL, SCRIPTED_MODEL } from '../../model/capabilities.js';
import { quote } from '../../wire/errors.js';
import { readyModels, whyNotReady } from '../../wire/model-sources.js';
import { DEFAULT_NAME } from '../../wire/names.js';
import { checkoutOf } from '../../wire/resources.js';
import type { Budget, SessionResource } from '../../wire/sessions.js';
import { fit } from '../client/format.js';
import { checkHarness, idempotent, idOf, listOf, modelSourcesOf, type Named } from '../client/lists.js';
import { err, withProgress } from '../client/terminal.js';
import { EXIT, Failure } from '../exit.js';
import { safeLine } from '../safe-text.js';
import { secretFromVariable } from '../settings.js';
import { budgetOf } from './budget.js';

/** What `run` and `chat` both take. */
export interface WorkFlags {
  agent?: string;
  environment?: string;
  model?: string;
  harness?: string;
  dir?: string;
  apply?: boolean;
  repo?: string[];
  file?: string[];
  vault?: string[];
  memory?: string[];
  budget?: string;
  asyncTools?: boolean;
  rubric?: string;
  detach?: boolean;
  output: string;
  yes?: boolean;
  verbose?: boolean;
}

const MAX_FILE_BYTES = 500 * 2 ** 20;

export interface SessionPlan
  extends Pick<WorkFlags, 'agent' | 'environment' | 'model' | 'harness' | 'vault' | 'memory' | 'asyncTools'> {
  budget?: Budget;
  /** Its text. */
  rubric?: string;
  repositories: Repository[];
  metadata?: Record<string, string>;
  files: { path: string; name: string }[];
}

/** Refuses what it can before there is a server or a session. */
export function planFrom({ repo = [], file = [], output, ...flags }: Partial<WorkFlags>): SessionPlan {
  if (flags.detach && flags.yes)
    throw new Failure(
      '--yes answers only while this command runs, so it cannot go with --detach. Use an agent whose tools need no approval.',
      EXIT.usage,
    );
  if (output !== undefined && existsSync(output) && !statSync(output).isDirectory())
    throw new Failure(`--output: ${output} is not a folder. Name another.`, EXIT.usage);
  const files = file.map((path) => ({ path: checkedFile(path), name: basename(path) }));
  const twin = files.find(({ name }, index) => files.findIndex((other) => other.name === name) !== index);
  if (twin) throw new Failure(`--file: Two files are named ${quote(twin.name)}. Rename one.`, EXIT.usage);
  const budget = flags.budget === undefined ? undefined : budgetOf(flags.budget, '--budget');
  const rubric = flags.rubric === undefined ? undefined : rubricOf(flags.rubric);
  return { ...flags, budget, rubric, files, repositories: repo.map((each) => repositoryOf(each)) };
}

export async function startSession(
  client: Anthropic,
  plan: SessionPlan,
  title?: string,
): Promise<SessionResource> {
  const { files, sessions } = client.beta;
  const { harness } = plan;
  await checkHarness(client, harness);
  const agent = await agentIdOf(client, plan.agent);
  const environment = await environmentIdOf(client, plan.environment);
  const model = await modelFor(client, agent, plan);
  const overridden = { type: 'agent_with_overrides', id: agent, model, harness } as const;
  const vault_ids = await idsOf(client, 'vault', plan.vault);
  const memories = (await idsOf(client, 'memory_store', plan.memory)).map(
    (memory_store_id) => ({ type: 'memory_store', memory_store_id }) as const,
  );

  const uploads: { type: 'file'; file_id: string; mount_path: string }[] = [];
  try {
    for (const { path, name } of plan.files) {
      // The Files API refuses some characters that a path may have.
      const file = new File([await openAsBlob(path)], name.replace(/[\p{Cc}<>:"|?*\\]/gu, '_'));
      const { id } = await withProgress(`Uploading ${name}`, () => files.upload({ file }));
      uploads.push({ type: 'file', file_id: id, mount_path: `/${name}` });
    }
    return await sessions.create(
      {
        agent: model === undefined && harness === undefined ? agent : overridden,
        environment_id: environment,
        title,
        metadata: plan.metadata,
        resources: [...plan.repositories, ...memories, ...uploads],
        vault_ids,
        budget: plan.budget,
        async_tools: plan.asyncTools ? { type: 'enabled' } : undefined,
      },
      idempotent(),
    );
  } finally {
    // The session has copies of its own.
    await Promise.allSettled(uploads.map(({ file_id }) => files.delete(file_id)));
  }
}

export function titleOf(task: string): string {
  const [first = ''] = task.slice(0, 400).toWellFormed().split('\n');
  return fit(first, 80);
}

/** A model is told of the folder for files, and not of what is in it. */
export function withFilesNamed(text: string, { resources }: SessionResource): string {
  const paths = resources.flatMap((resource) => (resource.type === 'file' ? resource.mount_path : []));
  return paths.length === 0 ? text : `${text}\n\nAttached: ${paths.join(', ')}`;
}

/** The model to use in place of the agent's. One that cannot answer is refused before there is a session. */
async function modelFor(client: Anthropic, agentId: string, plan: SessionPlan): Promise<string | undefined> {
  // An agent of the user's own may have a harness that needs no model.
  if (plan.model === undefined && plan.agent !== undefined) return undefined;
  const sources = await modelSourcesOf(client);
  const wanted = plan.model ?? (await client.beta.agents.retrieve(agentId)).model.id;
  const problem = whyNotReady(sources, wanted);
  if (!problem) return plan.model;
  const [ready] = readyModels(sources);
  const advice = ready ? `${problem} Or use --model ${ready}, which is ready.` : problem;
  // A vendor's key may be in the shell for some other program, so it does not show that a real model is expected.
  const isSetUp = sources.some(
    ({ from, status }) => status === 'ready' && (from === 'default' || from === 'config'),
  );
  if (plan.model !== undefined || isSetUp) throw new Failure(advice, EXIT.failed);
  err.line(err.paint('yellow', safeLine(`${advice} Until then, this is the model "${SCRIPTED_MODEL}".`)));
  return SCRIPTED_MODEL;
}

export function agentIdOf(client: Anthropic, given: string | undefined): Promise<string> {
  return idOrDefault(client, 'agent', given, () =>
    client.beta.agents.create({
      name: DEFAULT_NAME,
      model: DEFAULT_MODEL,
      tools: [{ type: 'agent_toolset_20260401' }],
    }),
  );
}

export function environmentIdOf(client: Anthropic, given: string | undefined): Promise<string> {
  return idOrDefault(client, 'environment', given, () =>
    client.beta.environments.create({ name: DEFAULT_NAME }),
  );
}

/** The id of what is named, or else of the default, which is made on first use. */
async function idOrDefault(
  client: Anthropic,
  kind: 'agent' | 'environment',
  given: string | undefined,
  makeDefault: () => Promise<Named>,
): Promise<string> {
  if (given !== undefined && given !== DEFAULT_NAME) return idOf(client, kind, given);
  // Two first runs at once may each make a default. The oldest is the one from then on.
  const oldest = (await listOf<Named>(client, `/v1/${kind}s`)).findLast(({ name }) => name === DEFAULT_NAME);
  return (oldest ?? (await makeDefault())).id;
}

async function idsOf(client: Anthropic, kind: string, wanted: string[] = []): Promise<string[]> {
  return [...new Set(await Promise.all(wanted.map((each) => idOf(client, kind, each))))];
}

/** One word that looks like a path is taken for one, so that no work is graded against a mistyped name. */
export function rubricOf(given: string): string {
  const isPath = existsSync(given) || /^\S*(\/\S*|\.\w+)$/.test(given);
  const text = isPath ? readFileSync(checkedFile(given, '--rubric'), 'utf8') : given;
  if (text.trim() === '' || /[\0\ufffd]/.test(text))
    throw new Failure(
      '--rubric: It is empty, or not text in UTF-8. Say what good work looks like.',
      EXIT.usage,
    );
  return text;
}

function checkedFile(path: string, flag = '--file'): string {
  const refuse = (why: string): never => {
    throw new Failure(`${flag}: ${path} ${why}.`, EXIT.usage);
  };
  if (!existsSync(path)) refuse('does not exist');
  const stats = statSync(path);
  if (stats.isDirectory()) refuse(flag === '--file' ? 'is a folder. Use --dir for it' : 'is a folder');
  if (!stats.isFile()) refuse('is not a regular file');
  if (stats.size > MAX_FILE_BYTES) refuse('is over the limit of 500 MB');
  try {
    accessSync(path, constants.R_OK);
  } catch {
    refuse('may not be read by this user');
  }
  return path;
}

export function repositoryOf(given: string, where = '--repo', forFolders = '--dir'): Repository {
  const [, place = '', branch] = /^([^#]*)(?:#(.+))?/s.exec(given) ?? [];
  const isShort = /^\w[\w-]*\/[\w.-]+$/.test(place) && !existsSync(place);
  const url = isShort ? `https://github.com/${place}` : place.replace(/^git@([^:/]+):/, 'https://$1/');
  if (!/^https?:\/\//.test(url))
    throw new Failure(
      `${where}: ${quote(place)} is not an https URL, or owner/name on GitHub. The sandbox clones it, and cannot see this machine's folders. For one of those, use ${forFolders}.`,
      EXIT.usage,
    );
  return {
    type: 'github_repository',
    url,
    authorization_token: secretFromVariable('CUTTLE_REPO_TOKEN'),
    checkout: branch === undefined ? undefined : checkoutOf(branch),
  };
}
