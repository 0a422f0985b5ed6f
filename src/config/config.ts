import { readFile } from 'node:fs/promises';
import { totalmem } from 'node:os';
import * as z from 'zod';
import { priceTable } from '../model/price-table.js';
import { checkRoutes, models, providers } from '../model/provider-config.js';
import { messageOf } from '../wire/errors.js';
import { httpUrl } from '../wire/hosts.js';
import { retentionDays } from '../wire/storage.js';
import { signIn } from './sign-in.js';

/** What deploy/sandbox/Dockerfile is built as. */
export const DEFAULT_IMAGE = 'cuttle-sandbox';

/** A timer cannot be set for much longer than 24 days. */
const seconds = (byDefault: number) => z.number().positive().max(2_000_000).default(byDefault);
const count = (byDefault: number, least = 1) => z.int().min(least).default(byDefault);

const cpus = z.number().min(0.01).optional();

const imageName = z.string().regex(/^\w[\w.:/@-]*$/, 'Must be the name of an image');
const dnsLabel = (longest: number) =>
  z
    .string()
    .max(longest)
    .regex(
      /^[a-z\d]([a-z\d-]*[a-z\d])?$/,
      'Must be lower-case letters and digits, with any hyphens between them',
    );

/** A section may be left out, or left empty. */
const section = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.preprocess((value) => value ?? {}, z.strictObject(shape));

export const harnessName = z
  .string()
  .regex(/^[\w.-]{1,64}$/, 'Must be 1 to 64 letters, digits, or any of "_.-"');
const word = z.string().regex(/^[^\0]*$/, 'Must have no NUL');

const program = z.strictObject({
  command: z.tuple(
    [word.min(1)],
    word,
    'Must be a list of a program and its arguments, such as [python3, loop.py]',
  ),
  folders: z.array(word.min(1)).default([]),
  env: z.record(z.string().regex(/^[A-Za-z_]\w*$/), word).default({}),
  silence_seconds: seconds(60),
  max_calls: count(20_000),
  max_idle_requests: count(50),
});

/** A harness that is a program. */
export type ProgramConfig = z.output<typeof program>;

const schema = section({
  providers,
  models,
  model: section({
    max_retries: count(10, 0),
    first_retry_seconds: seconds(0.5),
    idle_timeout_seconds: seconds(900),
    max_response_seconds: seconds(3600),
  }),
  turns: section({
    max_tool_rounds: count(2000),
    max_cut_responses: count(3),
  }),
  harnesses: z.preprocess((value) => value ?? {}, z.record(harnessName, program)),
  jails: section({ memory_mb: count(2048, 128), processes: count(512, 32) }),
  workflows: section({ lifetime_seconds: seconds(86_400) }),
  sandboxes: section({
    max_live: count(64),
    spares: count(2, 0),
    kept_mb: count(4096, 0),
    idle_seconds: seconds(900),
    working_seconds: seconds(14_400),
    unresponsive_seconds: seconds(30),
    unclaimed_seconds: seconds(600),
    memory_mb: count(Math.min(8192, Math.max(256, Math.floor(totalmem() / 2 ** 21))), 256),
    max_memory_mb: z.int().min(256).optional(),
    total_memory_mb: z.int().min(256).optional(),
    cpus,
    max_cpus: cpus,
    disk_mb: count(10_240),
    processes: count(1024, 32),
    total_processes: z.int().min(64).max(4_194_304).optional(),
    docker: section({
      image: imageName.default(DEFAULT_IMAGE),
      other_images: z.array(imageName).default([]),
      runtime: z.string().min(1).optional(),
      cpus,
      cgroup_parent: z.string().min(1).optional(),
      disk_check_seconds: seconds(30),
    }),
    kubernetes: section({
      namespace: dnsLabel(63).default('cuttle-sandboxes'),
      installation: dnsLabel(30).default('cuttle'),
      image: imageName.default(DEFAULT_IMAGE),
      other_images: z.array(imageName).default([]),
      image_pull_secrets: z.array(z.string().min(1)).default([]),
      runtime_class: z.string().min(1).optional(),
      node_selector: z.record(z.string(), z.string()).default({}),
      cpus,
      reserved_cpus: z.number().min(0).default(0.1),
      reserved_memory_mb: count(256),
      start_seconds: seconds(300),
    }),
  }).refine((limits) => limits.unclaimed_seconds >= limits.unresponsive_seconds, {
    path: ['unclaimed_seconds'],
    error: 'Must be at least unresponsive_seconds',
  }),
  checkpoints: section({
    expire_days: z.number().min(0).max(36_500).default(30),
    history_mb: count(10_240),
    collect_every_seconds: seconds(3600),
  }),
  workers: section({
    lease_seconds: count(300),
  }),
  cluster: section({
    max_sessions: count(2000),
    connections: count(10),
    lease_seconds: z.number().min(1).max(600).default(5),
    drain_seconds: seconds(25),
    grace_seconds: seconds(30),
  }),
  mcp: section({
    first_wait_seconds: seconds(10),
    call_timeout_seconds: seconds(600),
  }),
  web_search: section({
    engine: z.enum(['model', 'searxng', 'brave', 'none']).optional(),
    url: httpUrl.optional(),
  }).refine(({ engine, url }) => engine !== 'searxng' || url !== undefined, {
    path: ['url'],
    error: 'Required for searxng',
  }),
  judge: section({
    model: z.string().min(1).optional(),
  }),
  dreams: section({
    timeout_seconds: seconds(21_600),
    max_store_mb: z.number().positive().default(64),
  }),
  prices: priceTable,
  budgets: section({
    default_cents: z.int().positive().nullable().default(null),
  }),
  sign_in: signIn.optional(),
  rate_limits: section({
    requests_per_minute: z.int().positive().nullable().default(null),
    failed_sign_ins_per_minute: count(20),
  }),
  retention: section({
    session_days: retentionDays.nullable().default(null),
  }),
  audit: section({
    keep_days: z.number().min(0).max(36_500).default(90),
  }),
  webhooks: section({
    first_retry_seconds: seconds(5),
    retry_for_seconds: seconds(86_400),
    keep_days: z.number().min(0).max(36_500).default(30),
  }),
  streams: section({
    stall_seconds: seconds(30),
  }),
}).superRefine(checkRoutes);

/** What the config file can say, with every default filled in. */
export type Config = z.output<typeof schema>;

export function configFrom(values: unknown): Config {
  return schema.parse(values);
}

export async function readConfig(path: string | undefined): Promise<Config> {
  if (path === undefined) return configFrom({});
  const { parseYaml } = await import('./yaml-file.js');
  try {
    return await parseYaml(path, await readFile(path), schema);
  } catch (error) {
    throw new Error(`CUTTLE_CONFIG: ${messageOf(error)}`);
  }
}
