import { randomUUID } from 'node:crypto';
import { HOST } from '../support/upstream.js';

export const PLACEHOLDER = /^ANTHROPIC_SECRET_PLACEHOLDER_[0-9a-f]{32}$/;
export const SECRET = `sk-${randomUUID()}`;
export const MASK = '*'.repeat(SECRET.length);

export const SCHEMES = [
  { scheme: 'HTTPS', tls: 'trusted' },
  { scheme: 'HTTP', tls: false },
];

export const limitedTo = (...allowed_hosts: string[]) => ({ type: 'limited', allowed_hosts });

/** A credential that puts SECRET in place of $TOKEN, for HOST. */
export const variable = (more = {}) => ({
  type: 'environment_variable',
  secret_name: 'TOKEN',
  secret_value: SECRET,
  networking: limitedTo(HOST),
  ...more,
});

/** A session with a sandbox. `variables` go in a vault of its own. */
export async function sandbox(cuttle, { variables = [], ...params } = {}) {
  const vault = await cuttle.vault(...variables);
  const { bash, conversation } = await cuttle.workbench({}, { vault_ids: [vault.id], ...params });
  const sh = async (command: string) => (await bash(command)).text;
  return {
    vault,
    conversation,
    sh,
    curl: (args: string) => sh(`curl -sS ${args}`),
    node: (script: string) => sh(`node --input-type=module <<'END'\n${script}\nEND`),
    async audited() {
      const { body } = await cuttle.raw('GET', '/v1/audit_records?limit=100');
      return body.data.filter(({ session_id, route }) => session_id === conversation.id && !route);
    },
  };
}
