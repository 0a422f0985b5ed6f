import type { Harness } from '../harness.js';
import { checkInstalled } from './package.js';

export const claudeCodeHarness: Harness = {
  name: 'claude-code',
  checkMetadata: checkInstalled,

  async run(context) {
    checkInstalled();
    await (await import('./process.js')).runClaudeCode(context);
  },
};
