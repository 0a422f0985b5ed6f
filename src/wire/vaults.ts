import type * as Sdk from '@anthropic-ai/sdk/resources/beta/vaults/credentials';
import type { BetaManagedAgentsVault } from '@anthropic-ai/sdk/resources/beta/vaults/vaults';
import * as z from 'zod';
import type { Actor } from './actors.js';
import { hostPattern, httpUrl } from './hosts.js';
import { metadataParams, metadataPatch } from './metadata.js';
import { flag, pageParams } from './paging.js';
import { list, resourceName, text } from './parse.js';
import { precondition } from './preconditions.js';
import { variableName } from './variables.js';

/** `private` and `owner` are Cuttle's additions. A shared vault has neither. */
export type Vault = BetaManagedAgentsVault & { private?: true; owner?: Actor };
export type Validation = Sdk.BetaManagedAgentsCredentialValidation;
export type OAuthAuth = Sdk.BetaManagedAgentsMCPOAuthAuthResponse;
export type VariableAuth = Sdk.BetaManagedAgentsEnvironmentVariableAuthResponse;
/** `header` is Cuttle's addition: the token is then sent as that header's whole value. */
export type BearerAuth = Sdk.BetaManagedAgentsStaticBearerAuthResponse & { header?: string };
export type Credential = Sdk.BetaManagedAgentsCredential & { auth: OAuthAuth | VariableAuth | BearerAuth };

/** The write-only part of a credential. */
export interface CredentialSecret {
  /** The bearer token, the access token, or the variable's value. */
  value: string;
  refreshToken?: string;
  clientSecret?: string;
}

const displayName = resourceName(255);

export const vaultCreate = z.strictObject({
  display_name: displayName,
  metadata: metadataParams,
  private: z.boolean().nullish(),
});
export const vaultUpdate = z.strictObject({
  display_name: displayName.nullish(),
  metadata: metadataPatch,
  private: z.boolean().nullish(),
  precondition,
});
export const vaultListQuery = z.strictObject({ ...pageParams(20, 100), include_archived: flag });

/** A token that is pasted often brings a line break with it. */
export const token = z
  .string()
  .trim()
  .max(16_384)
  .regex(/^[\x20-\x7e]+$/, 'Must be printable ASCII, and not empty');
const secretValue = text(1, 65_536);

const header = z
  .string()
  .regex(/^[\w-]{1,64}$/, 'Must be the name of a header')
  .refine(
    (name) => !/^(host|connection|content-.*|transfer-encoding|accept.*|mcp-.*)$/i.test(name),
    'The protocol needs this header',
  );

const expiry = z.iso
  .datetime({ offset: true })
  .refine((time) => Date.parse(time) > Date.now(), 'Must be in the future')
  .nullish();
const networking = z.discriminatedUnion('type', [
  z.strictObject({ type: z.literal('unrestricted') }),
  z.strictObject({ type: z.literal('limited'), allowed_hosts: list(hostPattern, 0, 16) }),
]);
const location = z.strictObject({ header: z.boolean().optional(), body: z.boolean().optional() }).optional();
const withSecret = z.enum(['client_secret_basic', 'client_secret_post']);

const authCreate = z.discriminatedUnion('type', [
  z.strictObject({
    type: z.literal('static_bearer'),
    mcp_server_url: httpUrl,
    token,
    header: header.optional(),
  }),
  z.strictObject({
    type: z.literal('mcp_oauth'),
    mcp_server_url: httpUrl,
    access_token: token,
    expires_at: expiry,
    refresh: z
      .strictObject({
        client_id: text(1, 1024),
        refresh_token: token,
        token_endpoint: httpUrl,
        token_endpoint_auth: z.discriminatedUnion('type', [
          z.strictObject({ type: z.literal('none') }),
          z.strictObject({ type: withSecret, client_secret: token }),
        ]),
        resource: text(0, 2048).nullish(),
        scope: text(0, 8192).nullish(),
      })
      .nullish(),
  }),
  z.strictObject({
    type: z.literal('environment_variable'),
    secret_name: variableName,
    secret_value: secretValue,
    networking,
    injection_location: location,
  }),
]);

const authUpdate = z.discriminatedUnion('type', [
  z.strictObject({ type: z.literal('static_bearer'), token: token.nullish() }),
  z.strictObject({
    type: z.literal('mcp_oauth'),
    access_token: token.nullish(),
    expires_at: expiry,
    refresh: z
      .strictObject({
        refresh_token: token.nullish(),
        scope: text(0, 8192).nullish(),
        token_endpoint_auth: z.strictObject({ type: withSecret, client_secret: token.nullish() }).optional(),
      })
      .nullish(),
  }),
  z.strictObject({
    type: z.literal('environment_variable'),
    secret_value: secretValue.nullish(),
    networking: networking.nullish(),
    injection_location: location,
  }),
]);

export const credentialCreate = z.strictObject({
  auth: authCreate,
  display_name: text(0, 255).nullish(),
  metadata: metadataParams,
});
export const credentialUpdate = z.strictObject({
  auth: authUpdate.optional(),
  display_name: displayName.nullish(),
  metadata: metadataPatch,
  precondition,
});

export type VaultCreate = z.output<typeof vaultCreate>;
export type VaultUpdate = z.output<typeof vaultUpdate>;
export type CredentialCreate = z.output<typeof credentialCreate>;
export type OAuthGrant = Extract<CredentialCreate['auth'], { type: 'mcp_oauth' }>;
export type CredentialUpdate = z.output<typeof credentialUpdate>;
