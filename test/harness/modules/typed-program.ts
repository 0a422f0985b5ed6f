// Compiled, and never run, by scripts/check-install.sh: with only the packages that a user gets.

import {
  type ContextStep,
  createCuttle,
  type Hand,
  type Harness,
  type ModelProvider,
  nativeHarnessWith,
  type SandboxProvider,
} from 'cuttle';
import { harnessSuite, sandboxProviderSuite, startStandIn } from 'cuttle/testing';

const harness: Harness = {
  name: 'typed',
  async run({ session, hands }) {
    const { text } = await hands.execute('bash', { command: 'ls' });
    await session.emitEvent({ type: 'agent.message', content: [{ type: 'text', text }] });
    // @ts-expect-error Only the user confirms.
    await session.emitEvent({ type: 'user.tool_confirmation' });
  },
};
const step: ContextStep = ({ system }) => ({ system: system.trim() });
const lamp: Hand = { tools: [], execute: (name) => name };
const models: Record<string, ModelProvider> = {};

const cuttle = await createCuttle({
  port: 0,
  harnesses: [harness, nativeHarnessWith('neat', [step])],
  hands: { lamp },
  models,
});
await cuttle.emitEvent('id', { type: 'user.message', content: [{ type: 'text', text: 'Hello.' }] });
await (await cuttle.provision({ resources: [] })).release();
await cuttle.getEvents('id', { from: -1 });
for (const { run } of harnessSuite({ harness: 'typed', module: './typed.mjs' })) await run();
declare const provider: SandboxProvider;
for (const { run } of sandboxProviderSuite({ open: () => provider })) await run();
await (await startStandIn()).close();
