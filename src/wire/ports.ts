// Cuttle's own routes for the ports that programs in a sandbox listen on.

import * as z from 'zod';
import { PROXY_PORT } from '../runner/protocol.js';
import { handName, MAIN_HAND } from './hands.js';
import type { Timestamp } from './time.js';

const A_PORT = 'Must be a whole number from 1 to 65535';

export const portNumber = z
  .int(A_PORT)
  .min(1, A_PORT)
  .max(65_535, A_PORT)
  .refine((port) => port !== PROXY_PORT, `${PROXY_PORT} is the sandbox's own proxy. Use another port`);

const hand = handName.default(MAIN_HAND);

export const previewLinkCreate = z.strictObject({ port: portNumber, hand });
export const portConnectionQuery = z.strictObject({ port: z.coerce.number().pipe(portNumber), hand });

/** A port of one of a session's hands. */
export interface HandPort {
  hand: string;
  port: number;
}

export interface ListeningPort extends HandPort {
  type: 'port';
}

export interface PreviewLink {
  type: 'preview_link';
  url: string;
  expires_at: Timestamp;
}
