import { execFileSync } from 'node:child_process';

export function changesOf({ client, id }, query = {}) {
  return client.get(`/v1/sessions/${id}/changes`, { query });
}

export async function patchOf({ client, id }, query = {}) {
  const response = await client.get(`/v1/sessions/${id}/diff`, { query }).asResponse();
  return Buffer.from(await response.arrayBuffer());
}

export function git(cwd: string, args: string[], input?: Buffer) {
  const env = { PATH: process.env.PATH, HOME: '/nonexistent', GIT_CONFIG_NOSYSTEM: '1' };
  return execFileSync('git', args, { cwd, env, input, encoding: 'utf8', stdio: 'pipe' });
}
