// How much memory and CPU a sandbox gets: what its environment asks for, within what the operator allows.

import type { Config } from '../../config/config.js';
import { type Recipe, traitsOf } from '../../session/held-hand.js';
import type { CloudConfig } from '../../wire/environments.js';

type Asked = Pick<CloudConfig, 'memory_mb' | 'cpus'>;
type Limits = Config['sandboxes'];

export function allowanceRefusal(asked: Asked, limits: Limits): string | undefined {
  const most = ceilingsOf(limits);
  for (const field of ['memory_mb', 'cpus'] as const) {
    if ((asked[field] ?? 0) > most[field])
      return `config.${field}: Must be at most ${most[field]}. The operator can allow more, in sandboxes.max_${field}.`;
  }
  return undefined;
}

/**
 * The operator's limits, with the recipe's memory and CPU in place of the defaults. It gets less than it asks for if
 * the operator has since lowered them, or it has come from a larger server.
 */
export function limitsFor(recipe: Recipe | undefined, limits: Limits): Limits {
  const { memory_mb, cpus }: Asked = (recipe && traitsOf(recipe).sandbox) ?? {};
  const most = ceilingsOf(limits);
  return {
    ...limits,
    ...(memory_mb && { memory_mb: Math.min(memory_mb, most.memory_mb) }),
    ...(cpus && { cpus: Math.min(cpus, most.cpus) }),
  };
}

function ceilingsOf({ memory_mb, max_memory_mb, cpus, max_cpus }: Limits): Required<Asked> {
  return { memory_mb: max_memory_mb ?? memory_mb, cpus: max_cpus ?? cpus ?? Number.POSITIVE_INFINITY };
}
