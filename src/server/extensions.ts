// What an operator, or a program that embeds Cuttle, adds to a server: harnesses, hands, models and sandboxes.

import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import * as z from 'zod';
import { type Config, harnessName } from '../config/config.js';
import type { Settings } from '../config/settings.js';
import type { OwnHand } from '../hands/own-hands.js';
import type { SandboxProvider } from '../hands/sandbox/provider.js';
import { claudeCodeHarness } from '../harness/claude-code/index.js';
import { codexHarness } from '../harness/codex/index.js';
import { directHarness } from '../harness/direct.js';
import type { Harness } from '../harness/harness.js';
import { Jails } from '../harness/jail/jails.js';
import { nativeHarness } from '../harness/native/index.js';
import { piHarness } from '../harness/pi/index.js';
import { programHarness } from '../harness/program/index.js';
import { ModelError, type Provider } from '../model/model.js';
import { ownResponse } from '../model/response-shape.js';
import { messageOf, quote } from '../wire/errors.js';
import { describeIssues } from '../wire/parse.js';
import { operatorFolders, serverFiles } from './server-files.js';

/** What a program that embeds Cuttle may add to it. */
export interface Extensions {
  harnesses?: Harness[];
  /** By the name that an environment gives as `config.hand`. */
  hands?: Record<string, OwnHand>;
  /** By model id. */
  models?: Record<string, Provider>;
  /** It is given the way to open the provider that the settings name. */
  sandboxProvider?(builtIn: () => Promise<SandboxProvider>): SandboxProvider | Promise<SandboxProvider>;
}

const callable = z.custom((value) => typeof value === 'function', 'Must be a function');

const tool = z.object({ name: z.string(), input_schema: z.object({}) });
const shape = z.object({
  harnesses: z.array(z.unknown()).optional(),
  hands: z.record(z.string(), z.object({ tools: z.array(tool), execute: callable })).optional(),
  models: z.record(z.string(), z.object({ respond: callable, windowOf: callable })).optional(),
  sandboxProvider: callable.optional(),
});

/** Throws unless each has the right shape. The models that it gives back check every answer too. */
export function checkExtensions(extensions: Extensions): Extensions {
  const { error } = shape.safeParse(extensions);
  if (error) throw new Error(describeIssues(error));
  const { harnesses, hands, models, sandboxProvider } = extensions;
  const checked = Object.entries(models ?? {}).map(([id, own]) => [id, checkedModel(own)]);
  return { harnesses, hands, models: models && Object.fromEntries(checked), sandboxProvider };
}

function checkedModel(own: Provider): Provider {
  return {
    windowOf: (id) => own.windowOf(id),
    hasSearch: (id) => own.hasSearch?.(id) ?? false,
    countTokens: own.countTokens?.bind(own),
    async respond(model, request, options) {
      if (request.controls && !own.takesControls)
        throw new ModelError(
          'invalid_request',
          `${model.id} serves only sessions, because the program that supplies it has not set takesControls.`,
        );
      // Later requests share the parts of this one, and the program is free to change what it is given.
      const { data, error } = ownResponse.safeParse(
        await own.respond(model, structuredClone(request), options),
      );
      if (error)
        throw new ModelError(
          'misconfigured',
          `The model ${model.id} gave no valid response. ${describeIssues(error)}`,
        );
      return data;
    },
  };
}

/** The first is the default. */
function builtIn(jails: Jails, settings: Settings): Harness[] {
  return [
    nativeHarness,
    directHarness,
    claudeCodeHarness(jails),
    codexHarness(jails),
    piHarness(jails, settings),
  ];
}

const harnessShape = z.object({
  name: harnessName,
  run: callable,
  checkMetadata: callable.optional(),
  close: callable.optional(),
});

export function openJails(settings: Settings, config: Config): Jails {
  return new Jails(config.jails, serverFiles(settings, config));
}

/** The built-in harnesses, and then the operator's: modules, programs, and those that are `given`. */
export async function loadHarnesses(
  settings: Settings,
  { harnesses: programs }: Pick<Config, 'harnesses'>,
  jails: Jails,
  given: Harness[] = [],
): Promise<Harness[]> {
  const harnesses = builtIn(jails, settings);
  const add = (harness: Harness, source: string): void => {
    const { error } = harnessShape.safeParse(harness);
    if (error) throw new Error(`${source} must be {name, run}. ${describeIssues(error)}`);
    if (harnesses.some(({ name }) => name === harness.name))
      throw new Error(`${source} is named ${quote(harness.name)}, as another harness already is.`);
    harnesses.push(harness);
  };
  for (const module of settings.harnesses)
    add(await defaultExportOf(module), `CUTTLE_HARNESSES: The default export of ${module}`);
  for (const [name, program] of Object.entries(programs))
    add(programHarness(name, program, jails, operatorFolders(settings)), `CUTTLE_CONFIG: harnesses.${name}`);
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
