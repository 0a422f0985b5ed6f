// Apart from provision.ts, whose types reach packages that a user does not have.

import type { ToolResult } from '../../wire/tool-result.js';

/** As for a new session. With no environment, it is a sandbox with the default settings. */
export interface ProvisionParams {
  resources?: object[];
  environment_id?: string;
  vault_ids?: string[];
}

export interface Provisioned {
  /** A session can be given this hand, as `hand_id`. */
  id: string;
  execute(name: string, input: unknown): Promise<ToolResult>;
  /** Ends its calls, and erases it unless a session holds it. Safe to call again. */
  release(): Promise<void>;
}
