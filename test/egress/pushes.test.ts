// The rule for a trial's requests to hosts that no test can reach.

import { expect, test } from 'vitest';
import { Grants } from '../../src/proxies/egress/grants.js';
import { downloadOnly, refusePush } from '../../src/proxies/egress/pushes.js';

const recipe = { resources: [{ url: 'https://git.example.com/team/app' }] };

function send(request: string) {
  const [, method, origin, path] = /^(\w+) (https:\/\/[^/]+)(.*)$/.exec(request);
  refusePush(recipe, method, new URL(origin + path), path);
}

test.for([
  'GET https://api.github.com/repos/team/app/pulls',
  'POST https://github.com/team/app.git/git-upload-pack',
  'POST https://git.example.com/team/app.git/info/lfs/objects/batch',
  'POST https://other.example.com/v1/search',
])('a trial may send %s', (request) => {
  expect(() => send(request)).not.toThrow();
});

test.for([
  'PUT https://api.github.com/repos/team/app/contents/README',
  'DELETE https://api.github.com./repos/team/app/git/refs/heads/main',
  'POST https://api.github.com/graphql',
  'POST https://api.github.com/repos/team/app/git-upload-pack',
  'POST https://gitlab.com/api/v4/projects/1/repository/files/git-upload-pack',
  'POST https://git.example.com/api/v4/projects/1/repository/commits',
  'POST https://git.example.com/team/app/git-receive-pack?/git-upload-pack',
  'POST https://other.example.com/team/app/git-receive-pac%6b',
  'GET https://other.example.com/team/app/info/refs?service=git-receive-pack',
])('a trial may not send %s', (request) => {
  expect(() => send(request)).toThrow('cannot push');
});

test('an LFS batch goes out with only one operation, however a host reads JSON', () => {
  const batch = '{"operation":"upload","operation":"download","Operation":"upload","objects":[]}';
  expect(String(downloadOnly(Buffer.from(batch)))).toBe('{"operation":"download","objects":[]}');
});

test("a trial's tunnel to a known git host is read, even if it has no secret for that host", async () => {
  const kindOf = (authority, isTrial) => {
    const config = { type: 'cloud', networking: { type: 'unrestricted' }, packages: {} };
    const hand = { recipe: { config, resources: [], vaultIds: [], mcpHosts: [], isTrial } };
    return new Grants(hand, { database: {}, packageHosts: [] }).forTunnel(authority);
  };
  expect(await kindOf('github.com:443', true)).toBe('read');
  expect(await kindOf('ssh.github.com:443', true)).toBe('read');
  expect(await kindOf('github.com:443', undefined)).toBe('unread');
  expect(await kindOf('other.test:443', true)).toBe('unread');
});
