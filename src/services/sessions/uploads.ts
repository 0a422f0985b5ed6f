// The files that a session mounts. It has a copy of each, which shares the original's bytes.

import type { Files } from '../../catalog/files.js';
import type { HolderRef } from '../../hands/hand-rows.js';
import type { MountedUpload } from '../../hands/mounts/uploads.js';
import { type HeldHand, traitsOf } from '../../session/held-hand.js';
import { inLockOrder } from '../../store/contents.js';
import type { Sql } from '../../store/database.js';
import { invalid, quote } from '../../wire/errors.js';
import {
  type FileResourceParams,
  MAX_MOUNTED_FILES,
  type MountedFile,
  reRooted,
} from '../../wire/file-resources.js';
import type { FileResource } from '../../wire/files.js';
import { newId } from '../../wire/ids.js';
import type { SessionCreate } from '../../wire/sessions.js';
import { now, nowAfter } from '../../wire/time.js';

export function resourceFor({ id: file_id }: FileResource, path: string): MountedFile {
  const time = now();
  return {
    type: 'file',
    id: newId('sesrsc'),
    file_id,
    mount_path: reRooted(path),
    created_at: time,
    updated_at: time,
  };
}

export async function newUpload(
  files: Files,
  workspaceId: string,
  { file_id, mount_path }: FileResourceParams,
): Promise<MountedUpload> {
  const copy = await files.copy(workspaceId, file_id);
  return { ...copy, resource: resourceFor(copy.file, mount_path ?? file_id) };
}

/** A new hand, with the files that are `given`, and those of `resources`. */
export async function withUploads(
  files: Files,
  workspaceId: string,
  bare: HeldHand,
  resources: SessionCreate['resources'],
  given: MountedUpload[] = [],
): Promise<{ hand: HeldHand; uploads: MountedUpload[] }> {
  let hand = given.reduce((before, { resource }) => withMountedFile(before, resource), bare);
  const uploads = [...given];
  for (const [index, params] of (resources ?? []).entries()) {
    if (params.type !== 'file') continue;
    const upload = await newUpload(files, workspaceId, params);
    hand = withMountedFile(hand, upload.resource, `resources.${index}.`);
    uploads.push(upload);
  }
  return { hand, uploads };
}

/** The hand with one more file, whose time is later than any other's. `where` begins the field that a refusal names. */
export function withMountedFile(hand: HeldHand, resource: MountedFile, where = ''): HeldHand {
  const { files = [] } = hand.recipe;
  if (!traitsOf(hand.recipe).serverMounts)
    throw invalid(`${where}type: A self-hosted environment takes no file.`).because('resource not mountable');
  if (files.length >= MAX_MOUNTED_FILES)
    throw invalid(`A session can mount at most ${MAX_MOUNTED_FILES} files.`);
  const path = resource.mount_path;
  const other = files.find(
    ({ mount_path }) => `${path}/`.startsWith(`${mount_path}/`) || mount_path.startsWith(`${path}/`),
  );
  if (other) throw invalid(`${where}mount_path: It clashes with the file at ${quote(other.mount_path)}.`);
  const time = nowAfter(files.at(-1)?.created_at ?? resource.created_at);
  return replaceMountedFiles(hand, [...files, { ...resource, created_at: time, updated_at: time }]);
}

export function replaceMountedFiles(hand: HeldHand, files: MountedFile[]): HeldHand {
  return { ...hand, recipe: { ...hand.recipe, files } };
}

export async function saveUploads(
  sql: Sql,
  files: Files,
  session: HolderRef,
  uploads: MountedUpload[],
): Promise<void> {
  const scope = { type: 'session', id: session.id } as const;
  for (const { file, contentId, isUnlisted } of inLockOrder(uploads))
    await files.add(sql, session.workspaceId, { file: { ...file, scope }, contentId, isUnlisted });
}
