// Loads the built package's files of code, each with the bytecode that the build saved for it. Compiling them
// would be a third of a start, and Node 20 has no cache of its own.

import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, join } from 'node:path';
import { Script } from 'node:vm';
import { crc32 } from 'node:zlib';

const CHECKSUM_BYTES = 4;

/** By path. */
export const loaded = new Map<string, { script: Script; exports: unknown }>();

/** Runs a CommonJS file once, and gives its exports. The files beside it are loaded in the same way. */
export function load(file: string): unknown {
  const known = loaded.get(file);
  if (known) return known.exports;
  const module = { script: compile(file), exports: {} };
  loaded.set(file, module);
  try {
    module.script.runInThisContext()(module.exports, requireFrom(file), module, file, dirname(file));
  } catch (error) {
    loaded.delete(file);
    throw error;
  }
  return module.exports;
}

/** The name is saved with the bytecode, and shows in stack traces. So it holds no folder of the machine that built it. */
export function compile(file: string): Script {
  const text = readFileSync(file);
  // Joining copies. In a template, V8 would keep the whole path that the name was cut from.
  const filename = ['cuttle/dist/code', basename(file)].join('/');
  return new Script(text.toString('latin1'), { filename, cachedData: savedBytecode(file, text) });
}

export function bytecodeFile(file: string): string {
  return `${file}.${process.version}-${process.platform}-${process.arch}.bin`;
}

/** What a file of bytecode ends with. V8 itself would run bytecode that is damaged, or is of another text as long. */
export function checksum(text: Buffer, bytecode: Buffer): Buffer {
  const sum = Buffer.alloc(CHECKSUM_BYTES);
  sum.writeUInt32BE(crc32(bytecode, crc32(text)));
  return sum;
}

/** V8 compiles the text after all if this was made with other flags. */
export function savedBytecode(file: string, text: Buffer): Buffer | undefined {
  if (!existsSync(bytecodeFile(file))) return undefined;
  const saved = readFileSync(bytecodeFile(file));
  const bytecode = saved.subarray(0, -CHECKSUM_BYTES);
  return checksum(text, bytecode).equals(saved.subarray(-CHECKSUM_BYTES)) ? bytecode : undefined;
}

function requireFrom(file: string): NodeJS.Require {
  const outside = createRequire(file);
  return Object.assign((name: string): unknown => {
    if (!name.startsWith('./')) return outside(name);
    const other = join(dirname(file), name);
    if (!name.startsWith('./deferred-')) return load(other);
    // The bundle reads an export where it uses it, and not before.
    return new Proxy({}, { get: (_, key) => Reflect.get(Object(load(other)), key) });
  }, outside);
}
