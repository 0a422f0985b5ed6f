import type { Harness } from '../harness.js';
import type { Jails } from '../jail/jails.js';
import type { Codex } from './codex.js';
import { findCodex } from './package.js';

export function codexHarness(jails: Jails): Harness {
  let loaded: Promise<Codex> | undefined;
  const load = (folder: string): Promise<Codex> =>
    import('./codex.js').then((module) => new module.Codex(jails, folder));
  return {
    name: 'codex',
    checkMetadata: findCodex,

    async run(context) {
      loaded ??= load(findCodex());
      await (await loaded).run(context);
    },

    async close() {
      await (await loaded)?.close();
    },
  };
}
