import { lstatSync, mkdirSync, readdirSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { basename, join, posix, sep } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { err, withProgress } from '../client/terminal.js';
import { EXIT, Failure } from '../exit.js';
import { asBytes } from '../folder/git.js';
import { type TarEntry, tarOf } from '../folder/tar.js';
import { safe, safeLine } from '../safe-text.js';
import { unpackCopy } from './unpack-copy.js';
import { type HandFlags, VisitSocket } from './visit-socket.js';

const IN_SESSION = /^(sesn_\w+|last):(.*)$/s;
/** Such a path stands for what its folder holds. */
const CONTENTS = /(^|\/)\.\.?\/*$|^\/+$/;

interface SandboxPath {
  session: string;
  path: string;
}

export async function copy(source: string, target: string, flags: HandFlags): Promise<void> {
  const [from, to] = [sandboxPathIn(source), sandboxPathIn(target)];
  if (from && !to) return download(from, target, flags);
  if (to && !from) return upload(source, to, flags);
  throw new Failure(
    'Write one of the two paths as SESSION:PATH, such as last:/workspace/report.md, and the other as a path on this machine.',
    EXIT.usage,
  );
}

function sandboxPathIn(given: string): SandboxPath | undefined {
  const [, session, path] = IN_SESSION.exec(given) ?? [];
  return session === undefined ? undefined : { session, path: path || '.' };
}

async function upload(source: string, { session, path }: SandboxPath, flags: HandFlags): Promise<void> {
  if (!statSync(source, { throwIfNoEntry: false }))
    throw new Failure(`There is no file or folder ${source}.`, EXIT.notFound);
  const real = realpathSync(source, 'buffer');
  const isContents = CONTENTS.test(source);
  const entries = isContents ? entriesIn(real, '.') : entriesAt(real, asBytes(basename(source)));
  const visit = await VisitSocket.open(session, flags, {
    type: 'upload',
    path: isContents ? `${path}/` : path,
  });
  void visit.sendInput(tarOf(Readable.from([entries])));
  await withProgress('Copying', () => buffer(stdoutOf(visit)));
}

async function download({ session, path }: SandboxPath, target: string, flags: HandFlags): Promise<void> {
  const name = CONTENTS.test(path) ? undefined : posix.basename(path);
  if (target.endsWith(sep)) mkdirSync(target, { recursive: true });
  const present = statSync(target, { throwIfNoEntry: false });
  if (present && !present.isDirectory() && !present.isFile())
    throw new Failure(
      `${target} is neither a file nor a folder. To print a file, use \`exec -- cat\`.`,
      EXIT.usage,
    );
  const real = present?.isDirectory() ? realpathSync(target) : target;
  const root = present?.isDirectory() && name !== undefined ? join(real, name) : real;
  const visit = await VisitSocket.open(session, flags, { type: 'download', path: name ? path : `${path}/.` });
  await withProgress('Copying', () => unpackCopy(stdoutOf(visit), name, root));
}

/** Fails at its end, if the command did. */
export async function* stdoutOf(visit: VisitSocket): AsyncGenerator<Buffer> {
  let complaint = '';
  for await (const { stream, bytes } of visit.output()) {
    if (stream === 'stdout') yield bytes;
    else complaint = (complaint + bytes.toString()).slice(0, 4000);
  }
  if (visit.exitCode !== 0) throw new Failure(`The copy failed. ${complaint.trim()}`);
  if (complaint) err.line(safe(complaint.trim()));
}

/** Links go as links. */
function* entriesAt(source: Buffer, path: string): Generator<TarEntry> {
  const stats = lstatSync(source);
  if (stats.isFile()) yield { type: 'file', path, source };
  else if (stats.isSymbolicLink()) yield { type: 'link', path, target: readlinkSync(source, 'latin1') };
  else if (!stats.isDirectory())
    err.line(`Left out ${safeLine(source.toString())}, which is no file, folder or link.`);
  else {
    yield { type: 'folder', path };
    yield* entriesIn(source, path);
  }
}

function* entriesIn(folder: Buffer, path: string): Generator<TarEntry> {
  for (const name of readdirSync(folder, 'buffer'))
    yield* entriesAt(Buffer.concat([folder, Buffer.from(sep), name]), `${path}/${name.toString('latin1')}`);
}
