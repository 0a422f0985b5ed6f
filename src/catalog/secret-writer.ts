import type { Sql } from '../store/database.js';

export interface SecretRef {
  workspaceId: string;
  /** The id of the credential or resource that it belongs to. */
  id: string;
}

export interface OwnedSecretRef extends SecretRef {
  /** The vault, hand, deployment or endpoint that it is erased with. */
  ownerId: string;
}

/** Stores, copies and erases secrets. Nothing here gives one back, so any service may hold it. */
export interface SecretWriter {
  put(sql: Sql, ref: OwnedSecretRef, value: unknown): Promise<void>;
  /** For a secret that is a record, which counts as empty until it is stored. Gives whether that changed it. */
  putRecord(sql: Sql, ref: OwnedSecretRef, record: Record<string, string>): Promise<boolean>;
  /** Copies a secret, or one `field` of a record, within the workspace of `to`. Does nothing if there is none. */
  copy(sql: Sql, from: { id: string; field?: string }, to: OwnedSecretRef): Promise<void>;
  /** By its own id, or all of an owner's. */
  erase(sql: Sql, ref: SecretRef): Promise<void>;
}
