// The local folders that an eval file names, as archives in the Files API.

import { createWriteStream, openAsBlob, realpathSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import type Anthropic from '@anthropic-ai/sdk';
import { messageOf } from '../../wire/errors.js';
import { withProgress } from '../client/terminal.js';
import { EXIT, Failure, onExit } from '../exit.js';
import { asText, newScratchFolder } from '../folder/git.js';
import { isWithin, LocalFolder } from '../folder/local-folder.js';
import { contentsOf } from '../folder/pack.js';
import { type TarEntry, tarOf } from '../folder/tar.js';
import { dataFolder } from '../folder/work.js';
import type { EvalFile, FileCase } from './file.js';

interface Listing {
  root: string;
  entries: TarEntry[];
}

/** By field, such as `cases.3.folder`. Fields that name the same files share one. */
export type Listings = Map<string, Listing>;

/** An agent never gets the eval file or a check's folder, even if its own holds them. Nor any history, which might. */
export async function listFolders({ path, cases, mistakes }: EvalFile): Promise<Listings> {
  const list = async (name: 'folder' | 'check_folder', hidden: string[]): Promise<Listings> => {
    const [byRoot, byField]: [Listings, Listings] = [new Map(), new Map()];
    for (const { field, given } of cases) {
      const place = given[name];
      if (typeof place !== 'string') continue;
      const root = resolve(dirname(path), place);
      const listing =
        byRoot.get(root) ?? (await mistakes.from(`${field}.${name}`, () => listingOf(root, hidden)));
      if (!listing) continue;
      byRoot.set(root, listing);
      byField.set(`${field}.${name}`, listing);
    }
    return byField;
  };
  const checks = await list('check_folder', []);
  const roots = new Set([...checks.values()].map(({ root }) => root));
  const listings = new Map([...checks, ...(await list('folder', [realpathSync(path), ...roots]))]);
  for (const { field } of cases) {
    const [seen, unseen] = [listings.get(`${field}.folder`), listings.get(`${field}.check_folder`)];
    if (seen && seen.root === unseen?.root)
      mistakes.add(
        `${field}.check_folder: This is the case's "folder" too, so it would overwrite the agent's work.`,
      );
  }
  return listings;
}

async function listingOf(path: string, hidden: string[]): Promise<Listing> {
  try {
    if (statSync(path, { throwIfNoEntry: false })?.isFile()) throw new Error(`${path} is not a folder.`);
    const folder = await LocalFolder.open(path);
    const { root } = folder;
    const { files } = await contentsOf(folder, dataFolder(), { withHistory: false });
    const within = hidden.filter((each) => each !== root && isWithin(each, root));
    const isHidden = (entry: TarEntry): boolean =>
      within.some((each) => isWithin(join(root, asText(entry.path)), each));
    return { root, entries: files.filter((entry) => !isHidden(entry)) };
  } catch (error) {
    throw new Failure(messageOf(error).replace(/^--dir:? /, ''), EXIT.usage);
  }
}

/** Uploads each folder once. An eval keeps copies of its own, so they are deleted when it has them, or the command ends. */
export class FolderUploads {
  private readonly ids = new Map<Listing, string>();

  constructor(
    private readonly client: Anthropic,
    private readonly listings: Listings,
  ) {
    onExit(() => this.delete());
  }

  /** What the API takes for this field of the case. */
  async of({ field, given }: FileCase, name: 'folder' | 'check_folder'): Promise<unknown> {
    const listing = this.listings.get(`${field}.${name}`);
    if (!listing) return given[name];
    const file_id =
      this.ids.get(listing) ?? (await withProgress(`Uploading ${listing.root}`, () => this.upload(listing)));
    this.ids.set(listing, file_id);
    return { file_id };
  }

  async delete(): Promise<void> {
    const ids = [...this.ids.values()];
    await Promise.allSettled(ids.map((id) => this.client.beta.files.delete(id, {}, { timeout: 10_000 })));
    this.ids.clear();
  }

  private async upload({ entries }: Listing): Promise<string> {
    const archive = join(newScratchFolder(), 'eval-folder.tar.gz');
    await pipeline(tarOf(Readable.from([entries])), createGzip({ level: 1 }), createWriteStream(archive));
    const file = new File([await openAsBlob(archive)], 'eval-folder.tar.gz');
    return (await this.client.beta.files.upload({ file })).id;
  }
}
