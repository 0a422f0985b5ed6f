// The hands and models of a program that embeds Cuttle are checked at the start, and a model's answers as they come.

import * as z from 'zod';
import { ModelError, type Provider } from '../model/model.js';
import { ownResponse } from '../model/response-shape.js';
import { describeIssues } from '../wire/parse.js';
import type { Extensions } from './extensions.js';

export const callable = z.custom((value) => typeof value === 'function', 'Must be a function');

const tool = z.object({ name: z.string(), input_schema: z.object({}) });
const shape = z.object({
  harnesses: z.array(z.unknown()).optional(),
  hands: z.record(z.string(), z.object({ tools: z.array(tool), execute: callable })).optional(),
  models: z.record(z.string(), z.object({ respond: callable, windowOf: callable })).optional(),
  sandboxProvider: callable.optional(),
});

export function checkedParts<Given extends Extensions>(given: Given): Given {
  const { error } = shape.safeParse(given);
  if (error) throw new Error(describeIssues(error));
  const models = Object.entries(given.models ?? {}).map(([id, own]) => [id, checkedModel(own)]);
  return { ...given, models: given.models && Object.fromEntries(models) };
}

function checkedModel(own: Provider): Provider {
  return {
    windowOf: (id) => own.windowOf(id),
    hasSearch: (id) => own.hasSearch?.(id) ?? false,
    async respond(model, request, options) {
      const { data, error } = ownResponse.safeParse(await own.respond(model, request, options));
      if (error)
        throw new ModelError(
          'misconfigured',
          `The model ${model.id} gave no valid response. ${describeIssues(error)}`,
        );
      return data;
    },
  };
}
