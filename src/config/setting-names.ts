// Apart from their parsing, so that `cuttle --help` has little to load.

/** A setting with such a name may hold a secret, so it can also be read from the file that `NAME_FILE` names. */
export const MAY_BE_SECRET = /_(KEY|SECRET|TOKEN|URL)$/;

const setting = (name: string, description: string) => ({
  variable: `CUTTLE_${name}`,
  flag: `--${name.toLowerCase().replaceAll('_', '-')}`,
  description,
});

export const SETTINGS = {
  host: setting('HOST', 'address to listen on (default: 127.0.0.1)'),
  port: setting('PORT', 'port to listen on; 0 takes any free one (default: 4747)'),
  dataDir: setting('DATA_DIR', "where everything is stored (default: the user's data folder)"),
  cacheDir: setting('CACHE_DIR', "where built systems are kept (default: the user's cache folder)"),
  apiKey: setting('API_KEY', 'the admin key (default: made on first start, and saved)'),
  modelBaseUrl: setting(
    'MODEL_BASE_URL',
    "a Messages API for every model (default: each model's own vendor)",
  ),
  modelApiKey: setting(
    'MODEL_API_KEY',
    "the key for that API, or for Anthropic's (default: ANTHROPIC_API_KEY)",
  ),
  modelWorkspaceId: setting(
    'MODEL_WORKSPACE_ID',
    "the workspace at Anthropic, for a key that is an organization's",
  ),
  masterKey: setting(
    'MASTER_KEY',
    'encrypts secrets: 32 bytes in base64 (default: made on first start, and saved)',
  ),
  searchApiKey: setting('SEARCH_API_KEY', "the key for Brave's search API"),
  oidcClientSecret: setting(
    'OIDC_CLIENT_SECRET',
    'the client secret at the provider that people sign in with',
  ),
  allowPrivateHosts: setting(
    'ALLOW_PRIVATE_HOSTS',
    'private hosts that agents may reach: host or host:port, comma-separated',
  ),
  previewDomain: setting(
    'PREVIEW_DOMAIN',
    'a domain whose every subdomain leads here, for previews (default: localhost)',
  ),
  trustedProxies: setting(
    'TRUSTED_PROXIES',
    'proxies whose X-Forwarded-For is believed: addresses or ranges, comma-separated',
  ),
  config: setting('CONFIG', 'a YAML file of limits (default: none)'),
  sandbox: setting(
    'SANDBOX',
    'bubblewrap, docker or kubernetes (default: bubblewrap on Linux, otherwise docker)',
  ),
  harnesses: setting('HARNESSES', 'modules that each default-export a harness, comma-separated'),
  piDir: setting('PI_DIR', "the folder that has pi in its node_modules (default: Cuttle's own)"),
  piNode: setting('PI_NODE', "the Node that runs pi, 22.19 or later (default: the server's)"),
  databaseUrl: setting(
    'DATABASE_URL',
    'a postgres:// URL, which makes this a node of a cluster (default: embedded)',
  ),
  blobUrl: setting('BLOB_URL', 'where a cluster keeps files: s3://bucket/prefix, or a shared file:// folder'),
  queueUrl: setting('QUEUE_URL', 'has no effect: a cluster needs no queue besides its database'),
  roles: setting('ROLES', 'what this node of a cluster does (default: api,harness,hands)'),
  advertiseUrl: setting('ADVERTISE_URL', 'where other nodes reach this one (default: the listening address)'),
  logLevel: setting('LOG_LEVEL', 'debug, info, warn, error or silent (default: info)'),
};

export type SettingName = keyof typeof SETTINGS;
