// What a model writes to use Codex's tools.

import { TOOLSET } from './client.js';
import { ofType } from './conversation.js';

export const CODEX = { metadata: { 'cuttle.harness': 'codex' } };
/** Codex has this model write scripts. */
export const CODE_MODE = { ...CODEX, model: 'gpt-6.2-sol' };
export const ASKING = {
  tools: [{ ...TOOLSET, default_config: { permission_policy: { type: 'always_ask' } } }],
};

export const command = (cmd: string, more = {}) => ({ name: 'exec_command', input: { cmd, ...more } });
export const script = (input: string) => ({ name: 'exec', input: { input } });
export const patchText = (...lines: string[]) => ['*** Begin Patch', ...lines, '*** End Patch'].join('\n');
export const patch = (...lines: string[]) => command(`apply_patch <<'EOF'\n${patchText(...lines)}\nEOF`);

/** The text of each result in a request. */
export const resultsIn = ({ messages }) =>
  messages
    .flatMap(({ content }) => content)
    .filter(({ type }) => type === 'tool_result')
    .map(({ content }) => content.map(({ text, type }) => text ?? `<${type}>`).join('\n'));

export const toldIn = (conversation) => resultsIn(conversation.requests().at(-1));
export const callsIn = (events) =>
  ofType(events, 'agent.tool_use').map(({ name, input }) => ({ name, ...input }));

/** A turn in which every call that asks is allowed. */
export async function allowing(conversation, prompt = 'Go.') {
  const events = await conversation.turn(prompt);
  while (events.at(-1).stop_reason.type === 'requires_action') {
    const [tool_use_id] = events.at(-1).stop_reason.event_ids;
    await conversation.send({ type: 'user.tool_confirmation', tool_use_id, result: 'allow' });
    events.push(...(await conversation.until()));
  }
  return events;
}
