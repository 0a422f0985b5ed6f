// The tokens of a hand's repositories. Each is a secret under its resource's id, and is erased with the hand.

import type { SecretWriter } from '../../catalog/secret-writer.js';
import type { HeldHand } from '../../session/held-hand.js';
import type { Sql } from '../../store/database.js';
import type { SessionCreate } from '../../wire/sessions.js';

/** By resource id. */
export type RepositoryTokens = Map<string, string>;

export async function sealTokens(
  sql: Sql,
  secrets: SecretWriter,
  workspaceId: string,
  hand: HeldHand,
  tokens: RepositoryTokens,
): Promise<void> {
  for (const [id, token] of tokens) await secrets.put(sql, { workspaceId, id, ownerId: hand.id }, token);
}

/** Where a repository's token is stored already. */
type TokenSource = Parameters<SecretWriter['copy']>[1];

/** Gives each repository of a hand the token that its source has now. `sources` are in the order of the repositories. */
export async function copyTokens(
  sql: Sql,
  secrets: SecretWriter,
  workspaceId: string,
  hand: HeldHand,
  sources: TokenSource[],
): Promise<void> {
  for (const [index, { id }] of hand.recipe.resources.entries()) {
    const source = sources[index];
    if (source) await secrets.copy(sql, source, { workspaceId, id, ownerId: hand.id });
  }
}

/** A deployment keeps its tokens in one record, by their positions among all its resources. */
export function deploymentTokens(id: string, resources: SessionCreate['resources']): TokenSource[] {
  return (resources ?? []).flatMap(({ type }, position) =>
    type === 'github_repository' ? { id, field: String(position) } : [],
  );
}
