import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

/** What `allow_package_managers` opens: the public code hosts, and each package manager's default registries. */
const PUBLIC_HOSTS = `
  github.com api.github.com codeload.github.com *.githubusercontent.com gitlab.com bitbucket.org
  registry.npmjs.org registry.yarnpkg.com repo.yarnpkg.com nodejs.org
  pypi.org files.pythonhosted.org crates.io index.crates.io static.crates.io static.rust-lang.org
  proxy.golang.org sum.golang.org go.dev repo.maven.apache.org repo1.maven.org
  plugins.gradle.org plugins-artifacts.gradle.org services.gradle.org rubygems.org index.rubygems.org
  packagist.org repo.packagist.org deb.debian.org security.debian.org
  archive.ubuntu.com *.archive.ubuntu.com security.ubuntu.com ports.ubuntu.com
  registry-1.docker.io auth.docker.io production.cloudflare.docker.com ghcr.io`;

export interface PackageSources {
  hosts: string[];
  /** The operator's own npm registry, without any user or password. */
  npmRegistry: string | undefined;
}

/** Adds the mirrors that this machine's npm and apt are set to use. */
export function packageSources(env: NodeJS.ProcessEnv): PackageSources {
  const configured =
    env.npm_config_registry ??
    env.NPM_CONFIG_REGISTRY ??
    /^\s*registry\s*=\s*"?([^\s"]+)/m.exec(read(join(homedir(), '.npmrc')))?.[1];
  const npm = URL.parse(configured ?? '');

  const folder = '/etc/apt/sources.list.d';
  const lists = [
    '/etc/apt/sources.list',
    ...(existsSync(folder) ? readdirSync(folder) : [])
      .filter((name) => /\.(list|sources)$/.test(name))
      .map((name) => join(folder, name)),
  ];
  const apt = lists
    .flatMap(
      (path) =>
        read(path)
          .replace(/#.*/g, '')
          .match(/https?:\/\/\S+/g) ?? [],
    )
    .map((text) => URL.parse(text));
  return {
    hosts: [...PUBLIC_HOSTS.trim().split(/\s+/), ...[npm, ...apt].flatMap((url) => url?.hostname ?? [])],
    npmRegistry: npm ? npm.origin + npm.pathname : undefined,
  };
}

function read(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}
