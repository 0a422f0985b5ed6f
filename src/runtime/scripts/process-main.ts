// The program that runs scripts, one at a time, for `ScriptProcesses`. It ends when the server goes away.

import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { constants, setPriority } from 'node:os';
import { Interpreter } from './interpreter.js';
import { checkSchema } from './schema-check.js';
import type { Answer, Program, SchemaQuestion, ScriptLimits } from './script.js';

export type Order = StepOrder | SchemaQuestion;

interface StepOrder {
  /** A script to take the place of the last one. */
  load?: { program: Program; limits: ScriptLimits };
  answers: readonly Answer[];
}

const wasm = readFileSync(createRequire(import.meta.url).resolve('quickjs-wasi/quickjs.wasm'));
let interpreter: Interpreter | undefined;

process.on('message', async (order: Order) => {
  if ('schema' in order) return process.send?.(checkSchema(order));
  const { load, answers } = order;
  if (load) interpreter = await Interpreter.create(wasm, load.program, load.limits);
  return process.send?.(interpreter?.step(answers));
});

// A script that loops must not take the processor from the server.
setPriority(constants.priority.PRIORITY_BELOW_NORMAL);
process.send?.('ready');
