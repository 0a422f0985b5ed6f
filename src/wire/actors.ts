import * as z from 'zod';

/** Who did something: a person, through any key or sign-in of theirs; a key that is nobody's; a schedule; or the server. */
export const actor = z.strictObject({
  type: z.enum(['user', 'api_key', 'deployment', 'system']),
  id: z.string(),
  /** As it was at the time. */
  name: z.string(),
});

export type Actor = z.output<typeof actor>;

/** Who acts in the server's own work, and in the calls of a program that embeds it. */
export const SYSTEM_ACTOR: Actor = { type: 'system', id: 'system', name: 'Cuttle' };
