import { hash } from 'node:crypto';
import * as z from 'zod';
import { bytesOf } from '../../base/size-limits.js';
import { bundleOf, type NamedBytes, type SkillBundle } from '../../catalog/skills/bundle.js';
import { MAX_SKILL_BYTES, MAX_SKILL_FILES, TOO_LARGE } from '../../catalog/skills/skill-files.js';
import type { Skills } from '../../catalog/skills/skills.js';
import { invalid, quote } from '../../wire/errors.js';
import { parse } from '../../wire/parse.js';
import {
  ANTHROPIC_SKILLS,
  type StoredVersion,
  skillCreate,
  skillListQuery,
  skillVersionCreate,
  skillVersionListQuery,
} from '../../wire/skills.js';
import { type FormPart, form } from '../form.js';
import { type ApiCall, type ApiRoute, route } from '../route.js';
import { sendBytes } from '../sent.js';
import { skillFor, versionFor, wantsDates } from './dated-skills.js';

const LIMITS = { maxBytes: MAX_SKILL_BYTES, maxParts: MAX_SKILL_FILES + 1, tooLarge: TOO_LARGE };
const FILES = { 'files[]': z.array(z.file()).min(1) };
const SKILL_FORM = { ...LIMITS, fields: skillCreate.extend(FILES) };
const VERSION_FORM = { ...LIMITS, fields: skillVersionCreate.extend(FILES) };
const FOR_WORKERS = { audience: 'also_workers' } as const;

export function skillRoutes(skills: Skills): ApiRoute[] {
  const versionIn = ({
    workspaceId,
    id,
    innerId,
    reply,
  }: ApiCall<unknown, unknown>): Promise<StoredVersion> => {
    const { principal } = reply.request;
    return principal?.role === 'worker'
      ? skills.getForWorker(principal, id, innerId)
      : skills.getVersion(workspaceId, id, innerId);
  };
  return [
    form('/v1/skills', SKILL_FORM, async (call) => {
      const { fields, bundle, digest } = await received(call.parts);
      const { display_title, display_name = display_title } = parse(skillCreate, fields);
      const skill = await call.once(digest, (caller) => skills.create(caller, { display_name }, bundle));
      return skillFor(call, skills, skill);
    }),
    route('GET /v1/skills', { query: skillListQuery }, async (call) => {
      const page = await skills.list(call.workspaceId, call.query);
      return { ...page, data: await Promise.all(page.data.map((skill) => skillFor(call, skills, skill))) };
    }),
    route('GET /v1/skills/:id', {}, async (call) =>
      skillFor(call, skills, await skills.get(call.workspaceId, call.id)),
    ),
    route('DELETE /v1/skills/:id', {}, (call) => skills.delete(call.workspaceId, call.id)),

    form('/v1/skills/:id/versions', VERSION_FORM, async (call) => {
      const { workspaceId, id, parts, once } = call;
      if (!ANTHROPIC_SKILLS.includes(id)) await skills.get(workspaceId, id);
      const { fields, bundle, digest } = await received(parts);
      parse(skillVersionCreate, fields);
      return versionFor(call, await once(digest, (caller) => skills.createVersion(caller, id, bundle)));
    }),
    route('GET /v1/skills/:id/versions', { query: skillVersionListQuery }, async (call) => {
      const page = await skills.listVersions(call.workspaceId, call.id, call.query);
      return { ...page, data: page.data.map((version) => versionFor(call, version)) };
    }),
    route('GET /v1/skills/:id/versions/:innerId', FOR_WORKERS, async (call) =>
      versionFor(call, (await versionIn(call)).version),
    ),
    route('GET /v1/skills/:id/versions/:innerId/content', FOR_WORKERS, async (call) => {
      const stored = await versionIn(call);
      const zip = await skills.zipOf(stored);
      call.reply.header('content-disposition', `attachment; filename="${stored.version.name}.zip"`);
      return sendBytes(call.reply, 'application/zip', zip);
    }),
    route('DELETE /v1/skills/:id/versions/:innerId', {}, (call) =>
      // Under that beta, a client deletes every version before it deletes the skill.
      skills.deleteVersion(call.workspaceId, call.id, call.innerId, { mayBeLast: wantsDates(call) }),
    ),
  ];
}

/** `digest` stands for all that was sent. */
async function received(
  parts: AsyncIterable<FormPart>,
): Promise<{ fields: object; bundle: SkillBundle; digest: string }> {
  const texts = new Map<string, string>();
  const files: NamedBytes[] = [];
  for await (const { name, filename, body, text } of parts) {
    if (name === 'files[]' || name === 'files')
      files.push({ filename: filename ?? '', bytes: await bytesOf(body) });
    else if (filename === undefined) texts.set(name, await text());
    else throw invalid(`${quote(name)}: Unknown field. Send each file as "files[]".`);
  }
  const [fields, bundle] = [Object.fromEntries(texts), await bundleOf(files)];
  return { fields, bundle, digest: hash('sha256', bundle.tar) + JSON.stringify([bundle.name, fields]) };
}
