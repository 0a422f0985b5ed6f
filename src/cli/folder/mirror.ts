// Keeps a folder and a session's copy of it in step between turns. Merges happen in the folder, and never in the copy.

import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import type { ServerConnection } from '../client/connection.js';
import { stdoutOf } from '../sessions/copy.js';
import { VisitSocket } from '../sessions/visit-socket.js';
import { LocalFile, type Outcome } from './apply.js';
import { type MirrorState, noteOrigin, readMirrorState, saveMirrorState } from './ledger.js';
import type { LocalFolder } from './local-folder.js';
import { contentsOf, type FolderContents, upload } from './pack.js';
import { PendingChanges } from './session-changes.js';
import { type TarEntry, tarOf } from './tar.js';
import { isSame, type Version } from './versions.js';
import { dataFolder } from './work.js';

/** A folder that is left empty goes too, since a file may take its place. */
const REMOVAL =
  'for path; do rm -f -- "$path" || exit; rmdir -p -- "$(dirname -- "$path")" 2>/dev/null; done; :';
const REMOVE = ['xargs', '-0', 'sh', '-c', REMOVAL, 'sh'];
const UNPACK = ['tar', '-xmf', '-'];
/** No file has this stamp, so one that is given it is compared by its content. */
const UNKNOWN = '';

export class Mirror {
  /** Unset until the session has its copy. */
  private state: MirrorState | undefined;

  /** If the session has a copy of which nothing is known here, every file is compared. */
  constructor(
    private readonly server: ServerConnection,
    private readonly sessionId: string,
    private readonly folder: LocalFolder,
    hasCopy: boolean,
  ) {
    this.state = readMirrorState(folder.root, sessionId);
    if (hasCopy) this.state ??= { unsettled: [], stamps: [] };
  }

  /** Merges what the session has changed since the last time into the folder. */
  async pull(): Promise<Outcome[]> {
    const { state, sessionId, folder } = this;
    if (!state) return [];
    const { client } = this.server;
    const recent = await PendingChanges.of(client, sessionId, { from: state.point });
    const only = new Set([...recent.paths, ...state.unsettled]);
    if (state.point && only.size === 0) return [];
    const changes = await PendingChanges.of(client, sessionId, { to: recent.end });
    const outcomes = await changes.applyTo(folder, {
      reserved: [dataFolder()],
      only: state.point ? only : undefined,
    });

    const stamps = new Map(state.stamps);
    const unsettled: string[] = [];
    for (const { path, type } of outcomes) {
      if (type === 'not_applied') unsettled.push(path);
      else if (type !== 'ignored') stamps.set(path, UNKNOWN);
    }
    this.save({ point: recent.end, unsettled, stamps: [...stamps] });
    // What could not be applied is tried each time, and told once.
    const fresh = new Set(recent.paths);
    return outcomes.filter(({ path, type }) => type !== 'not_applied' || fresh.has(path));
  }

  /** Gives the session what has changed in the folder. It overwrites, so `pull` comes first. */
  async push(): Promise<void> {
    const { state, sessionId, folder } = this;
    const { client } = this.server;
    const contents = await contentsOf(folder, dataFolder(), { withHistory: !state });
    // They are taken before any file is read, so an edit that comes in between is sent the next time.
    const stamps = this.stampsOf(contents);
    if (!state) {
      const { event_id } = await upload(client, sessionId, contents);
      noteOrigin(folder.root, event_id);
      return this.save({ point: event_id, unsettled: [], stamps: [...stamps] });
    }
    const before = new Map(state.stamps);
    const touched = [...new Set([...before.keys(), ...stamps.keys()])].filter(
      (path) => before.get(path) !== stamps.get(path),
    );
    if (touched.length === 0) return;
    const edits = await this.editsAmong(touched, stamps);
    if (edits.size > 0) await this.send(edits);
    this.save({ ...state, unsettled: [...state.unsettled, ...edits.keys()], stamps: [...stamps] });
  }

  private stampsOf({ files }: FolderContents): Map<string, string> {
    const stamps = new Map<string, string>();
    for (const { type, path } of files) {
      const stats = type === 'folder' ? undefined : this.folder.stat(path);
      if (stats) stamps.set(path, `${stats.ino} ${stats.size} ${stats.ctimeMs}`);
    }
    return stamps;
  }

  /** A file that was deleted has no version. */
  private async editsAmong(
    paths: string[],
    listed: Map<string, string>,
  ): Promise<Map<string, Version | undefined>> {
    const ledger = (await PendingChanges.of(this.server.client, this.sessionId)).ledgerOf(this.folder);
    const edits = new Map<string, Version | undefined>();
    for (const path of paths) {
      const { version } = new LocalFile(this.folder, path);
      const isIgnored = version && !listed.has(path);
      const last = ledger.get(path);
      if (!isIgnored && !(last && isSame(last.applied, version))) edits.set(path, version);
    }
    return edits;
  }

  private async send(edits: Map<string, Version | undefined>): Promise<void> {
    const gone = [...edits].flatMap(([path, version]) => (version ? [] : Buffer.from(`${path}\0`, 'latin1')));
    const written = [...edits].flatMap(([path, version]) => (version ? entryOf(path, version) : []));
    if (gone.length > 0) await this.run(REMOVE, Readable.from(gone));
    if (written.length > 0) await this.run(UNPACK, tarOf(Readable.from([written])));
    await (await PendingChanges.of(this.server.client, this.sessionId)).noteSent(this.folder, edits);
  }

  private async run(command: string[], input: AsyncIterable<Buffer>): Promise<void> {
    const visit = await VisitSocket.openOn(this.server, this.sessionId, { type: 'run', command });
    void visit.sendInput(input);
    await buffer(stdoutOf(visit));
  }

  private save(state: MirrorState): void {
    this.state = state;
    saveMirrorState(this.folder.root, this.sessionId, state);
  }
}

function entryOf(path: string, { kind, content }: Version): TarEntry {
  const bytes = content.toString('latin1');
  if (kind === 'link') return { type: 'link', path, target: bytes };
  return { type: 'made', path, content: bytes, mode: kind === 'executable' ? 0o755 : 0o644 };
}
