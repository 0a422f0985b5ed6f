import type { Audit } from '../../catalog/audit.js';
import type { HandRecord } from '../../hands/hand.js';
import type { HandNetwork, Network, NetworkSettings } from '../../hands/network.js';
import { Authority } from './authority.js';
import { type GrantParts, Grants } from './grants.js';
import { type Mirrors, mirrorsOf } from './mirrors.js';
import { PACKAGE_HOSTS } from './package-hosts.js';
import { programSettings } from './program-settings.js';
import { EgressProxy } from './proxy.js';

interface Parts extends Omit<GrantParts, 'packageHosts'> {
  audit: Audit;
  /** The workspace that the server's own secrets are kept in. */
  workspaceId: string;
  env: NodeJS.ProcessEnv;
}

/** The network that sandboxes are given: a proxy, and the settings to use it. */
export class Egress implements Network {
  private readonly authority: Authority;
  private readonly proxy: EgressProxy;
  private mirrors: Promise<Mirrors> | undefined;
  private settings: NetworkSettings | undefined;

  constructor(private readonly parts: Parts) {
    this.authority = new Authority(parts.secrets, parts.workspaceId);
    this.proxy = new EgressProxy({ ...parts, authority: this.authority });
  }

  async of(hand: HandRecord): Promise<HandNetwork> {
    const { env, outbound } = this.parts;
    this.mirrors ??= mirrorsOf(env);
    const [mirrors, authority] = await Promise.all([this.mirrors, this.authority.certificate()]);
    this.settings ??= programSettings({
      authority,
      operatorsAuthorities: env.NODE_EXTRA_CA_CERTS,
      privateHosts: outbound.listedHosts,
      mirrors,
    });
    const grants = new Grants(hand, { ...this.parts, packageHosts: [...PACKAGE_HOSTS, ...mirrors.hosts] });
    return {
      ...this.settings,
      accept: (connection) => this.proxy.accept(connection, { grants }),
      placeholders: () => grants.placeholders(),
      warnings: () => grants.warnings(),
    };
  }
}
