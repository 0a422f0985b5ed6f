import { resolve } from 'node:path';
import envPaths from 'env-paths';
import * as z from 'zod';
import { readSecret } from '../base/read-secret.js';
import { MAY_BE_SECRET, SETTINGS, type SettingName } from './setting-names.js';

const key = z.string().regex(/^[\x21-\x7e]+$/, 'must be printable ASCII, with no spaces');

export const masterKey = z
  .string()
  .regex(/^[\w+/-]{43}=?$/, 'must be 32 bytes in base64, as from `openssl rand -base64 32`');

const privateHosts = z
  .string()
  .transform((text) =>
    text
      .toLowerCase()
      .split(/[\s,]+/)
      .filter(Boolean),
  )
  .refine(
    (hosts) => hosts.every((host) => /^([\w.-]+|\[[0-9a-f:.]+\])(:\d{1,5})?$/.test(host)),
    'must be a list of host or host:port, with an IPv6 address in brackets',
  );

const addressOrRange = z.union([z.ipv4(), z.ipv6(), z.cidrv4(), z.cidrv6()]);

const trustedProxies = z
  .string()
  .transform((text) => text.split(/[\s,]+/).filter(Boolean))
  .refine(
    (proxies) => proxies.every((proxy) => addressOrRange.safeParse(proxy).success),
    'must be a list of IP addresses or ranges, such as 127.0.0.1,10.0.0.0/8',
  )
  .refine(
    (proxies) => !proxies.some((proxy) => proxy.endsWith('/0')),
    'must name only your proxies, since with /0 any client could claim any address',
  );

const ROLES = ['api', 'harness', 'hands'] as const;
const ROLES_ARE = 'must be a list of api, harness and hands';
export type NodeRole = (typeof ROLES)[number];

const url = (protocol: RegExp, form: string) =>
  z.url({ protocol, error: `must be a URL that begins ${form}` }).optional();

const schema = z.object({
  host: z.string().default('127.0.0.1'),
  port: z
    .string()
    .refine((value) => /^\d{1,5}$/.test(value) && Number(value) < 65536, 'must be a number from 0 to 65535')
    .transform(Number)
    .default(4747),
  dataDir: z
    .string()
    .transform((path) => resolve(path))
    .default(() => envPaths('cuttle', { suffix: '' }).data),
  cacheDir: z
    .string()
    .transform((path) => resolve(path))
    .default(() => envPaths('cuttle', { suffix: '' }).cache),
  apiKey: key.optional(),
  modelBaseUrl: z.url({ protocol: /^https?$/, error: 'must be an http or https URL' }).optional(),
  modelApiKey: key.optional(),
  modelWorkspaceId: key.optional(),
  masterKey: masterKey.optional(),
  searchApiKey: key.optional(),
  oidcClientSecret: key.optional(),
  allowPrivateHosts: privateHosts.default([]),
  previewDomain: z
    .string()
    .toLowerCase()
    .regex(
      /^(\*\.)?([a-z\d-]+\.)*[a-z][a-z\d-]*(:\d{1,5})?$/,
      'must be a domain, such as previews.example.net',
    )
    .transform((domain) => domain.replace('*.', '').replace(/:443$/, ''))
    .optional(),
  trustedProxies: trustedProxies.optional(),
  config: z.string().optional(),
  sandbox: z
    .enum(['bubblewrap', 'docker', 'kubernetes'], 'must be bubblewrap, docker or kubernetes')
    .default(process.platform === 'linux' ? 'bubblewrap' : 'docker'),
  harnesses: z
    .string()
    .transform((text) => text.split(',').flatMap((module) => module.trim() || []))
    .default([]),
  piDir: z.string().optional(),
  piNode: z.string().optional(),
  databaseUrl: url(/^postgres(ql)?$/, 'postgres://'),
  blobUrl: url(/^(s3|file)$/, 's3:// or file://'),
  queueUrl: z.string().optional(),
  roles: z
    .string()
    .transform((text) => text.split(/[\s,]+/).filter(Boolean))
    .pipe(z.array(z.enum(ROLES, ROLES_ARE)).min(1, ROLES_ARE))
    .default([...ROLES]),
  advertiseUrl: url(/^http$/, 'http://'),
  logLevel: z
    .enum(['debug', 'info', 'warn', 'error', 'silent'], 'must be debug, info, warn, error or silent')
    .default('info'),
} satisfies Record<SettingName, z.ZodType>);

type Given = z.output<typeof schema>;

/** A node that only runs harnesses has no `blobUrl`. */
export type ClusterSettings = Pick<Given, 'blobUrl' | 'roles' | 'advertiseUrl'> & {
  databaseUrl: string;
};

export type Settings = Given & { tracing: boolean };

/** A flag wins over its variable, in either form. An empty value counts as none. */
export function readSettings(flags: Record<string, string | undefined>, env: NodeJS.ProcessEnv): Settings {
  const read = (variable: string): string | undefined =>
    MAY_BE_SECRET.test(variable) ? readSecret(env, variable) : env[variable];
  const given = Object.fromEntries(
    Object.entries(SETTINGS).map(([name, { variable }]) => [
      name,
      (flags[name] ?? read(variable))?.trim() || undefined,
    ]),
  );
  const result = schema.safeParse(given);
  const tracing =
    Boolean(env.OTEL_EXPORTER_OTLP_ENDPOINT || env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT) &&
    env.OTEL_SDK_DISABLED !== 'true';
  if (result.success) return { ...result.data, tracing };

  const problems = Object.entries(SETTINGS).flatMap(([name, { variable, flag }]) => {
    const isFromFile = flags[name] === undefined && !env[variable]?.trim();
    const source = isFromFile ? `What is in the file that ${variable}_FILE names` : `${variable} (${flag})`;
    return result.error.issues
      .filter(({ path }) => path[0] === name)
      .map(({ message }) => `${source} ${message}.`);
  });
  throw new Error(problems.join('\n'));
}

/** Throws if the settings make half a cluster. */
export function clusterOf(settings: Settings): ClusterSettings | undefined {
  const { databaseUrl, blobUrl, advertiseUrl, masterKey, roles } = settings;
  if (databaseUrl === undefined) {
    const isSplit = ROLES.some((role) => !roles.includes(role)) || undefined;
    const [stray] = present({ blobUrl, advertiseUrl, roles: isSplit }, true);
    if (stray)
      throw new Error(`${stray} is for a node of a cluster. Set CUTTLE_DATABASE_URL too, or unset it.`);
    return undefined;
  }
  const isTrusted = roles.some((role) => role !== 'harness');
  const missing = isTrusted ? present({ blobUrl, masterKey }, false) : [];
  if (missing.length > 0)
    throw new Error(`A node with the role api or hands needs ${missing.join(' and ')}, the same on each.`);
  return { databaseUrl, blobUrl: isTrusted ? blobUrl : undefined, advertiseUrl, roles };
}

/** The variables of those settings that are set, or of those that are not. */
function present(values: Partial<Record<SettingName, unknown>>, isSet: boolean): string[] {
  const given = new Map(Object.entries(values));
  return Object.entries(SETTINGS)
    .filter(([name]) => given.has(name) && (given.get(name) !== undefined) === isSet)
    .map(([, { variable }]) => variable);
}
