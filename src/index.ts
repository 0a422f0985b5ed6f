// The package's surface. All that is here is a promise, so it is kept small.

export type { MountPoint } from './hands/mounts/mount.js';
export type { OwnHand as Hand } from './hands/own-hands.js';
export { keeperOver } from './hands/sandbox/container/channels.js';
export type { Builder, Keeper, Layers, Sandbox, SandboxProvider } from './hands/sandbox/provider.js';
export type { ContextStep } from './harness/context/context.js';
export type { Hands, Harness, HarnessContext, HarnessSession, Model } from './harness/harness.js';
export { nativeHarnessWith } from './harness/native/index.js';
export { ModelError, type Provider as ModelProvider } from './model/model.js';
export { type KeeperStep, takeKeeperStep } from './runner/keeper.js';
export { type Cuttle, type CuttleOptions, createCuttle } from './server/library/cuttle.js';
export type { LoggedEvent } from './session/events.js';
export type { Recipe } from './session/held-hand.js';
export type { CloudConfig } from './wire/environments.js';
export type { ToolResult } from './wire/tool-result.js';
