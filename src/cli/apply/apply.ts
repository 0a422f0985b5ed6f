// `cuttle apply` has the server rehearse every change, and makes them only if it refuses none.

import Anthropic from '@anthropic-ai/sdk';
import { problemsIn } from '../../config/yaml-file.js';
import { connect } from '../client/connection.js';
import { count } from '../client/format.js';
import { idempotent } from '../client/lists.js';
import { err, out, printJson, withProgress } from '../client/terminal.js';
import { EXIT, Failure } from '../exit.js';
import { safe, safeLine } from '../safe-text.js';
import { changesBetween, type FieldChange, printChange } from './changes.js';
import type { Fields, Manifest } from './manifest.js';
import { readManifests } from './manifests.js';
import {
  ALIASES,
  FieldError,
  ResourceIndex,
  type StoredResource,
  UNMADE,
  withoutUnmade,
} from './references.js';
import { replacement } from './replacement.js';
import { changedFiles, uploadSkill } from './skills.js';

interface Flags {
  file?: string[];
  dryRun?: boolean;
  json?: boolean;
}

interface Outcome extends Pick<Manifest, 'type' | 'name'> {
  action: 'create' | 'update' | 'none';
  /** Null for what a dry run would create. */
  id: string | null;
  version?: number;
  changes: FieldChange[];
}

const ACTIONS = {
  create: { sign: '+', style: 'green', done: 'created', planned: 'would be created' },
  update: { sign: '~', style: 'yellow', done: 'updated', planned: 'would be updated' },
  none: { sign: '=', style: 'dim', done: 'unchanged', planned: 'unchanged' },
} as const;

/** A refusal whose cause lies in a manifest that has a problem of its own. */
const NAMES_UNMADE = new RegExp(UNMADE);
/** One whose cause may lie in a member of the roster as it is now, or in a skill that is still to be made. */
const ABOUT_MEMBERS = new RegExp(
  `^multiagent: .*(${UNMADE}|inference_geo|of its own)|^skills\\.\\d+: .*${UNMADE}`,
);

export async function apply(
  paths: string[],
  { file = [], dryRun = false, json = false }: Flags,
): Promise<void> {
  const given = [...paths, ...file];
  if (given.length === 0)
    throw new Failure('Name a file or a folder, as in `cuttle apply agents/`.', EXIT.usage);
  const { manifests, problems, skipped } = await readManifests(given);
  if (skipped.length > 0) err.line(err.paint('dim', safeLine(`Not applied: ${skipped.join(', ')}`)));
  if (problems.length > 0) throw stopped(problems);
  const { client } = await connect({ start: 'again' });
  const catalog = new ResourceIndex(client);

  const plan = new Map<Manifest, Outcome>();
  for (const manifest of manifests) {
    const label = `Checking ${plan.size + 1} of ${manifests.length}: ${manifest.name}`;
    const outcome = await withProgress(label, () => rehearse(client, catalog, manifest)).catch(
      (error: unknown) => void problems.push(...located(manifest, error)),
    );
    if (outcome) plan.set(manifest, outcome);
    else catalog.declare(manifest, UNMADE);
  }
  if (problems.length > 0) throw stopped(problems);

  const outcomes: Outcome[] = [];
  try {
    for (const [manifest, planned] of plan) {
      const outcome =
        dryRun || planned.action === 'none'
          ? planned
          : await withProgress(`Applying ${manifest.name}`, () =>
              commit(client, catalog, manifest, planned),
            ).catch((error: unknown) => Promise.reject(stopped(located(manifest, error), outcomes)));
      outcomes.push(outcome);
      if (!json) print(outcome, dryRun);
    }
  } finally {
    if (json) printJson(outcomes);
  }
  if (dryRun) err.line(err.paint('dim', 'This was a dry run. Nothing was changed.'));
}

async function rehearse(client: Anthropic, catalog: ResourceIndex, manifest: Manifest): Promise<Outcome> {
  const { type, name, bundle } = manifest;
  const stored = await catalog.existing(manifest);
  if (bundle) {
    catalog.declare(manifest, stored?.id ?? UNMADE);
    if (!stored) return { type, name, action: 'create', id: null, changes: [] };
    const changes = await changedFiles(client, stored.id, bundle);
    return { type, name, action: changes.length > 0 ? 'update' : 'none', id: stored.id, changes };
  }
  const { body, pending, assume } = await catalog.resolve(manifest);
  const isAhead = pending.size + Object.keys(assume).length > 0;
  const dryRun = (path: string, fields: Fields): Promise<StoredResource> =>
    client.post(path, { body: fields, query: { dry_run: true } });
  const settled = (fields: Fields): Fields =>
    Object.fromEntries(Object.entries(fields).filter(([field]) => !pending.has(field)));
  const excusing =
    (excuse: RegExp) =>
    (error: unknown): undefined => {
      if (!(isAhead && excuse.test(refusalIn(error) ?? ''))) throw error;
    };

  // It is checked as a creation, since only that insists on the required fields.
  if (type === 'deployment' && isAhead) {
    const check = (fields: Fields): Promise<unknown> =>
      client.post('/v1/deployment_checks', { body: { ...fields, assume } }).catch(excusing(NAMES_UNMADE));
    if (!(await check(body))) await check(withoutUnmade(body));
  } else if (!(await dryRun(`/v1/${type}s`, body).catch(excusing(ABOUT_MEMBERS)))) {
    await dryRun(`/v1/${type}s`, settled(body));
  }
  if (!stored) {
    catalog.declare(manifest, UNMADE, body);
    return { type, name, action: 'create', id: null, changes: [] };
  }

  // By now it is known to be valid, though it may not fit what the server has until the others are applied.
  const whole = replacement(type, body, stored);
  const after = await dryRun(`/v1/${type}s/${stored.id}`, settled(whole)).catch(excusing(/./));
  const outcome = updated(manifest, stored, after ?? stored);
  const isSame = after !== undefined && pending.size === 0 && outcome.action === 'none';
  catalog.declare(manifest, stored.id, isSame ? undefined : body);
  if (isSame) return outcome;
  const follows = [...pending].map(([field, names]) => ({ field, follows: names }));
  const version = stored.version && stored.version + 1;
  return { ...outcome, action: 'update', version, changes: [...outcome.changes, ...follows] };
}

async function commit(
  client: Anthropic,
  catalog: ResourceIndex,
  manifest: Manifest,
  planned: Outcome,
): Promise<Outcome> {
  const { type, name, bundle } = manifest;
  if (bundle) {
    const id = await uploadSkill(client, bundle, planned.id);
    catalog.declare(manifest, id);
    return { ...planned, id };
  }
  const stored = await catalog.existing(manifest);
  const { body } = await catalog.resolve(manifest);
  const after = await (stored
    ? client.post<StoredResource>(`/v1/${type}s/${stored.id}`, {
        body: replacement(type, body, stored),
        ...idempotent(),
      })
    : client.post<StoredResource>(`/v1/${type}s`, { body, ...idempotent() }));
  catalog.declare(manifest, after.id);
  return stored
    ? updated(manifest, stored, after)
    : { type, name, action: 'create', id: after.id, version: after.version, changes: [] };
}

/** A repository's token is never shown, so an update may have no changes to list. */
function updated({ type, name }: Manifest, before: StoredResource, after: StoredResource): Outcome {
  const changes = changesBetween(before, after);
  const action = changes.length > 0 || before.updated_at !== after.updated_at ? 'update' : 'none';
  return { type, name, action, id: after.id, version: after.version, changes };
}

function print({ type, name, action, id, version, changes }: Outcome, isPlan: boolean): void {
  const { sign, style, done, planned } = ACTIONS[action];
  const facts = [id, version && `version ${version}`].filter(Boolean).join(', ');
  const subject = `${out.paint(style, sign)} ${type.replace('_', ' ')} ${out.paint('bold', safeLine(name))}`;
  out.line(`${subject} ${isPlan ? planned : done}${facts && out.paint('dim', ` (${safeLine(facts)})`)}`);
  for (const change of changes) printChange(change);
}

/** What was said against a manifest, if that is what the error is. */
function refusalIn(error: unknown): string | undefined {
  if (error instanceof FieldError) return error.message;
  const isAboutInput = error instanceof Anthropic.APIError && [400, 404, 409, 413].includes(error.status);
  return isAboutInput ? Object(error.error).error?.message : undefined;
}

/** A line for each field at fault. Any other error is thrown on. */
function located({ fields, placeOf }: Manifest, error: unknown): string[] {
  const refusal = refusalIn(error);
  if (refusal === undefined) throw error;
  const asWritten = (text: string): string =>
    ALIASES.reduce(
      (each, [alias, field]) => (field in fields ? each : each.replace(new RegExp(`^${field}\\b`), alias)),
      text,
    );
  return problemsIn(refusal).map((problem) => {
    const holder = problem.field ? undefined : fieldHolding(fields, /"([^"]+)"/.exec(problem.message)?.[1]);
    const message = holder ? `${holder}: ${problem.message}` : asWritten(problem.message);
    const hint = /expected string, received (number|boolean)$/.test(message) ? '. Put it in quotes.' : '';
    return `${placeOf(holder ?? asWritten(problem.field))}: ${message}${hint}`;
  });
}

/** A refusal such as that of an unknown id quotes the value, and names no field. */
function fieldHolding(value: unknown, wanted: string | undefined, path: string[] = []): string | undefined {
  if (typeof value !== 'object' || value === null) return value === wanted ? path.join('.') : undefined;
  return Object.entries(value)
    .map(([key, inner]) => fieldHolding(inner, wanted, [...path, key]))
    .find(Boolean);
}

function stopped(problems: string[], done: Outcome[] = []): Failure {
  for (const problem of problems) err.line(safe(problem));
  const changed = done.filter(({ action }) => action !== 'none').length;
  const state =
    changed === 0
      ? 'Nothing was changed.'
      : `${count(changed, 'change')} had been made by then. Apply again for the rest.`;
  return new Failure(`Found ${count(problems.length, 'problem')}. ${state}`, EXIT.usage);
}
