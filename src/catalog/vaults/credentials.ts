import type { BetaManagedAgentsDeletedCredential } from '@anthropic-ai/sdk/resources/beta/vaults/credentials';
import type { Caller } from '../../store/caller.js';
import type { Database } from '../../store/database.js';
import { type PageQuery, readPage } from '../../store/pages.js';
import { fromJson } from '../../store/schema.js';
import { ApiError, invalid, notFound, quote } from '../../wire/errors.js';
import { newId } from '../../wire/ids.js';
import { patchMetadata } from '../../wire/metadata.js';
import type { Page } from '../../wire/paging.js';
import { now } from '../../wire/time.js';
import type {
  Credential,
  CredentialCreate,
  CredentialSecret,
  CredentialUpdate,
  OAuthGrant,
} from '../../wire/vaults.js';
import { newResource, Resources, unarchived, unchanged } from '../resources.js';
import { keyOf, newSecrets, patchAuth, splitAuth } from './credential-auth.js';
import type { Secrets } from './secrets.js';
import { credentialWebhook, liveCredentials, type Vaults } from './vaults.js';

const MAX_PER_VAULT = 20;

/** Credentials, as clients manage them. No method here gives a secret back. */
export class Credentials {
  private readonly stored: Resources<Credential>;

  constructor(
    private readonly database: Database,
    private readonly vaults: Vaults,
    private readonly secrets: Secrets,
  ) {
    this.stored = new Resources(
      database,
      'credentials',
      'credential',
      (credential, change) => change !== 'updated' && credentialWebhook(credential, change),
    );
  }

  create(caller: Caller, vault_id: string, params: CredentialCreate): Promise<Credential> {
    const { workspaceId } = caller;
    const { auth, secret } = splitAuth(params.auth);
    const credential: Credential = {
      type: 'vault_credential',
      ...newResource(newId('vcrd')),
      vault_id,
      display_name: params.display_name ?? null,
      metadata: patchMetadata({}, params.metadata),
      auth,
    };
    return this.stored.insert(caller, credential, async (sql, { id }) => {
      await this.vaults.usable(workspaceId, vault_id, sql);
      const others = await liveCredentials(sql, [vault_id]);
      const twin = others.find((other) => keyOf(other.auth) === keyOf(auth));
      if (twin)
        throw new ApiError(
          409,
          `auth: ${twin.id} is already this vault's credential for ${quote(keyOf(auth))}.`,
        );
      if (others.length >= MAX_PER_VAULT)
        throw invalid(`A vault holds at most ${MAX_PER_VAULT} credentials. Archive one first.`);
      await sql.updateTable('credentials').set({ vault_id }).where('id', '=', id).execute();
      await this.secrets.put(sql, { workspaceId, id, ownerId: vault_id }, secret);
    });
  }

  async get(workspaceId: string, vaultId: string, id: string): Promise<Credential> {
    const credential = await this.stored.get(workspaceId, id);
    if (credential.vault_id !== vaultId) throw notFound('credential of this vault', id);
    return credential;
  }

  async list(workspaceId: string, vaultId: string, query: PageQuery): Promise<Page<Credential>> {
    await this.vaults.get(workspaceId, vaultId);
    const rows = this.database.read.selectFrom('credentials').selectAll().where('vault_id', '=', vaultId);
    const { data, next_page } = await readPage(`credentials:${vaultId}`, rows, query);
    return { data: data.map(({ body }) => fromJson<Credential>(body)), next_page };
  }

  async update(caller: Caller, vaultId: string, id: string, params: CredentialUpdate): Promise<Credential> {
    await this.get(caller.workspaceId, vaultId, id);
    const ref = { workspaceId: caller.workspaceId, id, ownerId: vaultId };
    const replaced = newSecrets(params.auth);
    const change = (credential: Credential): Credential => {
      if (credential.archived_at !== null)
        throw invalid(`The credential ${id} is archived, so it cannot change.`);
      return {
        ...unchanged('credential', credential, params.precondition),
        display_name: params.display_name ?? credential.display_name,
        metadata: patchMetadata(credential.metadata, params.metadata),
        auth: params.auth ? patchAuth(credential.auth, params.auth) : credential.auth,
        // A new secret is a change, though nothing that is shown tells of it.
        updated_at: Object.keys(replaced).length > 0 ? now() : credential.updated_at,
      };
    };
    return this.stored.update(caller, id, change, async (sql) =>
      this.secrets.put(sql, ref, { ...(await this.secrets.get<CredentialSecret>(ref, sql)), ...replaced }),
    );
  }

  /** Replaces all that OAuth gave, the client and the token endpoint too. The id stays, so running sessions go on. */
  regrant(caller: Caller, { id, vault_id }: Credential, grant: OAuthGrant): Promise<Credential> {
    const { auth, secret } = splitAuth(grant);
    return this.stored.update(
      caller,
      id,
      (credential) => ({ ...unarchived('credential', credential), auth, updated_at: now() }),
      (sql) => this.secrets.put(sql, { workspaceId: caller.workspaceId, id, ownerId: vault_id }, secret),
    );
  }

  async archive(caller: Caller, vaultId: string, id: string): Promise<Credential> {
    await this.get(caller.workspaceId, vaultId, id);
    return this.stored.archive(caller, id, (sql) =>
      this.secrets.erase(sql, { workspaceId: caller.workspaceId, id }),
    );
  }

  async delete(
    workspaceId: string,
    vaultId: string,
    id: string,
  ): Promise<BetaManagedAgentsDeletedCredential> {
    await this.get(workspaceId, vaultId, id);
    await this.stored.delete(workspaceId, id, (sql) => this.secrets.erase(sql, { workspaceId, id }));
    return { type: 'vault_credential_deleted', id, vault_credential_id: id };
  }
}
