import type { BetaManagedAgentsDeletedVault } from '@anthropic-ai/sdk/resources/beta/vaults/vaults';
import type { Caller } from '../../store/caller.js';
import type { Database, Sql } from '../../store/database.js';
import { notify } from '../../store/outbox.js';
import type { PageQuery } from '../../store/pages.js';
import { fromJson } from '../../store/schema.js';
import { ApiError, invalid } from '../../wire/errors.js';
import { newId } from '../../wire/ids.js';
import { patchMetadata } from '../../wire/metadata.js';
import { isOpenTo } from '../../wire/owners.js';
import type { Page } from '../../wire/paging.js';
import { type Privacy, privacyOf, requireOwner } from '../../wire/privacy.js';
import type { Credential, Vault, VaultCreate, VaultUpdate } from '../../wire/vaults.js';
import type { WebhookData } from '../../wire/webhooks.js';
import { Authorships } from '../authorships.js';
import { newResource, Resources, rowOf, unarchived, unchanged } from '../resources.js';
import type { SecretWriter } from '../secret-writer.js';

/** Vaults. Archiving or deleting one destroys the secrets of all its credentials. */
export class Vaults {
  private readonly stored: Resources<Vault>;
  private readonly authorships: Authorships;

  constructor(
    database: Database,
    private readonly secrets: SecretWriter,
  ) {
    this.authorships = new Authorships(database);
    this.stored = new Resources(
      database,
      'vaults',
      'vault',
      ({ id }, change) => change !== 'updated' && { type: `vault.${change}`, id, vault_id: id },
    );
  }

  create(caller: Caller, params: VaultCreate): Promise<Vault> {
    return this.stored.insert(caller, {
      type: 'vault',
      ...newResource(newId('vlt')),
      display_name: params.display_name,
      metadata: patchMetadata({}, params.metadata),
      ...(params.private && ownedBy(caller)),
    });
  }

  get(workspaceId: string, id: string): Promise<Vault> {
    return this.stored.get(workspaceId, id);
  }

  /** A vault that is not archived. Within a write, it stays so until the commit. */
  async usable(workspaceId: string, id: string, sql?: Sql): Promise<Vault> {
    return unarchived('vault', await this.stored.get(workspaceId, id, sql));
  }

  list(workspaceId: string, query: PageQuery): Promise<Page<Vault>> {
    return this.stored.list(workspaceId, query);
  }

  async update(caller: Caller, id: string, params: VaultUpdate): Promise<Vault> {
    const [authorship] = params.private ? await this.authorships.of(caller.workspaceId, [id]) : [];
    return this.stored.update(caller, id, (vault) => {
      requireOwner(caller.actor, privacyOf(vault), 'change it');
      const { private: wasPrivate, owner, ...shared } = unarchived('vault', vault);
      // Otherwise any member could take a shared vault from the others, with the accounts that they put in it.
      if (params.private && !wasPrivate && !caller.isAdmin && authorship?.created_by?.id !== caller.actor?.id)
        throw new ApiError(
          403,
          'private: Only whoever made a shared vault, or an admin, can make it private.',
        );
      return {
        ...unchanged('vault', shared, params.precondition),
        display_name: params.display_name ?? vault.display_name,
        metadata: patchMetadata(vault.metadata, params.metadata),
        ...((params.private ?? wasPrivate) && ownedBy({ actor: owner ?? caller.actor })),
      };
    });
  }

  archive(caller: Caller, id: string): Promise<Vault> {
    return this.stored.archive(caller, id, async (sql, { archived_at, updated_at }) => {
      for (const credential of await liveCredentials(sql, [id])) {
        const row = rowOf(caller.workspaceId, { ...credential, archived_at, updated_at });
        await sql.updateTable('credentials').set(row).where('id', '=', row.id).execute();
        await notify(sql, caller.workspaceId, credentialWebhook(credential, 'archived'));
      }
      await this.secrets.erase(sql, { workspaceId: caller.workspaceId, id });
    });
  }

  async delete(workspaceId: string, id: string): Promise<BetaManagedAgentsDeletedVault> {
    await this.stored.delete(workspaceId, id, async (sql) => {
      const held = await sql.selectFrom('credentials').select('id').where('vault_id', '=', id).execute();
      await notify(
        sql,
        workspaceId,
        ...held.map((each) => credentialWebhook({ ...each, vault_id: id }, 'deleted')),
      );
      await this.secrets.erase(sql, { workspaceId, id });
    });
    return { type: 'vault_deleted', id, vault_id: id };
  }
}

function ownedBy({ actor }: Pick<Caller, 'actor'>): Pick<Vault, 'private' | 'owner'> {
  if (!actor) throw invalid('private: Only a person or an API key can own a vault.');
  return { private: true, owner: actor };
}

/** Those of these vaults that are neither archived nor deleted, in the same order. */
export async function liveVaults(sql: Sql, ids: readonly string[]): Promise<Vault[]> {
  if (ids.length === 0) return [];
  const rows = await sql
    .selectFrom('vaults')
    .select('body')
    .where('id', 'in', ids)
    .where('archived_at', 'is', null)
    .execute();
  return rows.map(({ body }) => fromJson<Vault>(body)).sort((a, b) => ids.indexOf(a.id) - ids.indexOf(b.id));
}

/** The unarchived credentials of these vaults. */
export async function liveCredentials(sql: Sql, vaultIds: readonly string[]): Promise<Credential[]> {
  return (await liveRows(sql, vaultIds)).map(({ body }) => fromJson<Credential>(body));
}

/**
 * What a session or a hand may use, in the order of its vaults, since the first match wins. One that attached a vault
 * while it was shared is open to everyone, so it loses that vault's credentials when the vault is made private.
 */
export async function credentialsFor(
  sql: Sql,
  { vaultIds, privacy }: { vaultIds: readonly string[]; privacy?: Privacy },
): Promise<Credential[]> {
  return (await liveRows(sql, vaultIds))
    .filter(({ vault }) => isOpenTo(privacy?.owner, fromJson<Vault>(vault).owner))
    .map(({ body }) => fromJson<Credential>(body))
    .sort((a, b) => vaultIds.indexOf(a.vault_id) - vaultIds.indexOf(b.vault_id));
}

async function liveRows(sql: Sql, vaultIds: readonly string[]): Promise<{ body: string; vault: string }[]> {
  if (vaultIds.length === 0) return [];
  return sql
    .selectFrom('credentials')
    .innerJoin('vaults', 'vaults.id', 'credentials.vault_id')
    .select(['credentials.body', 'vaults.body as vault'])
    .where('vault_id', 'in', vaultIds)
    .where('credentials.archived_at', 'is', null)
    .execute();
}

export function credentialWebhook(
  { id, vault_id }: Pick<Credential, 'id' | 'vault_id'>,
  change: 'created' | 'archived' | 'deleted' | 'refresh_failed',
): WebhookData {
  return { type: `vault_credential.${change}`, id, vault_credential_id: id, vault_id };
}
