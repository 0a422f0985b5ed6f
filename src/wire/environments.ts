import type * as Sdk from '@anthropic-ai/sdk/resources/beta/environments/environments';
import * as z from 'zod';
import { hostPattern } from './hosts.js';
import { metadataParams, metadataPatch } from './metadata.js';
import { flag, pageParams } from './paging.js';
import { list, resourceName, text } from './parse.js';
import { precondition } from './preconditions.js';
import { plainVariables, type Variables } from './variables.js';

export type Networking = Sdk.BetaCloudConfig['networking'];

/** `env`, `setup`, `image`, `memory_mb`, `cpus`, `git_author` and `hand` are Cuttle's own, and are shown only if they are set. */
export type CloudConfig = Sdk.BetaCloudConfig & {
  env?: Variables;
  setup?: string[];
  image?: string;
  memory_mb?: number;
  cpus?: number;
  git_author?: z.output<typeof gitAuthor>;
};
export type EnvironmentConfig = CloudConfig | (Sdk.BetaSelfHostedConfig & { env?: Variables; hand?: string });
export type Environment = Sdk.BetaEnvironment & { config: EnvironmentConfig };

/** In the order in which they are installed. */
export const PACKAGE_MANAGERS = ['apt', 'cargo', 'gem', 'go', 'npm', 'pip'] as const;

export const DEFAULT_CLOUD_CONFIG: CloudConfig = {
  type: 'cloud',
  networking: { type: 'unrestricted' },
  packages: { type: 'packages', apt: [], cargo: [], gem: [], go: [], npm: [], pip: [] },
};

/** The server does not govern a user's own network. */
export function networkingOf(config: EnvironmentConfig): Networking {
  return config.type === 'cloud' ? config.networking : { type: 'unrestricted' };
}

const networking = z.discriminatedUnion('type', [
  z.strictObject({ type: z.literal('unrestricted') }),
  z.strictObject({
    type: z.literal('limited'),
    allowed_hosts: list(hostPattern, 0, 1000).nullish(),
    allow_mcp_servers: z.boolean().nullish(),
    allow_package_managers: z.boolean().nullish(),
  }),
]);

const packageList = list(
  text(1, 512).regex(/^(?!-)\P{Cc}+$/u, 'Must be the name of a package, and cannot begin with "-"'),
  0,
  500,
).nullish();

/** Git drops angle brackets and line breaks, and refuses a name that is only punctuation. */
export const gitAuthor = z.strictObject(
  {
    name: text(1, 256)
      .regex(/^[^\p{Cc}\p{Cs}<>]*$/u, 'Must be one line, with no < or >')
      .regex(/[\p{L}\p{N}]/u, 'Must have a letter or a digit'),
    email: text(1, 256).regex(
      /^[^\p{C}\s<>@]+@[^\p{C}\s<>@]+$/u,
      'Must be an address, such as bot@example.com',
    ),
  },
  {
    error: ({ code }) =>
      code === 'invalid_type' ? 'Must have a name and an email, as two fields' : undefined,
  },
);

const cloudConfig = z.strictObject({
  // Anthropic's cookbook has the longer name.
  type: z.literal(['cloud', 'anthropic_cloud']).transform((): 'cloud' => 'cloud'),
  networking: networking.nullish(),
  packages: z
    .strictObject({
      type: z.literal('packages').optional(),
      apt: packageList,
      cargo: packageList,
      gem: packageList,
      go: packageList,
      npm: packageList,
      pip: packageList,
    })
    .nullish(),
  env: plainVariables.nullish(),
  setup: list(text(1, 65_536).regex(/^[^\0]*$/, 'Must hold no NUL'), 0, 100).nullish(),
  image: text(1, 512).nullish(),
  memory_mb: z.int('Must be a whole number of megabytes').min(256, 'Must be at least 256').nullish(),
  cpus: z
    .number('Must be a number of cores, such as 2 or 0.5')
    .min(0.1, 'Must be at least 0.1')
    .max(4096)
    .nullish(),
  git_author: gitAuthor.nullish(),
});

export const environmentCreate = z.strictObject({
  name: resourceName(256),
  description: text(0, 2048).nullish(),
  metadata: metadataParams,
  scope: z.literal('organization', 'Only "organization" is allowed').nullish(),
  config: z
    .discriminatedUnion('type', [
      cloudConfig,
      z.strictObject({
        type: z.literal('self_hosted'),
        env: plainVariables.nullish(),
        hand: text(1, 256).nullish(),
      }),
    ])
    .nullish(),
});

export const environmentUpdate = environmentCreate.extend({
  name: resourceName(256).nullish(),
  metadata: metadataPatch,
  precondition,
});

export const environmentListQuery = z.strictObject({ ...pageParams(20, 1000), include_archived: flag });

export type EnvironmentCreate = z.output<typeof environmentCreate>;
export type EnvironmentUpdate = z.output<typeof environmentUpdate>;
