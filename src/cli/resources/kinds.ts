// The kinds of resource that the command line lists, shows and removes. Help loads this, so it imports nothing.

export interface ResourceKind {
  /** The name of its command. */
  plural: string;
  noun: string;
  /** Its list in the API, below its parent's own path if it has one. */
  route: string;
  parent?: ResourceKind;
  /** The fields that a person may name one by. The first that is set is shown. */
  names: string[];
  /** Further columns of its list: a title, and a dotted field. */
  columns: Record<string, string>;
  /** What archiving one does, if it can be archived. */
  archive?: string;
  /** What deleting one does, if it can be deleted. */
  delete?: string;
  /** Set if the API has no route that gives one by itself. */
  isOnlyListed?: true;
  /** Set if its list comes whole, and takes no query. */
  isUnpaged?: true;
}

export type Removal = 'archive' | 'delete';

const NO_NEW_SESSION = 'No new session can use it.';
const REVOKED = 'It stops working at once.';
const SECRETS_ERASED = 'Its secrets are erased.';

const ENVIRONMENTS: ResourceKind = {
  plural: 'environments',
  noun: 'environment',
  route: 'environments',
  names: ['name'],
  columns: { type: 'config.type', network: 'config.networking.type' },
  archive: NO_NEW_SESSION,
  delete: NO_NEW_SESSION,
};

export const VAULTS: ResourceKind = {
  plural: 'vaults',
  noun: 'vault',
  route: 'vaults',
  names: ['display_name'],
  columns: { 'private to': 'owner.name' },
  archive: SECRETS_ERASED,
  delete: SECRETS_ERASED,
};

export const CREDENTIALS: ResourceKind = {
  plural: 'credentials',
  noun: 'credential',
  route: 'credentials',
  parent: VAULTS,
  names: ['auth.secret_name', 'auth.mcp_server_url', 'display_name'],
  columns: { type: 'auth.type', hosts: 'auth.networking.allowed_hosts' },
  archive: SECRETS_ERASED,
  delete: SECRETS_ERASED,
};

const MEMORY_STORES: ResourceKind = {
  plural: 'memory-stores',
  noun: 'memory store',
  route: 'memory_stores',
  names: ['name'],
  columns: { description: 'description' },
  archive: 'It becomes read-only.',
  delete: 'Its memories and all their versions are erased.',
};

/** The command `keys` has a list of its own. */
export const KEYS: ResourceKind = {
  plural: 'keys',
  noun: 'API key',
  route: 'api_keys',
  names: ['name'],
  columns: {},
  delete: REVOKED,
  isOnlyListed: true,
};

export const KINDS: ResourceKind[] = [
  {
    plural: 'agents',
    noun: 'agent',
    route: 'agents',
    names: ['name'],
    columns: { model: 'model.id', version: 'version' },
    archive: NO_NEW_SESSION,
  },
  ENVIRONMENTS,
  {
    plural: 'deployments',
    noun: 'deployment',
    route: 'deployments',
    names: ['name'],
    columns: { status: 'status', schedule: 'schedule.expression' },
    archive: 'It does not run again.',
  },
  {
    plural: 'eval-cases',
    noun: 'saved case',
    route: 'eval_cases',
    names: ['name'],
    columns: { session: 'from.session' },
    delete: 'Its copy of the conversation and the files is erased.',
  },
  {
    plural: 'files',
    noun: 'file',
    route: 'files',
    names: ['filename'],
    columns: { type: 'mime_type', bytes: 'size_bytes' },
    delete: 'Its content is erased.',
  },
  {
    plural: 'skills',
    noun: 'skill',
    route: 'skills',
    names: ['display_name'],
    columns: { latest: 'latest_version_id' },
    delete: 'All its versions go with it.',
  },
  VAULTS,
  CREDENTIALS,
  MEMORY_STORES,
  {
    plural: 'memories',
    noun: 'memory',
    route: 'memories',
    parent: MEMORY_STORES,
    names: ['path'],
    columns: { bytes: 'content_size_bytes' },
    delete: "Its earlier versions stay in the store's history.",
  },
  {
    plural: 'webhooks',
    noun: 'webhook',
    route: 'webhook_endpoints',
    names: ['url', 'description'],
    columns: { status: 'status' },
    delete: 'It is sent nothing more.',
  },
  {
    plural: 'workers',
    noun: 'worker',
    route: 'workers',
    parent: ENVIRONMENTS,
    names: ['name'],
    columns: { connected: 'connected' },
    delete: 'Its hands move to another worker, without their files.',
    isUnpaged: true,
    isOnlyListed: true,
  },
  {
    plural: 'worker-keys',
    noun: 'worker key',
    route: 'keys',
    parent: ENVIRONMENTS,
    names: ['name'],
    columns: {},
    delete: REVOKED,
    isOnlyListed: true,
  },
  {
    plural: 'workspaces',
    noun: 'workspace',
    route: 'workspaces',
    names: ['name'],
    columns: {},
    archive: 'Its keys, sessions and schedules all stop.',
    isOnlyListed: true,
  },
];
