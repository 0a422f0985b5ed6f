// Applies what a session has changed, as far as the folder does not have it yet.

import { posix } from 'node:path';
import { Readable } from 'node:stream';
import Anthropic from '@anthropic-ai/sdk';
import type { FileVersion, SessionChanges } from '../../wire/changes.js';
import type { EventFolder, SavedFile } from '../../wire/inspection.js';
import { applyChanges, type Change, type Outcome, READS_AT_ONCE } from './apply.js';
import { asBytes, asText } from './git.js';
import { ignoredFiles } from './guard.js';
import { type Applied, Ledger, originOf } from './ledger.js';
import type { LocalFolder } from './local-folder.js';
import { isSame, merge, type Version } from './versions.js';

const PAGE = 1000;
const RULES = /(^|\/)\.gitignore$/i;

/** A renamed file is two of these. */
type Sides = Partial<Record<'old' | 'new', FileVersion>>;

export interface ApplyOptions {
  reserved: string[];
  /** Whether to bring all of it, and not just what is new since the last apply. */
  again?: boolean;
  /** Whether the person has seen the diff, and said yes to it. */
  isApproved?: boolean;
  /** Set if no other path can have changed since the last apply. */
  only?: Set<string>;
}

/** The changes of one session up to one moment, however far it gets meanwhile. */
export class PendingChanges {
  private constructor(
    private readonly client: Anthropic,
    private readonly sessionId: string,
    private readonly first: SessionChanges,
    private readonly files: Map<string, Sides>,
    /** The old paths of renamed files. */
    private readonly moved: Set<string>,
  ) {}

  /** By default, from its start until now. */
  static async of(
    client: Anthropic,
    sessionId: string,
    between: { from?: string; to?: string } = {},
  ): Promise<PendingChanges> {
    const list = (page?: string): Promise<SessionChanges> =>
      client.get(`/v1/sessions/${sessionId}/changes`, { query: { ...between, limit: PAGE, page } });
    const first = await list();
    const files = new Map<string, Sides>();
    const moved = new Set<string>();
    const pathOf = ({ path }: FileVersion): string =>
      unescaped(path.startsWith(`${first.path}/`) ? path.slice(first.path.length + 1) : `/${path}`);
    const note = (side: keyof Sides, version: FileVersion | null): void => {
      if (!version) return;
      const path = pathOf(version);
      files.set(path, { ...files.get(path), [side]: version });
    };
    for (let page: SessionChanges | undefined = first; page; ) {
      for (const file of page.data) {
        for (const side of ['old', 'new'] as const) note(side, file[side]);
        if (file.old && file.new && file.old.path !== file.new.path) moved.add(pathOf(file.old));
      }
      page = page.next_page ? await list(page.next_page) : undefined;
    }
    return new PendingChanges(client, sessionId, first, files, moved);
  }

  /** The id of that moment's event. */
  get end(): string | undefined {
    return this.first.to.event_id ?? undefined;
  }

  get paths(): string[] {
    return [...this.files.keys()];
  }

  /** With no changes, there may still be earlier ones to take back. */
  concern(folder: LocalFolder): boolean {
    return this.files.size > 0 || this.ledgerOf(folder).paths.length > 0;
  }

  /** The folder that the session has a copy of, if that is known to be another, and this one has had no changes. */
  otherOrigin(folder: LocalFolder): string | undefined {
    const origin = originOf(this.start);
    return origin === folder.root || this.ledgerOf(folder).paths.length > 0 ? undefined : origin;
  }

  async applyTo(
    folder: LocalFolder,
    { reserved, again, isApproved, only }: ApplyOptions,
  ): Promise<Outcome[]> {
    const ledger = this.ledgerOf(folder);
    const known = new Set(ledger.paths);
    const all = [...new Set([...this.paths, ...known])];
    const changesRules = [...(only ?? all)].some((path) => RULES.test(path));
    // Other rules may bring older files into view.
    const paths = only && !changesRules ? all.filter((path) => only.has(path)) : all;
    if (changesRules) for (const path of await ignoredFiles(folder)) ledger.onceIgnored.add(path);

    const unrecorded = new Map<string, Applied>();
    const changeAt = (path: string): Change => ({
      path,
      isDeletion: !this.files.get(path)?.new,
      mayDiscard: isApproved || (this.moved.has(path) && !known.has(path)),
      read: async () => {
        const [sides, last] = [this.files.get(path), ledger.get(path)];
        const [original, latest] = await Promise.all([
          last ? last.original : this.read(this.first.from.event_id, sides?.old),
          this.read(this.first.to.event_id, sides?.new),
        ]);
        // A file drops out of the changes if it was taken back, but also if the copy has come to ignore it.
        const hasDroppedOut = !sides && last && !isSame(original, last.applied);
        const theirs = hasDroppedOut ? await this.lookUp(path) : sides ? latest : original;
        const own = last ? last.own : original;
        unrecorded.set(path, { original, applied: theirs, own });
        return { base: last && !(again && sides) ? last.applied : original, theirs, own };
      },
    });
    // If it cannot be written, that is found out before the folder changes.
    ledger.save();
    const outcomes = new Map<string, Outcome>();
    const options = { reserved, onceIgnored: [...ledger.onceIgnored], onceAllowed: ledger.paths };
    const apply = async (some: string[]): Promise<void> => {
      for await (const outcome of applyChanges(folder, some.map(changeAt), options)) {
        const applied = unrecorded.get(outcome.path);
        if (applied && outcome.type !== 'not_applied') ledger.set(outcome.path, applied);
        unrecorded.delete(outcome.path);
        outcomes.set(outcome.path, outcome);
      }
    };
    try {
      await apply(paths);
      // A new file may be one that the rules just written no longer ignore.
      if (changesRules) await apply(paths.filter((path) => outcomes.get(path)?.type === 'ignored'));
    } finally {
      ledger.save();
    }
    return [...outcomes.values()];
  }

  /** Notes that the session has just been given these by the folder, so that the next merge starts from them. */
  async noteSent(folder: LocalFolder, sent: Map<string, Version | undefined>): Promise<void> {
    const ledger = this.ledgerOf(folder);
    const note = async ([path, applied]: [string, Version | undefined]): Promise<void> => {
      const [sides, last] = [this.files.get(path), ledger.get(path)];
      const original = !last && sides ? await this.read(this.first.from.event_id, sides.old) : applied;
      const edited = last?.applied && last.own && applied && (await merge(last.applied, last.own, applied));
      const own = edited && !edited.hasMarkers ? edited.version : applied;
      ledger.set(path, { original: last ? last.original : original, applied, own });
    };
    await Readable.from(sent).forEach(note, { concurrency: READS_AT_ONCE });
    ledger.save();
  }

  ledgerOf({ root }: LocalFolder): Ledger {
    return new Ledger(root, this.start);
  }

  private get start(): string {
    return this.first.from.event_id ?? this.sessionId;
  }

  /** What the copy has at a path in the end, whether or not it ignores that. */
  private async lookUp(path: string): Promise<Version | undefined> {
    const { end } = this;
    if (!end) return undefined;
    const wanted = posix.join(unescaped(this.first.path), path);
    const route = `/v1/sessions/${this.sessionId}/events/${encodeURIComponent(end)}/files`;
    const query = { path: escaped(posix.dirname(wanted)), name_contains: asText(posix.basename(wanted)) };
    const list = (page?: string): Promise<EventFolder | undefined> =>
      this.client
        .get<EventFolder>(route, { query: { ...query, limit: PAGE, page } })
        .catch((error: unknown) => (isNoFolder(error) ? undefined : Promise.reject(error)));
    for (let page = await list(); page; page = page.next_page ? await list(page.next_page) : undefined) {
      if (page.unavailable) throw new Error(page.unavailable.message);
      const entry = page.data.find((each) => unescaped(each.path) === wanted);
      if (entry) return this.read(end, entry);
    }
    return undefined;
  }

  private async read(
    eventId: string | null,
    version: FileVersion | SavedFile | undefined,
  ): Promise<Version | undefined> {
    if (!version || version.type === 'folder') return undefined;
    if (version.type === 'symlink')
      return { kind: 'link', content: Buffer.from(unescaped(version.target), 'latin1') };
    const route = `/v1/sessions/${this.sessionId}/events/${encodeURIComponent(eventId ?? '')}/files/content`;
    const response = await this.client.get(route, { query: { path: version.path } }).asResponse();
    const content = Buffer.from(await response.arrayBuffer());
    if (content.length !== version.size_bytes) throw new Error('its download was cut short');
    return { kind: (version.mode ?? 0) & 0o100 ? 'executable' : 'file', content };
  }
}

/** In the API's paths, `%XX` stands for a byte. */
function unescaped(path: string): string {
  return asBytes(path).replace(/%([0-9a-f]{2})/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
}

function escaped(bytes: string): string {
  return bytes.replace(/[%\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16)}`);
}

function isNoFolder(error: unknown): boolean {
  return error instanceof Anthropic.APIError && (error.status === 404 || error.status === 400);
}
