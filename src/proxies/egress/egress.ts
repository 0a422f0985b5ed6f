import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { rootCertificates } from 'node:tls';
import type { Audit } from '../../catalog/audit.js';
import type { HandRecord } from '../../hands/hand.js';
import type { HandNetwork, Network } from '../../hands/network.js';
import { OWN_HOSTS, PROXY_PORT, SETTINGS_DIR, SKILLS_DIR } from '../../runner/protocol.js';
import { Authority } from './authority.js';
import { type GrantParts, Grants } from './grants.js';
import { type Mirrors, mirrorsOf } from './mirrors.js';
import { PACKAGE_HOSTS } from './package-hosts.js';
import { EgressProxy } from './proxy.js';

const require = createRequire(import.meta.url);

const PROXY = `http://127.0.0.1:${PROXY_PORT}`;
const DIRECT = OWN_HOSTS.join(',');
const [OWN_ROOTS, ALL_ROOTS] = [`${SETTINGS_DIR}/added-ca.pem`, `${SETTINGS_DIR}/ca.pem`];

/** Java reads none of the usual variables. */
const JAVA_OPTIONS = [
  ...['http', 'https'].map((scheme) => `-D${scheme}.proxyHost=127.0.0.1 -D${scheme}.proxyPort=${PROXY_PORT}`),
  `-Dhttp.nonProxyHosts=${OWN_HOSTS.map((host) => (host.includes(':') ? `[${host}]` : host)).join('|')}`,
  // From 3.9 on, Maven heeds those only if it is asked to.
  '-Daether.connector.http.useSystemProperties=true',
];

/** What makes curl, git, npm, pip and Node use the proxy and trust it, unasked. */
const ENVIRONMENT = {
  ...Object.fromEntries(
    ['HTTP_PROXY', 'HTTPS_PROXY', 'http_proxy', 'https_proxy'].map((name) => [name, PROXY]),
  ),
  ...Object.fromEntries(
    ['SSL_CERT_FILE', 'CURL_CA_BUNDLE', 'GIT_SSL_CAINFO', 'REQUESTS_CA_BUNDLE', 'PIP_CERT'].map((name) => [
      name,
      ALL_ROOTS,
    ]),
  ),
  NO_PROXY: DIRECT,
  no_proxy: DIRECT,
  NODE_EXTRA_CA_CERTS: OWN_ROOTS,
  NODE_OPTIONS: `--require ${SETTINGS_DIR}/node-proxy.cjs`,
  JAVA_TOOL_OPTIONS: JAVA_OPTIONS.join(' '),
  GIT_CONFIG_SYSTEM: `${SETTINGS_DIR}/gitconfig`,
  GIT_TERMINAL_PROMPT: '0',
};

const GIT_CONFIG = [
  '[user]\nname = Agent\nemail = agent@sandbox.invalid\n[pull]\nrebase = false\n[push]\nautoSetupRemote = true\n',
  // In a Docker sandbox with skills this folder is root's, and a repository may be cloned there.
  `[safe]\ndirectory = ${SKILLS_DIR}\n`,
].join('');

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
  private readonly mirrors: Mirrors;
  private files: Record<string, string> | undefined;

  constructor(private readonly parts: Parts) {
    this.authority = new Authority(parts.secrets, parts.workspaceId);
    this.proxy = new EgressProxy({ ...parts, authority: this.authority });
    this.mirrors = mirrorsOf(parts.env);
  }

  async of(hand: HandRecord): Promise<HandNetwork> {
    const { hosts, env } = this.mirrors;
    const grants = new Grants(hand, { ...this.parts, packageHosts: [...PACKAGE_HOSTS, ...hosts] });
    this.files ??= this.settings(await this.authority.certificate());
    return {
      files: this.files,
      env: { ...ENVIRONMENT, ...env },
      accept: (connection) => this.proxy.accept(connection, { grants }),
      placeholders: () => grants.placeholders(),
      warnings: () => grants.warnings(),
    };
  }

  /** Tunnels end at the real host, so a sandbox must also trust what the operator does. */
  private settings(authority: string): Record<string, string> {
    const operators = this.parts.env.NODE_EXTRA_CA_CERTS;
    // Node has already warned of one that is missing.
    const given = operators && existsSync(operators) ? readFileSync(operators, 'utf8') : '';
    // Only the certificates, in case the file holds a key too.
    const added = [
      authority,
      ...(given.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? []),
    ];
    return {
      'added-ca.pem': `${added.join('\n')}\n`,
      'ca.pem': `${[...added, ...rootCertificates].join('\n')}\n`,
      'node-proxy.cjs': readFileSync(require.resolve('#node-proxy'), 'utf8'),
      gitconfig: GIT_CONFIG,
      ...this.mirrors.files,
    };
  }
}
