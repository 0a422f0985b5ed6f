import type { Harness } from '../harness.js';
import type { Jails } from '../jail/jails.js';
import { checkInstalled } from './package.js';

export function claudeCodeHarness(jails: Jails): Harness {
  return {
    name: 'claude-code',
    checkMetadata: checkInstalled,

    async run(context) {
      checkInstalled();
      await (await import('./process.js')).runClaudeCode(context, jails);
    },
  };
}
