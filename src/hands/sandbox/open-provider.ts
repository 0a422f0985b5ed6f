import { join } from 'node:path';
import type { Config } from '../../config/config.js';
import { secretFiles } from '../../config/secret-files.js';
import type { Settings } from '../../config/settings.js';
import { DATA } from '../../store/data-dir.js';
import { Bubblewrap } from './bubblewrap/bubblewrap.js';
import type { SandboxProvider } from './provider.js';

/** The provider that the settings name, once it is known to work here. A node of a cluster gives `holdsLease`. */
export async function openProvider(
  settings: Pick<Settings, 'dataDir' | 'cacheDir' | 'sandbox'>,
  { sandboxes: config, providers: modelProviders }: Pick<Config, 'sandboxes' | 'providers'>,
  holdsLease?: () => boolean,
): Promise<SandboxProvider> {
  const folder = join(settings.dataDir, DATA.sandboxes);
  const providers = {
    bubblewrap: () => new Bubblewrap(folder, config, settings.cacheDir, secretFiles(modelProviders)),
    docker: async () => new (await import('./docker/docker.js')).Docker(folder, config),
    kubernetes: async () =>
      new (await import('./kubernetes/kubernetes.js')).Kubernetes(config, process.env, holdsLease),
  };
  const provider = await providers[settings.sandbox]();
  await provider.check();
  return provider;
}
