// The text messages that a client sends on the WebSocket of a visit.

import * as z from 'zod';
import { handName, MAIN_HAND } from './hands.js';
import { list } from './parse.js';

const MAX_COMMAND_CHARACTERS = 100_000;

const word = z.string().refine((text) => !text.includes('\0'), 'May not hold a NUL character');
const path = word.min(1).max(4096);
const cells = z.int().min(1).max(2000);
const size = { columns: cells, rows: cells };

export const visitQuery = z.strictObject({ hand: handName.default(MAIN_HAND) });

/** The first one. With no `command`, `run` starts a shell. A copy goes as a tar. */
export const visitStart = z.discriminatedUnion('type', [
  z.strictObject({
    type: z.literal('run'),
    command: list(word, 1, 10_000)
      .refine(
        (words) => words.join(' ').length <= MAX_COMMAND_CHARACTERS,
        'May hold at most 100,000 characters. Send more through stdin',
      )
      .optional(),
    terminal: z
      .strictObject({
        ...size,
        name: z
          .string()
          .regex(/^[\w.+-]{1,64}$/)
          .default('xterm-256color'),
      })
      .optional(),
  }),
  z.strictObject({ type: z.literal(['upload', 'download']), path }),
]);
export type VisitStart = z.output<typeof visitStart>;

export const visitControl = z.discriminatedUnion('type', [
  z.strictObject({ type: z.literal('resize'), ...size }),
  z.strictObject({ type: z.literal(['end_input', 'pause', 'resume']) }),
]);
export type VisitControl = z.output<typeof visitControl>;
