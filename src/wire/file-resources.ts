import type { BetaManagedAgentsFileResource } from '@anthropic-ai/sdk/resources/beta/sessions/resources';
import * as z from 'zod';
import { UPLOADS_DIR } from '../runner/protocol.js';

export type MountedFile = BetaManagedAgentsFileResource;

export const MAX_MOUNTED_FILES = 500;

export const uploadPath = z
  .string()
  .max(1024)
  .refine((path) => path.isWellFormed() && !/\p{Cc}/u.test(path), 'Must be text, with no control character')
  .refine(
    (path) => !path.split('/').includes('..'),
    `Must stay within ${UPLOADS_DIR}, so it may have no ".."`,
  )
  .refine(
    (path) => !/(^|\/)\.?$/.test(path) && reRooted(path) !== UPLOADS_DIR,
    "Must end with the file's name",
  )
  .refine(
    (path) => path.split('/').every((name) => Buffer.byteLength(name) <= 255),
    'No name in it may be over 255 bytes',
  );

export const fileResource = z.strictObject({
  type: z.literal('file'),
  file_id: z.string(),
  mount_path: uploadPath.nullish(),
});

export type FileResourceParams = z.output<typeof fileResource>;

export const resourceAdd = z.discriminatedUnion('type', [fileResource], {
  error: 'Only a file can be added to a session that exists',
});

/** Under the uploads folder, unless it is there already. */
export function reRooted(given: string): string {
  const path = ['', ...given.split('/').filter((name) => name !== '' && name !== '.')].join('/');
  return `${path}/`.startsWith(`${UPLOADS_DIR}/`) ? path : UPLOADS_DIR + path;
}
