import * as z from 'zod';
import { normalizeTime } from './time.js';

/** In an update: refuse it unless the resource is still as the client read it. */
export const precondition = z
  .strictObject({
    type: z.literal('updated_at'),
    updated_at: z.iso
      .datetime({ offset: true, error: 'Must be the updated_at that you read' })
      .transform(normalizeTime),
  })
  .nullish();

export type Precondition = z.output<typeof precondition>;
