// session.json: what a session was asked to be, in the terms of the API and under its checks.

import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { type HeldHand, traitsOf } from '../../session/held-hand.js';
import type { SessionDefinition, SessionHead } from '../../session/session.js';
import { firstBudget } from '../../session/state/budget.js';
import type { Caller } from '../../store/caller.js';
import type { Sql } from '../../store/database.js';
import { counter, idSchema, readJson } from '../../wire/archive-values.js';
import type { Environment } from '../../wire/environments.js';
import { environmentCreate } from '../../wire/environments.js';
import { ifFound, invalid } from '../../wire/errors.js';
import { MAX_MOUNTED_FILES } from '../../wire/file-resources.js';
import { handName, MAIN_HAND, MAX_HANDS } from '../../wire/hands.js';
import { patchMetadata } from '../../wire/metadata.js';
import { repeated } from '../../wire/paging.js';
import { list, parse, text } from '../../wire/parse.js';
import { sessionAgent } from '../../wire/session-agent.js';
import { sessionCreate } from '../../wire/sessions.js';
import { SYSTEM_ID } from '../../wire/systems.js';
import { attachVaults, checkMcpHosts, handIn, type SessionCatalog } from '../sessions/definition.js';
import { rosterIn, rosterMetadata, withSkills } from './agents.js';
import type { IncomingSkills } from './skills.js';
import { type ListedUpload, listedUpload } from './uploads.js';

const VERSION = 2;

const format = z.object({
  format: z.literal('cuttle.session'),
  version: z.literal(
    [1, VERSION],
    `This server reads versions up to ${VERSION}. Upgrade it, if the archive is newer`,
  ),
});

const place = z.strictObject({
  environment: environmentCreate.extend({ id: idSchema('env'), name: text(1, 256) }),
  system: z.string().regex(SYSTEM_ID).optional(),
  resources: sessionCreate.shape.resources,
});

const manifest = z.strictObject({
  ...format.shape,
  ...sessionCreate.pick({ title: true, metadata: true, budget: true, async_tools: true }).shape,
  ...place.shape,
  events: counter,
  thread_id: idSchema('sthr'),
  agent: sessionAgent,
  roster_metadata: rosterMetadata,
  uploads: list(listedUpload, 0, MAX_HANDS * MAX_MOUNTED_FILES).default([]),
  hands: list(place.extend({ name: handName }), 0, MAX_HANDS - 1).refine(
    (others) => new Set([MAIN_HAND, ...others.map(({ name }) => name)]).size > others.length,
    'Two have the same name',
  ),
});

export type ArchiveManifest = z.output<typeof manifest>;

export const importQuery = z.strictObject({
  environment_id: z.string().optional(),
  vault_ids: repeated(z.string(), 50),
});

export type ImportQuery = z.output<typeof importQuery>;

export async function manifestOf(
  { environments }: Pick<SessionCatalog, 'environments'>,
  { workspaceId, definition, state }: SessionHead,
  uploads: ListedUpload[],
): Promise<Record<keyof ArchiveManifest, unknown>> {
  const placeOf = async ({ recipe: { environmentId: id, config, system, resources } }: HeldHand) => {
    const { name = id, description, metadata } = (await ifFound(environments.get(workspaceId, id))) ?? {};
    return {
      environment: { id, name, description, metadata, config },
      system,
      resources: resources.map(({ type, url, checkout, mount_path }) => ({
        type,
        url,
        checkout,
        mount_path,
      })),
    };
  };
  const [main, ...others] = definition.hands;
  return {
    format: 'cuttle.session',
    version: VERSION,
    events: state.length,
    thread_id: definition.primaryThreadId,
    title: definition.title,
    metadata: definition.metadata,
    budget: definition.budget,
    async_tools: definition.asyncTools && { type: 'enabled' },
    agent: { ...definition.agent, metadata: definition.agentMetadata },
    roster_metadata: definition.rosterMetadata,
    uploads,
    ...(await placeOf(main)),
    hands: await Promise.all(others.map(async (hand) => ({ name: hand.name, ...(await placeOf(hand)) }))),
  };
}

export function readManifest(bytes: Buffer): ArchiveManifest {
  const json = readJson(bytes);
  parse(format, json);
  return parse(manifest, json);
}

export interface ImportBinding {
  definition: SessionDefinition;
  /** Stores the agent, its skills and the environment, where the workspace lacks them. */
  save(sql: Sql): Promise<void>;
}

/** An id in an archive is only ever looked up in the caller's workspace. Whatever is made gets a new one. */
export async function bindToWorkspace(
  catalog: Omit<SessionCatalog, 'files' | 'memoryStores'>,
  caller: Caller,
  { agent: named, ...session }: ArchiveManifest,
  query: ImportQuery,
  skills: IncomingSkills,
): Promise<ImportBinding> {
  const { agents, environments, config } = catalog;
  const { workspaceId } = caller;
  const builder = withSkills(agents, skills.renamed);
  const madeAgent = builder.build(named);
  const { metadata: agentMetadata, created_at, updated_at, archived_at, ...fields } = madeAgent;
  const known = await ifFound(agents.get(workspaceId, named.id, named.version));
  const sameAgent =
    known?.archived_at === null &&
    known.name === fields.name &&
    isDeepStrictEqual(known.metadata, agentMetadata);
  const self = { ...fields, ...(sameAgent && { id: named.id, version: named.version }), multiagent: null };
  const team = rosterIn(builder, named, session.roster_metadata, self);
  const { agent } = team;
  const vaults = await attachVaults(catalog, caller, query.vault_ids);

  const made = new Map<string, Environment>();
  const environmentFor = async (wanted: ArchiveManifest['environment']): Promise<Environment> => {
    const [built, there] = [
      await environments.build(wanted),
      await ifFound(environments.get(workspaceId, wanted.id)),
    ];
    if (there?.archived_at === null && isDeepStrictEqual(there.config, built.config)) return there;
    const identity = JSON.stringify([wanted.id, built.config]);
    const environment = made.get(identity) ?? built;
    made.set(identity, environment);
    return environment;
  };
  const handFor = async (from: ArchiveManifest['hands'][number], chosen?: string): Promise<HeldHand> => {
    const environment = await (chosen
      ? environments.snapshot(workspaceId, chosen)
      : environmentFor(from.environment));
    // It keeps its system, unless it is moved to an environment that names another.
    const image = traitsOf(environment).sandbox?.image;
    const system = chosen && image ? await environments.systemFor(environment.config) : from.system;
    const holder = { agent, ...vaults, skills: skills.pinned };
    const { hand, tokens } = handIn(environment, catalog, holder, { ...from, system });
    if (tokens.size > 0) throw invalid('resources: An archive may hold no token.');
    return hand;
  };
  const hands: SessionDefinition['hands'] = [
    await handFor({ ...session, name: MAIN_HAND }, query.environment_id),
  ];
  for (const other of session.hands) hands.push(await handFor(other));

  return {
    definition: checkMcpHosts({
      ...team,
      agentMetadata,
      ...vaults,
      hands,
      ...firstBudget(config, agent, session.budget),
      ...(session.async_tools?.type === 'enabled' && { asyncTools: true }),
      primaryThreadId: session.thread_id,
      title: session.title ?? null,
      metadata: patchMetadata({}, session.metadata),
    }),
    async save(sql) {
      await skills.save(sql);
      if (!sameAgent) await agents.add(sql, workspaceId, madeAgent);
      for (const environment of made.values()) await environments.add(sql, workspaceId, environment);
    },
  };
}
