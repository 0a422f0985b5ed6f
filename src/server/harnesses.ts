import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import * as z from 'zod';
import { claudeCodeHarness } from '../harness/claude-code/index.js';
import { directHarness } from '../harness/direct.js';
import type { Harness } from '../harness/harness.js';
import { nativeHarness } from '../harness/native/index.js';
import { messageOf, quote } from '../wire/errors.js';
import { describeIssues } from '../wire/parse.js';
import { callable } from './own-parts.js';

/** The first is the default. */
const BUILT_IN: Harness[] = [nativeHarness, directHarness, claudeCodeHarness];

const shape = z.object({
  name: z.string().regex(/^[\w.-]{1,64}$/, 'Must be 1 to 64 letters, digits, or any of "_.-"'),
  run: callable,
  checkMetadata: callable.optional(),
});

/** The built-in harnesses, and then the operator's: from `modules`, and as `given`. */
export async function loadHarnesses(modules: string[], given: Harness[] = []): Promise<Harness[]> {
  const harnesses = [...BUILT_IN];
  const add = (harness: Harness, source: string): void => {
    const { error } = shape.safeParse(harness);
    if (error) throw new Error(`${source} must be {name, run}. ${describeIssues(error)}`);
    if (harnesses.some(({ name }) => name === harness.name))
      throw new Error(`${source} is named ${quote(harness.name)}, as another harness already is.`);
    harnesses.push(harness);
  };
  for (const module of modules)
    add(await defaultExportOf(module), `CUTTLE_HARNESSES: The default export of ${module}`);
  for (const [index, harness] of given.entries()) add(harness, `harnesses[${index}]`);
  return harnesses;
}

/** A module is a file, or else a package. */
async function defaultExportOf(module: string): Promise<Harness> {
  try {
    const isFile = existsSync(module) || module.startsWith('.');
    const specifier = isFile ? pathToFileURL(resolve(module)).href : module;
    return (await import(specifier)).default;
  } catch (error) {
    throw new Error(`CUTTLE_HARNESSES: Cannot load ${module}: ${messageOf(error)}`);
  }
}
