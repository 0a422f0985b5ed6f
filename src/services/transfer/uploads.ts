// A session's mounted files in an archive. The manifest lists them, and their bytes come in that order, in pieces.

import { PassThrough } from 'node:stream';
import * as z from 'zod';
import type { Files } from '../../catalog/files.js';
import type { HolderRef } from '../../hands/hand-rows.js';
import { type MountedUpload, uploadsOf } from '../../hands/mounts/uploads.js';
import type { HeldHand } from '../../session/held-hand.js';
import type { SessionDefinition } from '../../session/session.js';
import type { Content, Contents } from '../../store/contents.js';
import type { Sql } from '../../store/database.js';
import { newFile } from '../../store/file-rows.js';
import { invalid, quote } from '../../wire/errors.js';
import { uploadPath } from '../../wire/file-resources.js';
import { MAX_FILE_BYTES, mimeTypeOf } from '../../wire/files.js';
import { handName } from '../../wire/hands.js';
import { text } from '../../wire/parse.js';
import { resourceFor, saveUploads, withMountedFile } from '../sessions/uploads.js';
import type { ArchiveEntry } from './archive.js';

export const listedUpload = z.strictObject({
  hand: handName,
  mount_path: uploadPath,
  filename: text(1, 4096).regex(/^\P{Cc}*$/u, 'Must hold no control character'),
  mime_type: z.string(),
  size_bytes: z.int().min(0).max(MAX_FILE_BYTES),
});

export type ListedUpload = z.output<typeof listedUpload>;
export type OutgoingUpload = { listed: ListedUpload; contentId: string };

export async function outgoingUploads(sql: Sql, hands: HeldHand[]): Promise<OutgoingUpload[]> {
  const all: OutgoingUpload[] = [];
  for (const { name: hand, recipe } of hands) {
    for (const { resource, file, contentId } of await uploadsOf(sql, recipe)) {
      const { filename, mime_type, size_bytes } = file;
      all.push({
        listed: { hand, mount_path: resource.mount_path, filename, mime_type, size_bytes },
        contentId,
      });
    }
  }
  return all;
}

export async function* uploadEntries(
  contents: Contents,
  uploads: OutgoingUpload[],
): AsyncGenerator<ArchiveEntry> {
  for (const [index, { contentId }] of uploads.entries()) {
    let piece = 0;
    for await (const bytes of contents.read(contentId)) yield [`uploads/${index}-${piece++}`, bytes];
    if (piece === 0) yield [`uploads/${index}-0`, Buffer.alloc(0)];
  }
}

export class IncomingUploads {
  /** The session's, with the files mounted. */
  readonly definition: SessionDefinition;
  private readonly expected: Omit<MountedUpload, 'contentId'>[] = [];
  private readonly arrived: MountedUpload[] = [];
  private writing: { pieces: PassThrough; content: Promise<Content>; size: number } | undefined;

  constructor(
    private readonly parts: { contents: Contents; files: Files },
    private readonly workspaceId: string,
    bare: SessionDefinition,
    listed: ListedUpload[],
  ) {
    const hands: SessionDefinition['hands'] = [...bare.hands];
    for (const [index, each] of listed.entries()) {
      const hand = hands.find(({ name }) => name === each.hand);
      if (!hand) throw invalid(`uploads.${index}.hand: The session has no hand named ${quote(each.hand)}.`);
      const file = newFile({ ...each, mime_type: mimeTypeOf(each.filename, each.mime_type) });
      const resource = resourceFor(file, each.mount_path);
      hands[hands.indexOf(hand)] = withMountedFile(hand, resource, `uploads.${index}.`);
      this.expected.push({ file, resource });
    }
    this.definition = { ...bare, hands };
  }

  async add(bytes: Buffer): Promise<void> {
    const upload = this.expected[this.arrived.length];
    if (!upload || (this.writing?.size ?? 0) + bytes.length > upload.file.size_bytes)
      throw invalid('It has more bytes than the listed uploads have.');
    this.writing ??= this.begin();
    const { pieces, content } = this.writing;
    await Promise.race([new Promise((taken) => pieces.write(bytes, taken)), content]);
    this.writing.size += bytes.length;
    if (this.writing.size < upload.file.size_bytes) return;
    pieces.end();
    this.arrived.push({ ...upload, contentId: (await content).id });
    this.writing = undefined;
  }

  async save(sql: Sql, session: HolderRef): Promise<void> {
    const missing = this.expected[this.arrived.length];
    if (missing)
      throw invalid(`archive: It lacks bytes of the file at ${quote(missing.resource.mount_path)}.`);
    await saveUploads(sql, this.parts.files, session, this.arrived);
  }

  async discard(): Promise<void> {
    this.writing?.pieces.destroy();
    await this.writing?.content.catch(() => {});
    for (const { contentId } of this.arrived) await this.parts.contents.discard(contentId);
  }

  private begin(): NonNullable<IncomingUploads['writing']> {
    const pieces = new PassThrough();
    return { pieces, content: this.parts.contents.write(this.workspaceId, pieces), size: 0 };
  }
}
