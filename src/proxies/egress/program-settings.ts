// The files and variables that make a sandbox's programs use the proxy and trust it, unasked.

import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { rootCertificates } from 'node:tls';
import { HAND_GIT_CONFIG, type NetworkSettings } from '../../hands/network.js';
import {
  BASE64_ENDING,
  CA_BUNDLE,
  isInLoopbackRange,
  isOwnHost,
  LOOPBACK_RANGE,
  NETWORK_SCRIPT,
  OWN_DOMAIN,
  OWN_HOSTS,
  PROXY_PORT,
  SETTINGS_DIR,
} from '../../runner/protocol.js';
import { shellQuote } from '../../runner/quoting.js';
import { javaTrustStore } from './java-trust-store.js';
import type { Mirrors } from './mirrors.js';

const require = createRequire(import.meta.url);

const PROXY = `http://127.0.0.1:${PROXY_PORT}`;
const OWN_ROOTS = `${SETTINGS_DIR}/added-ca.pem`;

const JAVA_OWN_HOSTS = [
  ...OWN_HOSTS.map((host) => (host.includes(':') ? `[${host}]` : host)),
  `*${OWN_DOMAIN}`,
];

/** Java reads none of the usual variables. By itself it keeps all of the loopback range from a proxy. */
const JAVA_OPTIONS = [
  ...['http', 'https'].map((scheme) => `-D${scheme}.proxyHost=127.0.0.1 -D${scheme}.proxyPort=${PROXY_PORT}`),
  `-Dhttp.nonProxyHosts=${JAVA_OWN_HOSTS.join('|')}`,
  // From 3.9 on, Maven heeds those only if it is asked to.
  '-Daether.connector.http.useSystemProperties=true',
  `-Djavax.net.ssl.trustStore=${SETTINGS_DIR}/ca.jks`,
];

const ENVIRONMENT = {
  ...Object.fromEntries(
    ['HTTP_PROXY', 'HTTPS_PROXY', 'http_proxy', 'https_proxy'].map((name) => [name, PROXY]),
  ),
  ...Object.fromEntries(
    [
      'SSL_CERT_FILE',
      'CURL_CA_BUNDLE',
      'GIT_SSL_CAINFO',
      'REQUESTS_CA_BUNDLE',
      'PIP_CERT',
      'CARGO_HTTP_CAINFO',
    ].map((name) => [name, CA_BUNDLE]),
  ),
  APT_CONFIG: `${SETTINGS_DIR}/apt.conf`,
  NODE_EXTRA_CA_CERTS: OWN_ROOTS,
  NODE_OPTIONS: `--require ${SETTINGS_DIR}/node-proxy.cjs`,
  GIT_CONFIG_SYSTEM: `${SETTINGS_DIR}/gitconfig`,
  GIT_TERMINAL_PROMPT: '0',
};

/** In a partial clone, `blame` and `log -p` make a request for each old version of a file. This gets them all in one. */
const FETCH_HISTORY = `!f() { cd "./$GIT_PREFIX" &&
  missing=$(git rev-list --all --full-history --objects --missing=print -- "$@" | sed -n 's/^?//p') &&
  if [ -n "$missing" ]; then echo "$missing" |
    git -c fetch.negotiationAlgorithm=noop fetch --no-tags --no-write-fetch-head --recurse-submodules=no --stdin origin;
  fi; }; f`;

const GIT_CONFIG = [
  // This file takes the place of the system's own, which is where LFS is set up.
  '[include]\npath = /etc/gitconfig\n',
  '[user]\nname = Agent\nemail = agent@sandbox.invalid\n[pull]\nrebase = false\n[push]\nautoSetupRemote = true\n',
  // A sandbox's users are all the agent, so it does not matter which of them owns a repository.
  '[safe]\ndirectory = *\n',
  `[alias]\nfetch-history = ${JSON.stringify(FETCH_HISTORY)}\n`,
  `[include]\npath = ${HAND_GIT_CONFIG}\n`,
].join('');

interface Sources {
  /** The certificate of the proxy's own. */
  authority: string;
  /** The path of a PEM file. Tunnels end at the real host, so a sandbox must also trust what the operator does. */
  operatorsAuthorities: string | undefined;
  privateHosts: string[];
  mirrors: Mirrors;
}

export function programSettings({
  authority,
  operatorsAuthorities,
  privateHosts,
  mirrors,
}: Sources): NetworkSettings {
  const added = [authority, ...certificatesIn(operatorsAuthorities)];
  const trusted = [...added, ...rootCertificates];
  const leadsToServer = privateHosts.some((host) => isInLoopbackRange(host) && !isOwnHost(host));
  const direct = [...OWN_HOSTS, OWN_DOMAIN, ...(leadsToServer ? [] : [LOOPBACK_RANGE])].join(',');
  const env = {
    ...ENVIRONMENT,
    NO_PROXY: direct,
    no_proxy: direct,
    JAVA_TOOL_OPTIONS: [...JAVA_OPTIONS, ...mirrors.javaOptions].join(' '),
    ...mirrors.env,
  };
  return {
    files: {
      'added-ca.pem': `${added.join('\n')}\n`,
      'ca.pem': `${trusted.join('\n')}\n`,
      [`ca.jks${BASE64_ENDING}`]: javaTrustStore(trusted).toString('base64'),
      'apt.conf': `Acquire::https::CaInfo "${CA_BUNDLE}";\n`,
      'node-proxy.cjs': readFileSync(require.resolve('#node-proxy'), 'utf8'),
      gitconfig: GIT_CONFIG,
      [NETWORK_SCRIPT]: Object.entries(env)
        .map(([name, value]) => `[ "\${${name}+set}" ] || export ${name}=${shellQuote(value)}\n`)
        .join(''),
      ...mirrors.files,
    },
    env,
  };
}

/** Only the certificates, in case the file holds a key too. Node has already warned of one that is missing. */
function certificatesIn(path: string | undefined): string[] {
  const text = path && existsSync(path) ? readFileSync(path, 'utf8') : '';
  return text.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
}
