// A stand-in for a host's LFS server, after the specification of the batch API and its basic transfers.

import { hash } from 'node:crypto';
import type { ServerResponse } from 'node:http';
import { OTHER_HOST, type Received, upstream } from './upstream.js';

/** `signed` links lead to another host, as GitHub's do. `own` ones lead back to the repository, as GitLab's do, and a download is sent on from there. */
export async function lfsServer(links: 'signed' | 'own') {
  const objects = new Map<string, Buffer>();
  const transfer = ({ method, url, body }: Received, response: ServerResponse) => {
    const [oid] = /[0-9a-f]{64}/.exec(url) ?? [];
    if (method === 'PUT') objects.set(oid, body);
    else if (!objects.has(oid)) response.writeHead(404);
    return method === 'GET' ? (objects.get(oid) ?? '') : '';
  };
  const storage = await upstream(transfer, { host: OTHER_HOST });
  const storageUrl = storage.url.replace(OTHER_HOST, 'objects.test');
  const signed = (oid: string) => `${storageUrl}/${oid}?signature=a%2Fb`;

  /** For a request that has the repository's token. */
  function answer(request: Received, response: ServerResponse, repositoryUrl: string) {
    const { method, url, headers, body } = request;
    if (url.includes('/gitlab-lfs/') && method === 'GET')
      return response.writeHead(302, { location: signed(url.split('/').at(-1)) }).end();
    if (url.includes('/gitlab-lfs/')) return transfer(request, response);
    if (!url.endsWith('/objects/batch')) return response.writeHead(404).end();
    const { operation, objects: wanted } = JSON.parse(body);
    const linkTo = (oid: string) =>
      links === 'signed'
        ? { href: signed(oid) }
        : {
            href: `${repositoryUrl}.git/gitlab-lfs/objects/${oid}`,
            header: { Authorization: headers.authorization },
          };
    response.writeHead(200, { 'content-type': 'application/vnd.git-lfs+json' });
    return JSON.stringify({
      objects: wanted.map(({ oid, size }) =>
        operation === 'download' && !objects.has(oid)
          ? { oid, size, error: { code: 404, message: 'No such object' } }
          : { oid, size, authenticated: true, actions: { [operation]: linkTo(oid) } },
      ),
    });
  }

  /** Stores a file, and gives the pointer that a repository has in its place. */
  function store(content: string) {
    const oid = hash('sha256', content);
    objects.set(oid, Buffer.from(content));
    return `version https://git-lfs.github.com/spec/v1\noid sha256:${oid}\nsize ${content.length}\n`;
  }

  return { answer, store, objects, storageUrl, received: storage.received };
}
