// What a runner, and a worker that passes it on, may say has changed in a store's folder.

import * as z from 'zod';
import type { MemoryBatch } from '../../runner/protocol.js';
import { list } from '../../wire/parse.js';

export const memoryPath = z.string().max(5000);
const hash = z.string().regex(/^[0-9a-f]{64}$/);

export const memoryBatch: z.ZodType<MemoryBatch> = z.object({
  number: z.int32(),
  changes: list(
    z.object({ path: memoryPath, base: hash.nullable(), content: z.string().nullable() }),
    0,
    200,
  ),
  unfit: list(z.tuple([memoryPath, z.string().max(100)]), 0, 100),
  more: z.boolean(),
});
