// An eval file: the API's request, with names for ids and a few conveniences.

import { readFile } from 'node:fs/promises';
import * as z from 'zod';
import { isMapping, problemsIn, readDocuments, type YamlPart } from '../../config/yaml-file.js';
import { contextMetadata, contextSettingsOf } from '../../harness/context/settings.js';
import { codeOf, messageOf } from '../../wire/errors.js';
import { checkCase, requireDistinct } from '../../wire/eval-rules.js';
import { evalCase, evalCreate, evalVariant } from '../../wire/evals.js';
import { shorthand } from '../../wire/parse.js';
import { budgetOf } from '../agent/budget.js';
import { repositoryOf } from '../agent/start.js';
import { EXIT, Failure } from '../exit.js';
import { asUsageError } from '../settings.js';
import { Mistakes } from './mistakes.js';

const named = z.string().nullish();
const folder = z.union([z.string().min(1), evalCase.shape.folder], 'Must be the path of a folder').nullish();
const scalar = z.union([z.string(), z.number(), z.boolean()], 'Must be text or a number').transform(String);
const SHARE = 'Must be a number from 0 to 1, such as 0.8';

// The fields that the command line reads. It sends all others as they were written.

const caseFields = z.looseObject({
  name: evalCase.shape.name,
  saved: named,
  from: z.strictObject({ session: z.string(), event: scalar.nullish() }).nullish(),
  folder,
  check_folder: folder,
  repository: shorthand((url) => ({ url }), z.strictObject({ url: z.string(), ref: named })).nullish(),
  resources: z.array(z.unknown()).nullish(),
  environment: named,
  vaults: evalCase.shape.vaults,
});

const variantFields = z.looseObject({
  name: evalVariant.shape.name,
  agent: named,
  context: z.record(z.string(), scalar).nullish(),
});

const evalFields = z.looseObject({
  cases: z.array(z.unknown()).min(1, 'Must not be empty').max(1000),
  variants: z.array(z.unknown()).min(1, 'Must not be empty').max(20),
  repeat: evalCreate.shape.repeat,
  environment: named,
  budget: z.union([scalar, evalCreate.shape.budget], 'Must be an amount of dollars, such as 5').nullish(),
  threshold: z.number(SHARE).min(0, SHARE).max(1, SHARE).nullish(),
});

const wholeCase = z.strictObject({
  ...evalCase.shape,
  ...caseFields.shape,
  resources: evalCase.shape.resources,
});
const wholeVariant = z.strictObject({ ...evalVariant.shape, ...variantFields.shape });
const wholeEval = z.strictObject({ ...evalCreate.shape, ...evalFields.shape });

/** `field` is its place in the file, such as `cases.3`. */
export interface Item<Fields> {
  field: string;
  given: Fields;
}

export type FileCase = Item<z.output<typeof caseFields>>;
export type FileVariant = Item<z.output<typeof variantFields>>;

export interface EvalFile {
  path: string;
  cases: FileCase[];
  variants: FileVariant[];
  repeat: number;
  threshold?: number;
  environment?: string;
  /** The request's other fields. */
  settings: Record<string, unknown>;
  /** Those found so far. A case or a variant that could not be read is left out. */
  mistakes: Mistakes;
}

export async function readEvalFile(path: string): Promise<EvalFile> {
  const { document, fields } = await mappingIn(path);
  const mistakes = new Mistakes(document);
  mistakes.parse(wholeEval, fields);
  const itemsOf = async <Fields extends { name: string }>(
    list: 'cases' | 'variants',
    whole: z.ZodType,
    read: z.ZodType<Fields>,
  ): Promise<Item<Fields>[]> => {
    const values: unknown[] = Array.isArray(fields[list]) ? fields[list] : [];
    const items = values.flatMap((value, index) => {
      mistakes.parse(whole, value, list, index);
      const given = read.safeParse(value).data;
      return given ? [{ field: `${list}.${index}`, given }] : [];
    });
    if (items.length === values.length)
      await mistakes.from(undefined, () =>
        requireDistinct(
          list,
          items.map(({ given }) => given),
        ),
      );
    return items;
  };
  const cases = await itemsOf('cases', wholeCase, caseFields);
  const variants = await itemsOf('variants', wholeVariant, variantFields);
  for (const each of cases) await mistakes.from(undefined, () => completeCase(each));
  for (const each of variants) checkContext(each, mistakes);

  const top = evalFields.safeParse(fields).data;
  if (!top) throw mistakes.failure();
  const { cases: _, variants: __, repeat, threshold, environment, budget, ...settings } = top;
  settings.budget =
    typeof budget === 'string' ? await mistakes.from(undefined, () => budgetOf(budget, 'budget')) : budget;
  return {
    path,
    cases,
    variants,
    repeat,
    threshold: threshold ?? undefined,
    environment: environment ?? undefined,
    settings,
    mistakes,
  };
}

function checkContext({ field, given }: FileVariant, mistakes: Mistakes): void {
  try {
    contextSettingsOf(contextMetadata(given.context ?? {}));
  } catch (error) {
    for (const { message } of problemsIn(messageOf(error)))
      mistakes.add(message.replace(/^metadata\."?cuttle\.context(\.[^":]*)"?/, `${field}.context$1`));
  }
}

/** Turns its `repository` into a resource. What a saved case leaves out is known only to the server. */
function completeCase({ field, given }: FileCase): void {
  const { repository, from, saved } = given;
  if (saved == null) checkCase(field, given);
  if (!repository) return;
  if (from || saved)
    throw new Failure(
      `${field}.repository: A case that goes on from an event has the files of that session.`,
      EXIT.usage,
    );
  const place = repository.ref ? `${repository.url}#${repository.ref}` : repository.url;
  given.resources = [...(given.resources ?? []), repositoryOf(place, `${field}.repository`, '"folder"')];
}

/** Fields whose names begin with "x-" are left out. They are a place for anchors. */
async function mappingIn(path: string): Promise<{ document: YamlPart; fields: Record<string, unknown> }> {
  const bytes = await readFile(path).catch((error: unknown) => {
    const why = { ENOENT: 'There is no such file.', EISDIR: 'This is a folder. Name a file.' }[
      String(codeOf(error))
    ];
    throw new Failure(`${path}: ${why ?? messageOf(error)}`, EXIT.usage);
  });
  const [document, second] = await asUsageError(() => readDocuments(path, bytes));
  if (second)
    throw new Failure(
      `${second.placeOf()}: A file holds one eval. Remove the "---" before this.`,
      EXIT.usage,
    );
  if (!document || !isMapping(document.value))
    throw new Failure(
      `${document?.placeOf() ?? path}: Expected "cases:" and "variants:". \`cuttle eval --help\` has an example.`,
      EXIT.usage,
    );
  const fields = Object.entries(document.value).filter(([name]) => !name.startsWith('x-'));
  return { document, fields: Object.fromEntries(fields) };
}
