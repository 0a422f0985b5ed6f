import type { Cipher } from '../../base/cipher.js';
import type { Secrets } from '../../catalog/vaults/secrets.js';
import { credentialsFor } from '../../catalog/vaults/vaults.js';
import type { HandRecord } from '../../hands/hand.js';
import { type Outbound, RefusedError } from '../../net/outbound.js';
import type { Database } from '../../store/database.js';
import { networkingOf } from '../../wire/environments.js';
import type { SessionError } from '../../wire/events.js';
import { hostOf } from '../../wire/hosts.js';
import type { CredentialSecret } from '../../wire/vaults.js';
import { Injection } from './injection.js';
import { LfsLinks } from './lfs-links.js';
import { covers, hasRepositoryAt, isOpen, repositoryFor, type Variable, variablesIn } from './policy.js';
import { downloadOnly, refusePush, refuseUpgrade, servesRepositories } from './pushes.js';
import type { RelayPlan } from './relay.js';

const LFS_BATCH = /\/info\/lfs\/objects\/batch$/;
const LFS_OBJECT = /lfs\/objects\/[0-9a-f]{64}$/;

type Grant = Pick<RelayPlan, 'injection' | 'authorization' | 'readHead' | 'readBody' | 'rewriteBody'>;

export interface GrantParts {
  database: Database;
  secrets: Secrets;
  cipher: Cipher;
  outbound: Outbound;
  packageHosts: readonly string[];
}

/** What one hand is allowed. Credentials are read at each use, so a rotation or an archive holds from the next request. */
export class Grants {
  private readonly lfsLinks = new LfsLinks();

  constructor(
    readonly hand: HandRecord,
    private readonly parts: GrantParts,
  ) {}

  isOpen(url: URL): boolean {
    return isOpen(this.hand.recipe, this.parts.packageHosts, hostOf(url));
  }

  refusal(url: URL): RefusedError {
    return new RefusedError(`This environment's network policy does not allow ${url.hostname}.`);
  }

  /** A tunnel is read if a request in it may need a secret, or be a trial's push. A repository's host is reached, for it, even when closed. */
  async forTunnel(authority: string): Promise<'read' | 'unread' | 'refused'> {
    const [secure, plain] = [new URL(`https://${authority}`), new URL(`http://${authority}`)];
    const { recipe } = this.hand;
    if ([secure, plain].some(({ origin }) => hasRepositoryAt(recipe, origin))) return 'read';
    if (!this.isOpen(secure)) return this.lfsLinks.leadTo(secure.origin) ? 'read' : 'refused';
    if (recipe.isTrial && [secure, plain].some((url) => servesRepositories(recipe, url))) return 'read';
    return (await this.variables()).some((variable) => covers(variable, secure)) ? 'read' : 'unread';
  }

  /** Throws if a request to upgrade may not go out. */
  checkUpgrade(url: URL): void {
    if (!this.isOpen(url)) throw this.refusal(url);
    if (this.hand.recipe.isTrial) refuseUpgrade(this.hand.recipe, url);
  }

  /** The secrets that a request may be given. Throws if it may not go out at all. */
  async forRequest(method: string, url: URL, path: string): Promise<Grant> {
    const { recipe } = this.hand;
    if (!recipe.isTrial) return this.grantFor(url, path);
    refusePush(recipe, method, url, path);
    const isBatch = method === 'POST' && LFS_BATCH.test(path);
    return { ...(await this.grantFor(url, path)), ...(isBatch && { rewriteBody: downloadOnly }) };
  }

  private async grantFor(url: URL, path: string): Promise<Grant> {
    const { secrets, outbound } = this.parts;
    const { workspaceId, recipe } = this.hand;
    const target = repositoryFor(recipe, url.origin, path);
    if (!target && !this.isOpen(url)) {
      if (!this.lfsLinks.has(url.origin, path)) throw this.refusal(url);
      return {
        injection: new Injection([]),
        readHead: (answer) => this.lfsLinks.addFromRedirect(answer, url),
      };
    }
    if (!outbound.isSecure(url)) return { injection: new Injection([]) };

    const swaps = [];
    for (const variable of await this.variables()) {
      const secret =
        covers(variable, url) && (await secrets.get<CredentialSecret>({ workspaceId, id: variable.id }));
      if (secret)
        swaps.push({
          credentialId: variable.id,
          placeholder: this.placeholder(variable),
          secret: secret.value,
          ...variable.auth.injection_location,
        });
    }
    const injection = new Injection(swaps);
    const token = target && (await secrets.get<string>({ workspaceId, id: target.repository.id }));
    return {
      injection,
      authorization: token && injection.authorization(target.repository.id, token, url, target.by),
      ...(target?.by === 'git' && this.lfsReaders(url)),
    };
  }

  private lfsReaders(url: URL): Pick<Grant, 'readHead' | 'readBody'> {
    const { lfsLinks, hand } = this;
    if (networkingOf(hand.recipe.config).type === 'unrestricted') return {};
    if (LFS_BATCH.test(url.pathname)) return { readBody: (body) => lfsLinks.addFromBatch(body) };
    return LFS_OBJECT.test(url.pathname)
      ? { readHead: (answer) => lfsLinks.addFromRedirect(answer, url) }
      : {};
  }

  async placeholders(): Promise<Record<string, string>> {
    return Object.fromEntries(
      (await this.variables()).map((variable) => [variable.auth.secret_name, this.placeholder(variable)]),
    );
  }

  /** A credential opens no host, so one that names a host which the environment blocks cannot work there. */
  async warnings(): Promise<SessionError[]> {
    return (await this.variables()).flatMap(({ id, vault_id, auth: { networking, secret_name } }) => {
      const hosts = networking.type === 'limited' ? networking.allowed_hosts : [];
      const blocked = hosts.filter(
        (host) => !isOpen(this.hand.recipe, this.parts.packageHosts, host.toLowerCase()),
      );
      const message = `${secret_name} is for ${blocked.join(', ')}, which this environment's network policy does not allow.`;
      return blocked.length > 0
        ? {
            type: 'credential_host_unreachable_error',
            credential_id: id,
            vault_id,
            message,
            retry_status: { type: 'retrying' },
          }
        : [];
    });
  }

  private async variables(): Promise<Variable[]> {
    return variablesIn(await credentialsFor(this.parts.database.read, this.hand.recipe));
  }

  /** The same in every sandbox of a workspace, so that one written to a file goes on working. It is worth nothing elsewhere. */
  private placeholder({ auth }: Variable): string {
    return `ANTHROPIC_SECRET_PLACEHOLDER_${this.parts.cipher.sign(auth.secret_name, `placeholder ${this.hand.workspaceId}`).slice(0, 32)}`;
  }
}
