// Checks a value against a JSON Schema that a model wrote. That can take for ever, so it is done where scripts run.

import { type Schema, Validator } from '@cfworker/json-schema';
import { withDeadline } from './interpreter.js';
import type { SchemaQuestion, SchemaVerdict } from './script.js';

const MAX_SECONDS = 3;
const MAX_FAULTS = 10;
const MAX_CHARACTERS = 300;

export function checkSchema({ schema, json }: SchemaQuestion): SchemaVerdict {
  const short = (text: string): string => text.slice(0, MAX_CHARACTERS).toWellFormed();
  let faults: string[] = [];
  try {
    withDeadline(() => {
      const parsed: Schema = JSON.parse(schema);
      const { errors } = new Validator(parsed, { shortCircuit: false }).validate(JSON.parse(json));
      faults = errors.slice(0, MAX_FAULTS).map((each) => short(`${each.instanceLocation}: ${each.error}`));
    }, MAX_SECONDS);
    return { faults };
  } catch (error) {
    const isSlow = String(error).includes('Script execution timed out');
    return { unusable: isSlow ? `Checking it took more than ${MAX_SECONDS} seconds.` : short(String(error)) };
  }
}
