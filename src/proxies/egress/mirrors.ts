// The mirrors that this machine's package managers are set to use, as settings for a sandbox's.

import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { NetworkSettings } from '../../hands/network.js';
import { CARGO_CONFIG, isOwnHost } from '../../runner/protocol.js';

/** None has a user, a password or a query. */
export interface Mirrors extends NetworkSettings {
  hosts: string[];
}

export function mirrorsOf(env: NodeJS.ProcessEnv): Mirrors {
  const home = env.HOME ?? homedir();
  const configHome = env.XDG_CONFIG_HOME ?? join(home, '.config');
  const npm = urlsIn(
    env.npm_config_registry ?? env.NPM_CONFIG_REGISTRY ?? settingsIn(join(home, '.npmrc')).get('registry'),
  );

  const pipFiles = ['/etc/pip.conf', join(home, '.pip/pip.conf'), join(configHome, 'pip/pip.conf')];
  const pipSettings = settingsIn(...pipFiles, env.PIP_CONFIG_FILE ?? '');
  const pipSetting = (name: string): string | undefined =>
    pipSettings.get(`install.${name}`) ?? pipSettings.get(`global.${name}`);
  const pip = urlsIn(env.PIP_INDEX_URL ?? pipSetting('index-url'));
  const extraPip = urlsIn(env.PIP_EXTRA_INDEX_URL ?? pipSetting('extra-index-url'));
  // pip ignores a plain HTTP index unless it is told to trust it.
  const plainPip = [...pip, ...extraPip].filter(({ protocol }) => protocol === 'http:');

  const goProxy = env.GOPROXY || settingsIn(join(configHome, 'go/env')).get('GOPROXY') || '';
  const go = urlsIn(goProxy);
  const cargo = cargoMirror(env.CARGO_HOME ?? join(home, '.cargo'));

  const variables = {
    NPM_CONFIG_REGISTRY: npm.join(' '),
    PIP_INDEX_URL: pip.join(' '),
    PIP_EXTRA_INDEX_URL: extraPip.join(' '),
    PIP_TRUSTED_HOST: plainPip.map(({ host }) => host).join(' '),
    GOPROXY:
      go.length > 0 ? [...go, ...(goProxy.match(/(?<=[,|])(direct|off)$/) ?? []).slice(0, 1)].join(',') : '',
  };
  return {
    hosts: [...npm, ...pip, ...extraPip, ...go, ...cargo.urls, ...aptMirrors()].map(
      ({ hostname }) => hostname,
    ),
    env: Object.fromEntries(Object.entries(variables).filter(([, value]) => value !== '')),
    files: cargo.files,
  };
}

/** Cargo takes a replacement for crates.io only from a file. */
function cargoMirror(cargoHome: string): { urls: URL[]; files: NetworkSettings['files'] } {
  const settings = settingsIn(join(cargoHome, 'config.toml'), join(cargoHome, 'config'));
  const name = settings.get('source.crates-io.replace-with');
  const index = settings.get(`source.${name}.registry`) ?? settings.get(`registries.${name}.index`) ?? '';
  const [url] = urlsIn(index);
  if (!url) return { urls: [], files: {} };
  const registry = JSON.stringify(index.startsWith('sparse+') ? `sparse+${url}` : url);
  const config = `[source.crates-io]\nreplace-with = "cuttle-mirror"\n[source.cuttle-mirror]\nregistry = ${registry}\n`;
  return { urls: [url], files: { [CARGO_CONFIG]: config } };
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

/** The `name = value` lines of INI files, or of plainly written TOML, by `section.name`. A later file wins. */
function settingsIn(...paths: string[]): Map<string, string> {
  const settings = new Map<string, string>();
  for (const path of paths) {
    let section = '';
    // In pip's files, a list goes on over indented lines.
    for (const line of read(path)
      .replace(/\r?\n[ \t]+(?=https?:)/g, ' ')
      .split('\n')) {
      const heading = /^\s*\[(.+?)\]/.exec(line)?.[1];
      if (heading) section = `${heading}.`;
      const [, name, value] = /^\s*([\w."-]+)\s*[=:]\s*["']?([^"'\r]*)/.exec(line) ?? [];
      if (name && value)
        settings.set(`${section}${name.replaceAll('_', '-')}`.replaceAll('"', ''), value.trim());
    }
  }
  return settings;
}

function read(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}
