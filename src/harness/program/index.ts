import type { ProgramConfig } from '../../config/config.js';
import type { Harness } from '../harness.js';
import type { Jails } from '../jail/jails.js';
import { findLaunch, type Launch } from './launch.js';

/** A harness that is a program. Its relative paths are looked for in `bases`. */
export function programHarness(name: string, config: ProgramConfig, jails: Jails, bases: string[]): Harness {
  let launch: Launch | undefined;
  return {
    name,

    async run(context) {
      launch ??= await findLaunch(name, config, bases);
      await (await import('./process.js')).runProgram({ name, config, launch }, jails, context);
    },
  };
}
