// The pages of resources share most of their code, so they load as one.

export { AgentPage } from '../agents/agent.js';
export { Agents } from '../agents/agents.js';
export { AuditLog } from '../audit/audit.js';
export { DeploymentPage, Deployments } from '../deployments/deployments.js';
export { EnvironmentPage, Environments } from '../environments/environments.js';
export { ComparePage } from '../evals/compare.js';
export { EvalPage } from '../evals/eval.js';
export { Evals } from '../evals/evals.js';
export { Files } from '../files/files.js';
export { Keys } from '../keys/keys.js';
export { DreamPage } from '../memory/dream.js';
export { Dreams } from '../memory/dreams.js';
export { MemoryPage } from '../memory/memory.js';
export { StorePage, Stores } from '../memory/stores.js';
export { People } from '../people/people.js';
export { Workspaces } from '../people/workspaces.js';
export { SkillPage, Skills } from '../skills/skills.js';
export { Storage } from '../storage/storage.js';
export { Connected } from '../vaults/connect.js';
export { VaultPage, Vaults } from '../vaults/vaults.js';
export { WebhookPage, Webhooks } from '../webhooks/webhooks.js';
export { Workers } from '../workers/workers.js';
