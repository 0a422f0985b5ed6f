import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import * as z from 'zod';
import { invalid } from '../../wire/errors.js';

const PACKAGE = '@openai/codex';
/** Both of its protocols are experimental, so no other version will do. */
const VERSION = '0.177.4';

const manifest = z.object({ version: z.string() });

/** The folder of Codex's programs. Throws if the right ones are not installed. */
export function findCodex(): string {
  const main = manifestOf(PACKAGE, import.meta.url);
  if (!main) throw needs('a package that this server lacks');
  const { version } = manifest.parse(JSON.parse(readFileSync(main, 'utf8')));
  if (version !== VERSION) throw needs(`version ${VERSION} of its package, and this server has ${version}`);
  const build = manifestOf(`${PACKAGE}-linux-${process.arch}`, main);
  const target = `${process.arch === 'arm64' ? 'aarch64' : 'x86_64'}-unknown-linux-musl`;
  const folder = build && join(dirname(build), 'vendor', target);
  if (!(folder && existsSync(folder))) throw needs("Linux, and its package's optional dependency for that");
  return folder;
}

function manifestOf(name: string, from: string): string | undefined {
  try {
    return createRequire(from).resolve(`${name}/package.json`);
  } catch {
    return undefined;
  }
}

function needs(what: string): Error {
  return invalid(
    `metadata.cuttle.harness: "codex" needs ${what}. Install it beside Cuttle, and restart: npm install --save-exact ${PACKAGE}@${VERSION}`,
  );
}
