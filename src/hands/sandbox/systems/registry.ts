// Pulls an image by the OCI distribution protocol, and checks every part against its digest.

import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import * as z from 'zod';
import { readWhole } from '../../../base/size-limits.js';
import { Outbound } from '../../../net/outbound.js';
import {
  ARCHITECTURE,
  checkDigest,
  digest,
  digestOf,
  type Image,
  imageOf,
  parseJson,
  type Scratch,
} from './image.js';
import { DOCKER_HUB, loginFor } from './registry-login.js';
import { MAX_READ_BYTES } from './tar-file.js';

const SILENCE_MS = 60_000;
const MAX_REDIRECTS = 5;

const MANIFEST_TYPES = [
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
  'application/vnd.docker.distribution.manifest.v2+json',
].join(', ');

const REFERENCE =
  /^(?:(?<scheme>https?):\/\/)?(?:(?<host>localhost|[\w-]+(?:\.[\w-]+)+|(?:[\w.-]+|\[[\da-f:]+\]):\d+)\/)?(?<name>[a-z\d][a-z\d._-]*(?:\/[a-z\d][a-z\d._-]*)*)(?::(?<tag>\w[\w.-]*))?(?:@(?<pin>sha256:[\da-f]{64}))?$/;
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])(:\d+)?$/;

const part = z.object({ digest });
const platform = z.object({ os: z.string(), architecture: z.string() });
const manifest = z.union([
  z.object({ manifests: z.array(part.extend({ platform: platform.optional() })) }),
  z.object({ config: part, layers: z.array(part) }),
]);
const token = z.object({ token: z.string().optional(), access_token: z.string().optional() });

export interface Reference {
  /** As logins name it. */
  host: string;
  origin: string;
  repository: string;
  /** A tag or a digest. */
  version: string;
}

/** Reads a name as Docker does. Plain HTTP is for this machine, or for a name that begins with http://. */
export function parseReference(text: string): Reference {
  const { scheme, host = DOCKER_HUB, name, tag = 'latest', pin } = REFERENCE.exec(text)?.groups ?? {};
  if (!name)
    throw new Error('It is neither a file nor the name of an image, such as docker.io/library/python:3.13.');
  const isHub = host === DOCKER_HUB;
  return {
    host,
    origin: `${scheme ?? (LOOPBACK.test(host) ? 'http' : 'https')}://${isHub ? 'registry-1.docker.io' : host}`,
    repository: isHub && !name.includes('/') ? `library/${name}` : name,
    version: pin ?? tag,
  };
}

export async function pullImage(
  reference: Reference,
  scratch: Scratch,
  say: (text: string) => void,
): Promise<Image> {
  const registry = new Registry(reference);
  const read = async (what: string, kind: 'manifests' | 'blobs', version: string): Promise<Buffer> => {
    const bytes = await bodyOf(await registry.get(`${kind}/${version}`));
    if (version.includes(':')) checkDigest(what, digestOf(bytes), version);
    return bytes;
  };
  const readManifest = async (version: string) =>
    parseJson('Its manifest', manifest, await read('Its manifest', 'manifests', version));

  let found = await readManifest(reference.version);
  if ('manifests' in found) {
    const platforms = found.manifests.map(({ platform }) => `${platform?.os}/${platform?.architecture}`);
    const own = found.manifests[platforms.indexOf(`linux/${ARCHITECTURE}`)];
    if (!own)
      throw new Error(`It is for ${platforms.join(', ')}, and this machine is linux/${ARCHITECTURE}.`);
    found = await readManifest(own.digest);
    if ('manifests' in found) throw new Error('Its index lists another index, where an image should be.');
  }
  const layers = found.layers.map((layer, index, all) => async () => {
    const what = `Layer ${index + 1}`;
    say(`Pulling layer ${index + 1} of ${all.length}.`);
    const file = await scratch.keep(what, await registry.get(`blobs/${layer.digest}`));
    checkDigest(what, file.digest, layer.digest);
    return file;
  });
  return imageOf(await read('Its config', 'blobs', found.config.digest), layers, scratch);
}

class Registry {
  private readonly outbound = new Outbound('any');
  private authorization: string | undefined;

  constructor(private readonly reference: Reference) {}

  async get(path: string): Promise<IncomingMessage> {
    const { host, origin, repository } = this.reference;
    const url = new URL(`${origin}/v2/${repository}/${path}`);
    let response = await this.follow(url, this.authorization);
    // A token can also run out in the middle of a long pull.
    if (response.statusCode === 401) {
      this.authorization = await this.answer(response.resume().headers['www-authenticate'] ?? '');
      response = await this.follow(url, this.authorization);
    }
    if (response.statusCode === 200) return response;
    response.destroy();
    if (response.statusCode === 401 || response.statusCode === 403)
      throw new Error(
        `${host} refused it. Check the name, and if the image is private: docker login ${host}`,
      );
    throw new Error(
      `${host} answered ${response.statusCode} ${response.statusMessage} for ${repository}/${path}.`,
    );
  }

  private async answer(challenge: string): Promise<string | undefined> {
    const { host, origin, repository } = this.reference;
    const login = loginFor(host);
    const field = (name: string) => new RegExp(`\\b${name}="([^"]*)"`).exec(challenge)?.[1];
    const realm = URL.parse(field('realm') ?? '');
    if (!/^bearer /i.test(challenge) || !realm) return login;
    if (origin.startsWith('https:') && realm.protocol !== 'https:')
      throw new Error(`${host} asks for a login at ${realm.origin}, which is not HTTPS.`);

    realm.searchParams.set('service', field('service') ?? '');
    realm.searchParams.set('scope', `repository:${repository}:pull`);
    const response = await this.follow(realm, login);
    const body = await bodyOf(response);
    if (response.statusCode !== 200) return undefined;
    const given = parseJson('The token', token, body);
    return `Bearer ${given.token ?? given.access_token}`;
  }

  /** Registries send layers from other hosts, which must not see the login. */
  private async follow(first: URL, authorization: string | undefined): Promise<IncomingMessage> {
    let url = first;
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const login = authorization && url.origin === first.origin && { authorization };
      const headers = { accept: MANIFEST_TYPES, 'user-agent': 'cuttle', ...login };
      const request = await this.outbound.open(url, { headers });
      request.setTimeout(SILENCE_MS, () => request.destroy(new Error(`${url.host} stopped answering.`)));
      const [response]: IncomingMessage[] = await once(request.end(), 'response');
      if (!response) break;
      const { statusCode = 0, headers: given } = response;
      if (statusCode < 300 || statusCode > 399 || !given.location) return response;
      response.destroy();
      url = new URL(given.location, url);
    }
    throw new Error(`${first.host} redirects without end.`);
  }
}

function bodyOf(response: AsyncIterable<Buffer>): Promise<Buffer> {
  const tooLarge = (): Error => new Error('The registry sent far more than a manifest can hold.');
  return readWhole(response, MAX_READ_BYTES, tooLarge);
}
