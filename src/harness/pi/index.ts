import { createRequire } from 'node:module';
import type { Harness } from '../harness.js';
import { GATEWAY_URL } from '../jail/jail.js';
import type { Jails } from '../jail/jails.js';
import { KeptReady } from '../jail/kept-ready.js';
import { findPi, type PiInstall, type PiSettings } from './install.js';

const require = createRequire(import.meta.url);

export function piHarness(jails: Jails, settings: PiSettings): Harness {
  let found: PiInstall | undefined;
  const install = (): PiInstall => (found ??= findPi(settings));
  const ready = new KeptReady(() => {
    const { node, entry, shown } = install();
    const program = require.resolve('#pi-program');
    const command = [node, program, entry, GATEWAY_URL];
    return { jail: jails.start({ command, shown: [...shown, program], env: { PI_OFFLINE: '1' } }) };
  });
  return {
    name: 'pi',
    checkMetadata: install,
    run: async (context) => (await import('./process.js')).runPi(context, ready),
    close: () => ready.close(),
  };
}
