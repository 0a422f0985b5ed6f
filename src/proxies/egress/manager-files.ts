// What package managers' own files say. A parser is loaded only if there is a file for it, and a file that is missing
// or malformed says nothing.

import { readFileSync } from 'node:fs';
import * as z from 'zod';

const text = z.string().optional().catch(undefined);
const table = <Value extends z.ZodType>(value: Value) => z.record(z.string(), value).catch({});

const cargoConfig = z.object({
  source: table(z.object({ 'replace-with': text, registry: text })),
  registries: table(z.object({ index: text })),
});

const mavenMirror = z.object({ id: text, mirrorOf: text, url: text, blocked: text });
const mavenSettings = z.object({
  settings: z.object({ mirrors: z.object({ mirror: z.array(mavenMirror) }) }),
});

/** Its values are XML text, with their entities as they were written. */
export type MavenMirror = z.output<typeof mavenMirror>;

export function read(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}

async function parsed<Value>(
  source: string,
  schema: z.ZodType<Value>,
  parse: () => Promise<unknown>,
): Promise<Value | undefined> {
  return source === '' ? undefined : schema.safeParse(await parse().catch(() => {})).data;
}

function parsedIni<Value>(source: string, schema: z.ZodType<Value>): Promise<Value | undefined> {
  return parsed(source, schema, async () => (await import('ini')).parse(source));
}

export async function npmRegistry(path: string): Promise<string | undefined> {
  return (await parsedIni(read(path), z.object({ registry: text })))?.registry;
}

export async function goProxy(path: string): Promise<string | undefined> {
  return (await parsedIni(inNpmDialect(read(path)), z.object({ GOPROXY: text })))?.GOPROXY;
}

/** What holds for `pip install`. A later file wins. */
export async function pipSettings(paths: string[]): Promise<Record<string, string | undefined>> {
  const source = paths.map(read).filter(Boolean).join('\n');
  const sections = await parsedIni(
    inNpmDialect(source),
    z.object({ global: table(text), install: table(text) }),
  );
  return { ...sections?.global, ...sections?.install };
}

/**
 * The library reads npm's INI. In pip's, a list goes on over indented lines, `name_a: b` means `name-a = b`, and a `;` or a `#`
 * in a value begins no comment. Cutting a URL there would turn the start of its login into a host.
 */
function inNpmDialect(source: string): string {
  return source
    .replace(/\r?\n[ \t]+(?=https?:)/g, ' ')
    .replace(
      /^[ \t]*([\w-]+)[ \t]*[=:](.*)/gm,
      (_, name: string, value: string) => `${name.replaceAll('_', '-')}=${JSON.stringify(value)}`,
    );
}

/** The index that replaces crates.io. */
export async function cargoIndex(paths: string[]): Promise<string | undefined> {
  const source = paths.map(read).find(Boolean) ?? '';
  const config = await parsed(source, cargoConfig, async () => (await import('smol-toml')).parse(source));
  const name = config?.source['crates-io']?.['replace-with'] ?? '';
  return config?.source[name]?.registry ?? config?.registries[name]?.index;
}

export async function mavenMirrors(path: string): Promise<MavenMirror[]> {
  const source = read(path);
  const file = await parsed(source, mavenSettings, async () => {
    const { XMLParser } = await import('fast-xml-parser');
    const options = {
      parseTagValue: false,
      processEntities: false,
      isArray: (name: string) => name === 'mirror',
    };
    return new XMLParser(options).parse(source);
  });
  return file?.settings.mirrors.mirror ?? [];
}
