// Where each model id goes, and with which credentials: from the settings, the config file and the vendors' own variables.

import { KEY_PREFIX } from '../wire/access.js';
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
  /** Its key, and the values of the headers that came from variables. */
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

  /** Throws if the config names a variable that is not set. */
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
  const shared = own.ANTHROPIC_API_KEY?.trim();
  // People also put Cuttle's own key in this variable, to point the SDK here.
  const isCuttles = shared === settings.apiKey || shared?.startsWith(KEY_PREFIX);
  const apiKey = modelApiKey ?? (isCuttles ? undefined : shared || undefined);
  const workspace = modelWorkspaceId ?? own.ANTHROPIC_WORKSPACE_ID?.trim();
  const missing = isAnthropic
    ? 'Set ANTHROPIC_API_KEY or CUTTLE_MODEL_API_KEY'
    : 'Set CUTTLE_MODEL_API_KEY to the key for CUTTLE_MODEL_BASE_URL';
  return {
    provider: { type: 'anthropic', base_url: modelBaseUrl.replace(/\/+$/, ''), auth: 'x-api-key' },
    apiKey,
    headers: workspace ? { 'anthropic-workspace-id': workspace } : {},
    secrets: [apiKey],
    fix: apiKey === undefined ? missing : unprintable('ANTHROPIC_API_KEY', apiKey),
  };
}

/** A variable that is wrong does not stop the start, since it may have been set for some other program. */
function usualAccount(type: Exclude<VendorName, 'anthropic'>, env: NodeJS.ProcessEnv): Account {
  const { keyVariables, urlVariable = '', baseUrl: usualUrl } = VENDORS[type];
  const keyVariable = keyVariables.find((name) => env[name]?.trim()) ?? keyVariables[0];
  const apiKey = (keyVariable && env[keyVariable]?.trim()) || undefined;
  const written = env[urlVariable]?.trim();
  const base_url = written ? urlIn(type, written) : undefined;
  const fixes = [
    keyVariable && (apiKey ? unprintable(keyVariable, apiKey) : `Set ${keyVariable}`),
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

function unprintable(variable: string, key: string): string | undefined {
  return PRINTABLE.test(key) ? undefined : `Set ${variable} to a key of printable ASCII, with no spaces`;
}

function configured(name: string, provider: ProviderConfig, env: NodeJS.ProcessEnv): Account {
  // The variable's name is not repeated, in case it is a key that was put there by mistake.
  const read = (field: string, variable: string, form: RegExp): string => {
    const value = env[variable]?.trim();
    if (value && form.test(value)) return value;
    const problem = value ? 'must be printable ASCII, with no spaces' : 'is not set';
    throw new Error(`CUTTLE_CONFIG: providers.${name}.${field}: The variable that it names ${problem}.`);
  };
  const secrets: (string | undefined)[] = [];
  const headers: Record<string, string> = {};
  for (const [header, value] of Object.entries(provider.headers ?? {})) {
    const text =
      typeof value === 'string' ? value : read(`headers.${header}.env`, value.env, /^[\x20-\x7e]+$/);
    if (text !== value) secrets.push(text, text.split(' ').at(-1));
    headers[header.toLowerCase()] = text;
  }
  const variable = provider.type === 'vertex' ? undefined : provider.api_key_env;
  const apiKey = variable && read('api_key_env', variable, PRINTABLE);
  return { provider, apiKey, headers, secrets: [apiKey, ...secrets] };
}
