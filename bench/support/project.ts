// A project to clone and install, served on loopback: Cuttle's own src/, and some of the packages that it uses.

import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gitBackend } from '../../test/support/git-backend.js';
import { ROOT } from '../../test/support/server.js';

/** A sandbox takes 127.0.0.1 for its own. */
const HOST = '127.0.0.2';

interface Contents {
  /** With all that they depend on. */
  packages: string[];
  addSources(folder: string): void;
  /** What else the host serves, by path. */
  pages?: Record<string, () => Buffer>;
}

const SMALL: Contents = {
  packages: ['commander', 'croner', 'lru-cache', 'ws', 'yaml'],
  addSources: (folder) => cpSync(join(ROOT, 'src'), join(folder, 'src'), { recursive: true }),
};

export type Project = Awaited<ReturnType<typeof serveProject>>;

export async function serveProject(contents = SMALL) {
  const { packages, pages } = contents;
  const root = mkdtempSync(join(tmpdir(), 'cuttle-project-'));
  const tarballs = new Map(packages.map((name) => [`/${name}.tgz`, pack(name)]));
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    const body = await buffer(request);
    response.end(
      tarballs.get(url) ??
        pages?.[url]?.() ??
        (await gitBackend(root, { method, url, headers, body }, response)),
    );
  });
  await once(server.listen(0, HOST), 'listening');
  const origin = `http://${HOST}:${server.address().port}`;
  commitProject(join(root, 'bench/app'), origin, contents);

  return {
    origin,
    env: { CUTTLE_ALLOW_PRIVATE_HOSTS: HOST, npm_config_registry: origin },
    repository: { type: 'github_repository', url: `${origin}/bench/app` },
    install: 'cd app && npm ci --no-audit --no-fund --no-update-notifier',
    /** Fails unless it is cloned and installed. */
    check: `ls app/src/index.ts ${packages.map((name) => `app/node_modules/${name}/package.json`).join(' ')}`,
    close() {
      server.close().closeAllConnections();
      rmSync(root, { recursive: true });
    },
  };
}

function pack(name: string): Buffer {
  const folder = join(ROOT, 'node_modules', name);
  return execFileSync('tar', ['-cz', '-C', dirname(folder), basename(folder)], { maxBuffer: 2 ** 26 });
}

function commitProject(folder: string, registry: string, contents: Contents): void {
  mkdirSync(folder, { recursive: true });
  contents.addSources(folder);
  const [dependencies, packages] = [{}, {}];
  for (const name of contents.packages) {
    const { version } = JSON.parse(readFileSync(join(ROOT, 'node_modules', name, 'package.json'), 'utf8'));
    dependencies[name] = version;
    packages[`node_modules/${name}`] = { version, resolved: `${registry}/${name}.tgz` };
  }
  const lock = { lockfileVersion: 3, packages: { '': { dependencies }, ...packages } };
  writeFileSync(join(folder, 'package.json'), JSON.stringify({ dependencies }));
  writeFileSync(join(folder, 'package-lock.json'), JSON.stringify(lock));
  const commit = 'git -c user.name=Bench -c user.email=bench@example.com commit -qm First';
  execFileSync('sh', ['-c', `git init -qb main && git add . && ${commit} && git gc -q`], {
    cwd: folder,
    env: { PATH: process.env.PATH },
  });
}
