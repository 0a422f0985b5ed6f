// The certificate authority that sandboxes trust, and nothing else should. With it the proxy can read requests that may need a secret.

import {
  createPrivateKey,
  createPublicKey,
  generateKeyPairSync,
  type KeyObject,
  webcrypto,
} from 'node:crypto';
import { isIP } from 'node:net';
import { createSecureContext, type SecureContext } from 'node:tls';
import { LRUCache } from 'lru-cache';
import { DAY_MS } from '../../base/units.js';
import type { Secrets } from '../../catalog/vaults/secrets.js';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const NAME = 'CN=Cuttle sandbox egress';

interface Issued {
  cert: string;
  key: string;
}

export class Authority {
  private root: Issued | undefined;
  /** A certificate takes tens of milliseconds to make. */
  private readonly leaves = new LRUCache<string, SecureContext>({
    max: 500,
    ttl: 7 * DAY_MS,
    ignoreFetchAbort: true,
    fetchMethod: async (host) => createSecureContext(await issue({ host, issuer: await this.issuer() })),
  });

  constructor(
    private readonly secrets: Secrets,
    private readonly workspaceId: string,
  ) {}

  async certificate(): Promise<string> {
    return (await this.issuer()).cert;
  }

  contextFor(host: string): Promise<SecureContext> {
    return this.leaves.forceFetch(host);
  }

  private async issuer(): Promise<Issued> {
    this.root ??= await this.secrets.ensure({ workspaceId: this.workspaceId, id: 'egress_authority' }, () =>
      issue(),
    );
    return this.root;
  }
}

/** A certificate for a host, or, with none, the authority's own. */
async function issue(leaf?: { host: string; issuer: Issued }): Promise<Issued> {
  await import('reflect-metadata');
  const x509 = await import('@peculiar/x509');
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const signer = leaf ? createPrivateKey(leaf.issuer.key) : privateKey;
  const publicOf = (key: KeyObject) =>
    new x509.PublicKey(createPublicKey(key).export({ type: 'spki', format: 'der' }));
  const { digitalSignature, keyCertSign } = x509.KeyUsageFlags;

  const certificate = await x509.X509CertificateGenerator.create({
    issuer: NAME,
    subject: leaf ? 'O=Cuttle sandbox egress' : NAME,
    notBefore: new Date(Date.now() - DAY_MS),
    notAfter: new Date(Date.now() + (leaf ? 30 : 20 * 365) * DAY_MS),
    publicKey: publicOf(privateKey),
    signingKey: await webcrypto.subtle.importKey(
      'pkcs8',
      signer.export({ type: 'pkcs8', format: 'der' }),
      ALGORITHM,
      false,
      ['sign'],
    ),
    signingAlgorithm: ALGORITHM,
    extensions: [
      new x509.BasicConstraintsExtension(!leaf, undefined, true),
      new x509.KeyUsagesExtension(leaf ? digitalSignature : keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(publicOf(privateKey)),
      await x509.AuthorityKeyIdentifierExtension.create(publicOf(signer)),
      ...(leaf
        ? [
            new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
            new x509.SubjectAlternativeNameExtension([
              { type: isIP(leaf.host) ? 'ip' : 'dns', value: leaf.host },
            ]),
          ]
        : []),
    ],
  });
  return {
    cert: certificate.toString('pem'),
    key: privateKey.export({ type: 'pkcs8', format: 'pem' }).toString(),
  };
}
