// From an eval file to the API's request, and from the server's refusal back to the file's lines.

import { basename, extname } from 'node:path';
import type Anthropic from '@anthropic-ai/sdk';
import { problemsIn } from '../../config/yaml-file.js';
import { SCRIPTED_MODEL } from '../../model/capabilities.js';
import { modelParams } from '../../wire/agents.js';
import type { Eval } from '../../wire/evals.js';
import { readyModels, whyNotReady } from '../../wire/model-sources.js';
import { DEFAULT_NAME } from '../../wire/names.js';
import { agentIdOf, environmentIdOf } from '../agent/start.js';
import { idempotent, idOf, modelSourcesOf } from '../client/lists.js';
import { withProgress } from '../client/terminal.js';
import { eventAt, sessionNamed } from '../sessions/lookup.js';
import type { EvalFile, FileCase, FileVariant } from './file.js';
import type { FolderUploads } from './folders.js';
import { refusalIn } from './mistakes.js';

/** The server gives up on preparing cases after this long. */
const PREPARING_MS = 3_600_000;

interface WithIds {
  environment: string | undefined;
  variants: Record<string, unknown>[];
  cases: Map<FileCase, Record<string, unknown>>;
}

/** Throws with every name that is wrong, before it uploads anything. */
export async function requestOf(client: Anthropic, file: EvalFile, uploads: FolderUploads): Promise<object> {
  const { environment, variants, cases } = await lookUp(new Names(client, file), file);
  for (const [each, sent] of cases)
    for (const name of ['folder', 'check_folder'] as const)
      sent[name] = await file.mistakes.from(`${each.field}.${name}`, () => uploads.of(each, name));
  file.mistakes.requireNone();
  const name = [...basename(file.path, extname(file.path)).trim()].slice(0, 100).join('') || undefined;
  return { name, ...file.settings, repeat: file.repeat, environment, variants, cases: [...cases.values()] };
}

/** Throws with every name that is wrong, and changes nothing on the server. */
export async function checkNames(client: Anthropic, file: EvalFile): Promise<void> {
  await lookUp(new Names(client, file, { makesDefaults: false }), file);
}

async function lookUp(names: Names, file: EvalFile): Promise<WithIds> {
  const environment = await names.environment('environment', file.environment);
  const variants: Record<string, unknown>[] = [];
  for (const each of file.variants) variants.push(await names.inVariant(each));
  await names.checkModel('judge_model', file.settings.judge_model);
  const cases = new Map<FileCase, Record<string, unknown>>();
  for (const each of file.cases) cases.set(each, await names.inCase(each));
  file.mistakes.requireNone();
  return { environment, variants, cases };
}

export async function createEval(client: Anthropic, file: EvalFile, body: object): Promise<Eval> {
  try {
    return await withProgress('Preparing the cases', () =>
      client.post<Eval>('/v1/evals', { body, timeout: PREPARING_MS, ...idempotent() }),
    );
  } catch (error) {
    const refusal = refusalIn(error);
    if (refusal === undefined) throw error;
    // The server numbers only the cases and variants that were chosen.
    const inFile = (sent: string, list: 'cases' | 'variants', index: string): string =>
      file[list][Number(index)]?.field ?? sent;
    for (const { message } of problemsIn(refusal))
      file.mistakes.add(message.replace(/^(cases|variants)\.(\d+)/, inFile));
    throw file.mistakes.failure();
  }
}

/** Looks each name up once. One that is wrong is a mistake in every field that has it. */
class Names {
  private readonly ids = new Map<string, Promise<string>>();
  private sources?: ReturnType<typeof modelSourcesOf>;

  constructor(
    private readonly client: Anthropic,
    private readonly file: EvalFile,
    private readonly options = { makesDefaults: true },
  ) {}

  async environment(field: string, name: string | null | undefined): Promise<string | undefined> {
    return name == null
      ? undefined
      : this.find(field, 'environment', name, () => environmentIdOf(this.client, name));
  }

  /** With no agent it has the default one, unless every case brings the agent of its session. */
  async inVariant({ field, given }: FileVariant): Promise<Record<string, unknown>> {
    const name = given.agent ?? undefined;
    const isDefault =
      name === undefined && this.file.cases.some((each) => !each.given.from && !each.given.saved);
    const agent =
      isDefault || name !== undefined
        ? await this.find(`${field}.agent`, 'agent', name, () => agentIdOf(this.client, name))
        : undefined;
    // An agent of the user's own may have a harness that needs no model.
    const inherited =
      isDefault && agent ? (await this.client.beta.agents.retrieve(agent)).model.id : undefined;
    await this.checkModel(`${field}.model`, given.model ?? inherited);
    return { ...given, agent };
  }

  async inCase({ field, given: { repository: _, ...given } }: FileCase): Promise<Record<string, unknown>> {
    const vaults: (string | undefined)[] = [];
    for (const [index, name] of (given.vaults ?? []).entries())
      vaults.push(await this.named(`${field}.vaults.${index}`, 'vault', name));
    return {
      ...given,
      environment: await this.environment(`${field}.environment`, given.environment),
      saved: given.saved == null ? undefined : await this.named(`${field}.saved`, 'eval_case', given.saved),
      from: given.from && (await this.pastEvent(`${field}.from`, given.from)),
      vaults: given.vaults && vaults,
    };
  }

  /** No other model stands in for one that is not set up, since the report would be of that one. */
  async checkModel(field: string, given: unknown): Promise<void> {
    const model = modelParams.safeParse(given).data;
    if (!model) return;
    this.sources ??= modelSourcesOf(this.client);
    const sources = await this.sources;
    const problem = whyNotReady(sources, model.id);
    const [ready = SCRIPTED_MODEL] = readyModels(sources);
    if (problem) this.file.mistakes.add(`${field}: ${problem} Or use the model ${ready}, which is ready.`);
  }

  private async pastEvent(field: string, from: NonNullable<FileCase['given']['from']>): Promise<object> {
    const { client, file } = this;
    const { event } = from;
    const session = await this.find(
      `${field}.session`,
      'session',
      from.session,
      async () => (await sessionNamed(client, from.session)).id,
    );
    if (session === undefined || event == null) return { session };
    return {
      session,
      event: await file.mistakes.from(undefined, () => eventAt(client, session, event, `${field}.event`)),
    };
  }

  private named(field: string, kind: string, name: string): Promise<string | undefined> {
    return this.find(field, kind, name, () => idOf(this.client, kind, name));
  }

  private async find(
    field: string,
    kind: string,
    name: string | undefined,
    look: () => Promise<string>,
  ): Promise<string | undefined> {
    const isDefault = ['agent', 'environment'].includes(kind) && (name ?? DEFAULT_NAME) === DEFAULT_NAME;
    if (isDefault && !this.options.makesDefaults) return undefined;
    const key = JSON.stringify([kind, name]);
    const id = this.ids.get(key) ?? look();
    this.ids.set(key, id);
    return this.file.mistakes.from(field, () => id);
  }
}
