// How Codex is set up: with the gateway as its model and its executor, and nothing that would act by itself.

import { stringify } from 'smol-toml';
import { HOME } from '../../runner/protocol.js';
import { GATEWAY_URL, type JailPlan } from '../jail/jail.js';

const CODEX_HOME = `${HOME}/.codex`;

const FEATURES_OFF =
  `api_key_model_discovery apps command_sessions_world_state daemon_auto_start enable_request_compression
  goals hooks image_generation incremental_tools incremental_tools_legacy model_catalog_lookup multi_agent_v2 plugins
  shell_snapshot sleep_tool tool_suggest unbounded_connection_retries workspace_dependencies`.split(/\s+/);

const CONFIG = {
  model_provider: 'gateway',
  model_providers: {
    // Retries and deadlines are the runtime's.
    gateway: {
      name: 'gateway',
      base_url: `${GATEWAY_URL}/v1`,
      request_max_retries: 0,
      stream_max_retries: 0,
      stream_idle_timeout_ms: 2 ** 31 - 1,
    },
  },
  // The runtime permits each call, and the sandbox confines it.
  approval_policy: 'never',
  sandbox_mode: 'danger-full-access',
  // The runtime tells the model of these, and knows them better.
  include_environment_context: false,
  include_permissions_instructions: false,
  project_doc_max_bytes: 0,
  project_root_markers: [],
  skills: { include_instructions: false, bundled: { enabled: false } },
  web_search: 'disabled',
  tools: { experimental_request_user_input: { enabled: false } },
  agents: { enabled: false },
  analytics: { enabled: false },
  check_for_update_on_startup: false,
  features: Object.fromEntries(FEATURES_OFF.map((name) => [name, false])),
};

export function planFor(folder: string, window: number): JailPlan {
  return {
    command: [`${folder}/bin/codex`, 'app-server'],
    shown: [folder],
    files: { [`${CODEX_HOME}/config.toml`]: stringify({ ...CONFIG, model_context_window: window }) },
    env: { CODEX_HOME, CODEX_EXEC_SERVER_URL: GATEWAY_URL.replace('http', 'ws'), RUST_LOG: 'off' },
  };
}
