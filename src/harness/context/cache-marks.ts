import type { CacheMark } from '../../model/model.js';
import { merged } from '../../wire/merged.js';
import type { Step } from './context.js';

/**
 * Marks the system prompt, for every session of the agent; the end of this request, to write the cache; and the end
 * of the one before, to read it. The provider looks only 20 blocks back from a mark, and parallel calls can add more.
 */
export const markCache: Step = ({ groups }, { settings: { cache } }) => {
  if (cache === 'off') return undefined;
  const mark: CacheMark = { type: 'ephemeral', ...(cache === '1h' && { ttl: cache }) };
  return {
    cacheInputs: mark,
    groups: [...groups.slice(0, -2), ...groups.slice(-2).map((group) => merged(group, { mark }))],
  };
};
