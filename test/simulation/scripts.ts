import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { Interpreter } from '../../src/runtime/scripts/interpreter.js';
import { checkSchema } from '../../src/runtime/scripts/schema-check.js';
import { SCRIPT_LIMITS } from '../../src/runtime/scripts/script.js';
import type { RuntimeParts } from '../../src/runtime/turn.js';
import type { Life } from './life.js';

const wasm = new WebAssembly.Module(
  readFileSync(createRequire(import.meta.url).resolve('quickjs-wasi/quickjs.wasm')),
);

/** The real interpreter and validator, in process, where a step takes no ticks of its own. */
export function simulatedScripts(life: Life): Pick<RuntimeParts, 'openScript' | 'checkSchema'> {
  return {
    openScript(program) {
      const created = Interpreter.create(wasm, program, SCRIPT_LIMITS);
      return {
        async step(answers) {
          const step = (await created).step(answers);
          await life.pass('a script has taken a step');
          return step;
        },
      };
    },
    async checkSchema(question) {
      await life.pass('an answer is about to be checked');
      return checkSchema(question);
    },
  };
}
