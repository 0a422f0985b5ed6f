// Where each model id goes, and with which credentials: from the settings, the config file and the vendors' own variables.

import { readSecret, readSecretFile } from '../base/read-secret.js';
import { KEY_PREFIX } from '../wire/access.js';
import { messageOf } from '../wire/errors.js';
import type { RouteConfig } from './provider-config.js';
import { baseUrl, entryFor, type ModelEntry, type ProviderConfig } from './provider-config.js';
import {
  ANTHROPIC_URL,
  baseUrlFrom,
  isAtVendor,
  splitVendor,
  VENDOR_NAMES,
  VENDORS,
  type VendorName,
} from './vendors.js';

const PRINTABLE = /^[\x21-\x7e]+$/;

export interface ModelSources {
  settings: { modelBaseUrl?: string; modelApiKey?: string; modelWorkspaceId?: string; apiKey?: string };
  config: RouteConfig;
  /** Where the keys are. */
  env?: NodeJS.ProcessEnv;
}

/** A provider, with what the environment holds for it. */
export interface Account {
  provider: ProviderConfig;
  apiKey?: string;
  headers: Record<string, string>;
  /** Its key, and the values of the headers that came from variables or files. */
  secrets: (string | undefined)[];
  /** What the operator must do before it can be used. */
  fix?: string;
}

/** Some model ids, and whether the server has what it needs to send them. Only a request shows that the key is good. */
export interface ModelSource {
  /** An id, or the start of some and `*`. */
  models: string;
  type: ProviderConfig['type'];
  from: 'config' | 'default' | 'vendor';
  /** `local` is a server of one's own at its usual address, which needs no key and may not be running. */
  status: 'ready' | 'local' | 'not_set_up';
  fix: string | null;
}

export class Accounts {
  private readonly entries: Record<string, ModelEntry>;
  private readonly named: Map<string | undefined, Account>;
  private readonly byDefault: Account;
  /** Empty if CUTTLE_MODEL_BASE_URL is set, since a gateway has its own meaning for `openai/…`. */
  private readonly vendors = new Map<VendorName | undefined, Account>();

  /** Throws if the config names a variable that is not set, or a file that holds no key. */
  constructor({ settings, config, env = process.env }: ModelSources) {
    this.entries = config.models;
    this.named = new Map(
      Object.entries(config.providers).map(([name, provider]) => [name, configured(name, provider, env)]),
    );
    this.byDefault = defaultAccount(settings, env);
    if (settings.modelBaseUrl === undefined || isAtVendor('anthropic', settings.modelBaseUrl))
      for (const vendor of VENDOR_NAMES)
        this.vendors.set(vendor, vendor === 'anthropic' ? this.byDefault : usualAccount(vendor, env));
  }

  /** The account that serves an id, and the id's entry with the name that the provider knows it by. */
  destinationOf(id: string): { account: Account; entry: ModelEntry & { name: string } } {
    const entry = entryFor(this.entries, id);
    const named = this.named.get(entry.provider);
    if (named) return { account: named, entry };
    const split = splitVendor(entry.name);
    const vendor = this.vendors.get(split?.vendor);
    return split && vendor
      ? { account: vendor, entry: { ...entry, name: split.name } }
      : { account: this.byDefault, entry };
  }

  /** The config's first, then the default provider, and then each vendor that the config leaves alone. */
  get sources(): ModelSource[] {
    const source = (models: string, from: ModelSource['from']): ModelSource => {
      const { account } = this.destinationOf(models.replace(/\*$/, 'model'));
      const { provider, apiKey, fix = null } = account;
      const isLocal = from === 'vendor' && apiKey === undefined && provider.base_url === undefined;
      return {
        models,
        type: provider.type,
        from,
        status: fix ? 'not_set_up' : isLocal ? 'local' : 'ready',
        fix,
      };
    };
    const rest = this.vendors.size > 0 ? 'claude-*' : '*';
    const vendors = [...this.vendors.keys()].flatMap((vendor) =>
      vendor === 'anthropic' ? [] : `${vendor}/*`,
    );
    const isFree = (models: string): boolean =>
      !Object.keys(this.entries).some((key) => key.endsWith('*') && models.startsWith(key.slice(0, -1)));
    return [
      ...Object.keys(this.entries).map((models) => source(models, 'config')),
      ...[rest].filter(isFree).map((models) => source(models, 'default')),
      ...vendors.filter(isFree).map((models) => source(models, 'vendor')),
    ];
  }
}

/** Serves every id that goes nowhere else. Anthropic's own variables are used only if that is Anthropic. */
function defaultAccount(settings: ModelSources['settings'], env: NodeJS.ProcessEnv): Account {
  const { modelBaseUrl = ANTHROPIC_URL, modelApiKey, modelWorkspaceId } = settings;
  const isAnthropic = isAtVendor('anthropic', modelBaseUrl);
  const own = isAnthropic ? env : {};
  const { apiKey: shared, fix } = vendorKey(own, VENDORS.anthropic.keyVariables);
  // People also put Cuttle's own key in this variable, to point the SDK here.
  const isCuttles = shared === settings.apiKey || shared?.startsWith(KEY_PREFIX);
  const apiKey = modelApiKey ?? (isCuttles ? undefined : shared);
  const workspace = modelWorkspaceId ?? own.ANTHROPIC_WORKSPACE_ID?.trim();
  const missing = isAnthropic
    ? 'Set ANTHROPIC_API_KEY or CUTTLE_MODEL_API_KEY'
    : 'Set CUTTLE_MODEL_API_KEY to the key for CUTTLE_MODEL_BASE_URL';
  return {
    provider: { type: 'anthropic', base_url: modelBaseUrl.replace(/\/+$/, ''), auth: 'x-api-key' },
    apiKey,
    headers: workspace ? { 'anthropic-workspace-id': workspace } : {},
    secrets: [apiKey],
    fix: modelApiKey ? undefined : (fix ?? (apiKey ? undefined : missing)),
  };
}

function usualAccount(type: Exclude<VendorName, 'anthropic'>, env: NodeJS.ProcessEnv): Account {
  const { keyVariables, urlVariable = '', baseUrl: usualUrl } = VENDORS[type];
  const { apiKey, fix: keyFix } = vendorKey(env, keyVariables);
  const written = env[urlVariable]?.trim();
  const base_url = written ? urlIn(type, written) : undefined;
  const fixes = [
    keyFix ?? (!apiKey && keyVariables[0] && `Set ${keyVariables[0]}`),
    !base_url && (written || !usualUrl) && `Set ${urlVariable} to an http or https URL`,
  ];
  const fix = fixes.filter(Boolean).join(', and ').replace(', and Set', ', and set') || undefined;
  return { provider: { type, base_url }, apiKey, headers: {}, secrets: [apiKey], fix };
}

function urlIn(vendor: VendorName, written: string): string | undefined {
  try {
    return baseUrl.parse(baseUrlFrom(vendor, written));
  } catch {
    return undefined;
  }
}

/** From the first of these that is set. One that is wrong does not stop the start, since it may have been set for some other program. */
function vendorKey(env: NodeJS.ProcessEnv, variables: string[]): Pick<Account, 'apiKey' | 'fix'> {
  try {
    for (const variable of variables) {
      const apiKey = readSecret(env, variable);
      if (apiKey === undefined) continue;
      if (PRINTABLE.test(apiKey)) return { apiKey };
      return { apiKey, fix: `Set ${variable} to a key of printable ASCII, with no spaces` };
    }
    return {};
  } catch (error) {
    return { fix: messageOf(error).replace(/\.$/, '') };
  }
}

function configured(name: string, provider: ProviderConfig, env: NodeJS.ProcessEnv): Account {
  // The variable's name is not repeated, in case it is a key that was put there by mistake.
  const read = (field: string, source: { env: string } | { file: string }, form: RegExp): string => {
    const place = `CUTTLE_CONFIG: providers.${name}.${field}`;
    const value = 'env' in source ? env[source.env]?.trim() : readSecretFile(source.file, place);
    if (value && form.test(value)) return value;
    const problem = value ? 'must be printable ASCII, with no spaces' : 'is not set';
    throw new Error(`${place}: The ${'env' in source ? 'variable' : 'file'} that it names ${problem}.`);
  };
  const secrets: (string | undefined)[] = [];
  const headers: Record<string, string> = {};
  for (const [header, value] of Object.entries(provider.headers ?? {})) {
    const text =
      typeof value === 'string'
        ? value
        : read(`headers.${header}.${'env' in value ? 'env' : 'file'}`, value, /^[\x20-\x7e]+$/);
    if (text !== value) secrets.push(text, text.split(' ').at(-1));
    headers[header.toLowerCase()] = text;
  }
  const { api_key_env: variable, api_key_file: file } = provider.type === 'vertex' ? {} : provider;
  const apiKey = file
    ? read('api_key_file', { file }, PRINTABLE)
    : variable && read('api_key_env', { env: variable }, PRINTABLE);
  return { provider, apiKey, headers, secrets: [apiKey, ...secrets] };
}
