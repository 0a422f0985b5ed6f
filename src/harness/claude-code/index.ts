import type { Harness } from '../harness.js';
import type { Jails } from '../jail/jails.js';
import type { ClaudeCodeLauncher } from './launcher.js';
import { checkInstalled } from './package.js';

export function claudeCodeHarness(jails: Jails): Harness {
  let launcher: ClaudeCodeLauncher | undefined;
  return {
    name: 'claude-code',
    checkMetadata: checkInstalled,

    async run(context) {
      checkInstalled();
      const [{ ClaudeCodeLauncher: Launcher }, { runClaudeCode }] = await Promise.all([
        import('./launcher.js'),
        import('./process.js'),
      ]);
      launcher ??= new Launcher(jails);
      await runClaudeCode(context, launcher);
    },

    close: () => launcher?.close(),
  };
}
