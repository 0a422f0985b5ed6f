// What the server and its clients both read from a dream. The console imports this file, so it loads no schema.

import type { Dream } from './dreams.js';

/** In the metadata of a dream's session, the dream's id. */
export const DREAM_KEY = 'cuttle.dream';

export function inputsOf({ inputs }: Pick<Dream, 'inputs'>): { storeId: string; sessionIds: string[] } {
  return {
    storeId: inputs.find((input) => input.type === 'memory_store')?.memory_store_id ?? '',
    sessionIds: inputs.flatMap((input) => (input.type === 'sessions' ? input.session_ids : [])),
  };
}

export function hasEnded({ status }: Pick<Dream, 'status'>): boolean {
  return status !== 'pending' && status !== 'running';
}
