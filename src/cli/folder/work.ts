// What `--dir` adds to `run` and `chat`, and the command `sessions apply`.

import { existsSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, sep } from 'node:path';
import type Anthropic from '@anthropic-ai/sdk';
import { foldersAbove } from '../../base/paths.js';
import { shellQuote } from '../../runner/quoting.js';
import type { Keyboard } from '../agent/keyboard.js';
import { bytes } from '../client/format.js';
import { err, out, printJson, withProgress } from '../client/terminal.js';
import { EXIT, type ExitCode, exitOnSignals, Failure } from '../exit.js';
import { safeLine } from '../safe-text.js';
import { printDiff } from '../sessions/diff.js';
import { openSession } from '../sessions/lookup.js';
import { settingsFromFlags } from '../settings.js';
import { noteOrigin } from './ledger.js';
import { type FolderKind, LocalFolder } from './local-folder.js';
import { contentsOf, type FolderContents, upload } from './pack.js';
import { type AppliedFile, asJson, reportOutcomes } from './report.js';
import { type ApplyOptions, PendingChanges } from './session-changes.js';

const SIGNS_OF_A_PROJECT = ['package.json', 'pyproject.toml', 'go.mod', 'Cargo.toml', 'pom.xml', 'Makefile'];
const HISTORIES: Record<FolderKind, string> = {
  top: ', with its history',
  part: ", with this folder's part of the branch's history",
  plain: '',
};
export const INTRODUCTION =
  '/workspace is a copy of my folder, without what git ignores. I will get back the files as you leave them, but not your commits or stashes. So keep my uncommitted changes, and put scratch files and virtual environments elsewhere.';

export interface FolderFlags {
  dir?: string;
  apply?: boolean;
  repo?: string[];
  detach?: boolean;
  json?: boolean;
}

interface Ending {
  /** Work that failed or was cut short is applied only if a person says so. */
  isFinished: boolean;
  /** Set if somebody is there to ask. */
  keyboard?: () => Keyboard;
}

/** A local folder that a session works on a copy of. */
export class FolderWork {
  private constructor(
    private readonly folder: LocalFolder,
    private readonly flags: FolderFlags & { dir: string },
    /** Unset for a session that has its copy already. */
    private readonly contents?: FolderContents,
  ) {}

  /** Refuses what it can before there is a server or a session. */
  static async from({ dir, ...flags }: FolderFlags, isNewSession = true): Promise<FolderWork | undefined> {
    const refuse = (message: string): never => {
      throw new Failure(message, EXIT.usage);
    };
    if (dir === undefined) {
      if (flags.apply) refuse('--apply needs a folder to apply the changes to. Add --dir .');
      if (isNewSession && !flags.repo && isInProject())
        err.line(
          err.paint(
            'yellow',
            "The agent's workspace is empty. To give it a copy of this folder, add --dir .",
          ),
        );
      return undefined;
    }
    if (flags.repo) refuse('--dir and --repo would both fill /workspace. Give one of them.');
    if (flags.apply && flags.detach)
      refuse('--apply cannot go with --detach. Use `cuttle sessions apply` once the work is done.');
    const folder = await LocalFolder.open(dir);
    return new FolderWork(
      folder,
      { ...flags, dir },
      isNewSession ? await contentsOf(folder, dataFolder()) : undefined,
    );
  }

  /** A session that could not be given its copy is deleted. */
  async copyTo(client: Anthropic, sessionId: string): Promise<void> {
    const { folder, contents, flags } = this;
    if (!contents) return;
    try {
      const { size_bytes, event_id } = await withProgress(`Copying ${folder.root}`, () =>
        upload(client, sessionId, contents),
      );
      noteOrigin(folder.root, event_id);
      const copied = `Copied ${folder.root} to /workspace${HISTORIES[folder.kind]} (${bytes(size_bytes)}).`;
      err.line(err.paint('dim', safeLine(copied)));
    } catch (error) {
      await client.beta.sessions.delete(sessionId).catch(() => {});
      throw error;
    }
    if (flags.detach) this.sayHowToApply(sessionId);
  }

  /** For a session's first message. */
  introduce(text: string): string {
    return this.contents ? `${text}\n\n${INTRODUCTION}` : text;
  }

  /** Shows what changed, and applies it if that is wanted. */
  async finish(
    client: Anthropic,
    sessionId: string,
    ending: Ending,
  ): Promise<{ code: ExitCode; applied?: AppliedFile[] }> {
    const { folder, flags } = this;
    const changes = await withProgress('Comparing', () => PendingChanges.of(client, sessionId));
    out.endLine();
    if (!flags.json) await printDiff(client, sessionId, { to: changes.end });
    if (!changes.concern(folder)) return { code: EXIT.ok, applied: flags.apply ? [] : undefined };
    requireOrigin(changes, folder, sessionId);
    if (flags.apply && ending.isFinished) return applyAndReport(changes, folder);
    if (await this.isApproved(ending)) return applyAndReport(changes, folder, { isApproved: true });
    this.sayHowToApply(sessionId);
    return { code: EXIT.ok };
  }

  private async isApproved({ keyboard }: Ending): Promise<boolean> {
    if (this.flags.apply) err.line(err.paint('yellow', 'The work did not finish, so --apply holds back.'));
    const question = `Apply this to ${safeLine(this.folder.root)}, as uncommitted changes? [y/N] `;
    const reply = await keyboard?.().ask(err.paint('bold', question), 'answer');
    return reply?.type === 'text' && /^y(es)?$/i.test(reply.text.trim());
  }

  private sayHowToApply(sessionId: string): void {
    err.line(
      `Your folder is as it was. To get the files as uncommitted changes, without the agent's commits:`,
    );
    err.line(`  ${applyCommand(sessionId, this.flags.dir)}`);
  }
}

export async function applySession(
  given: string,
  flags: { dir: string; again?: boolean; elsewhere?: boolean; json?: boolean },
): Promise<void> {
  exitOnSignals();
  const folder = await LocalFolder.open(flags.dir);
  const { client, session } = await openSession(given);
  if (session.status === 'running')
    err.line(err.paint('yellow', 'The agent is still at work. This is what it has so far.'));
  const changes = await withProgress('Comparing', () => PendingChanges.of(client, session.id));
  if (!flags.elsewhere) requireOrigin(changes, folder, session.id);
  const { code, applied } = await applyAndReport(changes, folder, { again: flags.again });
  if (flags.json) printJson(applied);
  process.exitCode = code;
}

/** `last` and `.` easily name the session of one project and the folder of another. */
function requireOrigin(changes: PendingChanges, folder: LocalFolder, sessionId: string): void {
  const origin = changes.otherOrigin(folder);
  if (origin === undefined) return;
  throw new Failure(
    `Nothing was applied, because this session has a copy of another folder. Use \`${applyCommand(sessionId, origin)}\`. If you do mean ${safeLine(folder.root)}, name that and add --elsewhere.`,
    EXIT.usage,
  );
}

function applyCommand(sessionId: string, dir: string): string {
  return safeLine(
    `cuttle sessions apply ${sessionId} --dir ${/^[\w./-]+$/.test(dir) ? dir : shellQuote(dir)}`,
  );
}

async function applyAndReport(
  changes: PendingChanges,
  folder: LocalFolder,
  options: Pick<ApplyOptions, 'again' | 'isApproved'> = {},
): Promise<{ code: ExitCode; applied: AppliedFile[] }> {
  const outcomes = await withProgress('Applying', () =>
    changes.applyTo(folder, { reserved: [dataFolder()], ...options }),
  );
  return { code: reportOutcomes(outcomes, folder.root), applied: asJson(outcomes) };
}

/** It holds the server's keys, and may lie within a project. */
export function dataFolder(): string {
  const { dataDir } = settingsFromFlags({}, { CUTTLE_DATA_DIR: process.env.CUTTLE_DATA_DIR });
  return existsSync(dataDir) ? realpathSync.native(dataDir) : dataDir;
}

function isInProject(): boolean {
  const places = foldersAbove(process.cwd() + sep).filter((place) => place !== '' && place !== homedir());
  return (
    SIGNS_OF_A_PROJECT.some((name) => existsSync(name)) ||
    places.some((place) => existsSync(join(place, '.git')))
  );
}
