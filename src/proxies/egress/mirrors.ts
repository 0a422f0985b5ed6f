// The mirrors that this machine's package managers are set to use, as settings for a sandbox's.

import { existsSync, readdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { NetworkSettings } from '../../hands/network.js';
import { CARGO_CONFIG, isOwnHost } from '../../runner/protocol.js';
import { cargoIndex, goProxy, mavenMirrors, npmRegistry, pipSettings, read } from './manager-files.js';
import { MAVEN_CONF_OPTION, mavenConf } from './maven-settings.js';

/** None has a user, a password or a query. */
export interface Mirrors extends NetworkSettings {
  hosts: string[];
  javaOptions: string[];
}

/** Those of a manager that takes them only from a file. */
interface MirrorFiles {
  urls: URL[];
  files: NetworkSettings['files'];
}

export async function mirrorsOf(env: NodeJS.ProcessEnv): Promise<Mirrors> {
  const home = env.HOME ?? homedir();
  const configHome = env.XDG_CONFIG_HOME ?? join(home, '.config');
  const npm = urlsIn(
    env.npm_config_registry ?? env.NPM_CONFIG_REGISTRY ?? (await npmRegistry(join(home, '.npmrc'))),
  );

  const pipFiles = ['/etc/pip.conf', join(home, '.pip/pip.conf'), join(configHome, 'pip/pip.conf')];
  const ofPip = await pipSettings([...pipFiles, env.PIP_CONFIG_FILE ?? '']);
  const pip = urlsIn(env.PIP_INDEX_URL ?? ofPip['index-url']);
  const extraPip = urlsIn(env.PIP_EXTRA_INDEX_URL ?? ofPip['extra-index-url']);
  // pip ignores a plain HTTP index unless it is told to trust it.
  const plainPip = [...pip, ...extraPip].filter(({ protocol }) => protocol === 'http:');

  const goList = env.GOPROXY || (await goProxy(join(configHome, 'go/env'))) || '';
  const go = urlsIn(goList);
  const cargo = await forCargo(env.CARGO_HOME ?? join(home, '.cargo'));
  const maven = await forMaven(join(home, '.m2/settings.xml'));

  const variables = {
    NPM_CONFIG_REGISTRY: npm.join(' '),
    PIP_INDEX_URL: pip.join(' '),
    PIP_EXTRA_INDEX_URL: extraPip.join(' '),
    PIP_TRUSTED_HOST: plainPip.map(({ host }) => host).join(' '),
    GOPROXY:
      go.length > 0 ? [...go, ...(goList.match(/(?<=[,|])(direct|off)$/) ?? []).slice(0, 1)].join(',') : '',
  };
  return {
    hosts: [...npm, ...pip, ...extraPip, ...go, ...cargo.urls, ...maven.urls, ...aptMirrors()].map(
      ({ hostname }) => hostname,
    ),
    env: Object.fromEntries(Object.entries(variables).filter(([, value]) => value !== '')),
    files: { ...cargo.files, ...maven.files },
    javaOptions: maven.urls.length > 0 ? [MAVEN_CONF_OPTION] : [],
  };
}

async function forCargo(cargoHome: string): Promise<MirrorFiles> {
  const index = (await cargoIndex([join(cargoHome, 'config'), join(cargoHome, 'config.toml')])) ?? '';
  const [url] = urlsIn(index);
  if (!url) return { urls: [], files: {} };
  const registry = JSON.stringify(index.startsWith('sparse+') ? `sparse+${url}` : url);
  const config = `[source.crates-io]\nreplace-with = "cuttle-mirror"\n[source.cuttle-mirror]\nregistry = ${registry}\n`;
  return { urls: [url], files: { [CARGO_CONFIG]: config } };
}

/** A URL that Maven would fill in from a variable is left out, since that may be a secret. */
async function forMaven(settingsFile: string): Promise<MirrorFiles> {
  const usable = (await mavenMirrors(settingsFile)).flatMap((mirror) => {
    const [url] = urlsIn(mirror.url);
    return url && !mirror.url?.includes('${') ? { ...mirror, url } : [];
  });
  return {
    urls: usable.filter(({ blocked }) => blocked !== 'true').map(({ url }) => url),
    files: usable.length > 0 ? mavenConf(usable.map((mirror) => ({ ...mirror, url: mirror.url.href }))) : {},
  };
}

function aptMirrors(): URL[] {
  const folder = '/etc/apt/sources.list.d';
  const lists = (existsSync(folder) ? readdirSync(folder) : [])
    .filter((name) => /\.(list|sources)$/.test(name))
    .map((name) => join(folder, name));
  return ['/etc/apt/sources.list', ...lists].flatMap((path) => urlsIn(read(path).replace(/#.*/g, '')));
}

/** Leaves out a mirror on `localhost`, which in a sandbox is the sandbox. A comma or a bar ends a URL, unless it is in the password. */
function urlsIn(text = ''): URL[] {
  return (text.match(/https?:\/\/(?:[^\s/]*@)?[^\s,|]+/g) ?? [])
    .flatMap((each) => URL.parse(each) ?? [])
    .filter(({ hostname }) => !isOwnHost(hostname))
    .map(({ origin, pathname }) => new URL(origin + pathname));
}
