import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { gitBackend } from './git-backend.js';
import { HOST, type Received, upstream } from './upstream.js';

const IDENTITY = ['-c', 'user.name=Tester', '-c', 'user.email=tester@example.com'];

/**
 * A git host: the real `git-http-backend` behind HTTPS. `tokens` says which token opens which repository.
 * With `lfs`, it is named git.test, which takes a server with `REACHING_BY_NAME`.
 */
export async function gitHost({ lfs, ...options } = {}) {
  const root = mkdtempSync(join(tmpdir(), 'cuttle-git-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const env = { PATH: process.env.PATH, HOME: root };
  const tokens = new Map<string, string | undefined>();

  const host = await upstream(async (request, response) => {
    const [, name] = /^\/(\w+\/\w+)(?:\.git)?\//.exec(request.url) ?? [];
    const given = tokenOf(request);
    if (!tokens.has(name)) return response.writeHead(404).end();
    if (tokens.get(name) !== undefined && tokens.get(name) !== given) {
      const known = given !== undefined && [...tokens.values()].includes(given);
      return response.writeHead(known ? 403 : 401, { 'www-authenticate': 'Basic realm="git"' }).end();
    }
    if (lfs && request.url.includes('lfs/')) return lfs.answer(request, response, `${hostUrl}/${name}`);
    return gitBackend(root, request, response);
  }, options);
  const hostUrl = lfs ? host.url.replace(HOST, 'git.test') : host.url;

  /** A repository with one commit, on `main`. With no token it is public. */
  function repository(name: string, token?: string) {
    const folder = join(root, name);
    const git = (...args: string[]) =>
      execFileSync('git', ['-C', folder, ...IDENTITY, ...args], {
        env,
        encoding: 'utf8',
        stdio: 'pipe',
      }).trim();
    const commit = (content: string, files: Record<string, string | Buffer> = {}) => {
      for (const [path, text] of Object.entries({ README: content, ...files })) {
        mkdirSync(dirname(join(folder, path)), { recursive: true });
        writeFileSync(join(folder, path), text);
      }
      git('add', '.');
      git('commit', '-m', content);
      return git('rev-parse', 'HEAD');
    };
    execFileSync('git', ['init', '-q', '-b', 'main', folder], { env });
    git('config', 'receive.denyCurrentBranch', 'updateInstead');
    git('config', 'uploadpack.allowFilter', 'true');
    tokens.set(name, token);
    const url = `${hostUrl}/${name}`;
    const resource = { type: 'github_repository', url, authorization_token: token };
    return { url, folder, resource, git, commit, first: commit('first') };
  }

  return { ...host, tokens, repository };
}

/** `topic` adds `feature` to the tag v1. Since then, `main` has deleted `doomed`. */
export function divergedRepository(host) {
  const app = host.repository('team/app', 'the-token');
  app.commit('second', { doomed: 'doomed' });
  app.git('tag', 'v1');
  app.git('switch', '-c', 'topic');
  app.commit('Feature', { README: 'second', feature: 'feature' });
  app.git('switch', 'main');
  app.git('rm', 'doomed');
  app.commit('third');
  return app;
}

export function tokenOf({ headers }: Received) {
  const pair = /^Basic (.*)/.exec(headers.authorization ?? '')?.[1];
  return pair && atob(pair).split(':')[1];
}
