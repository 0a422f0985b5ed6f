// Which ports the sandbox's programs listen on. Linux tells of no change, so the runner looks whenever one is likely.

import { readFile } from 'node:fs/promises';
import { PROXY_PORT } from './protocol.js';

/** However much is printed, one look follows another no sooner than this. */
const SOON_MS = 200;
/** For a program that begins or stops listening without a word. */
const QUIET_MS = 2000;

const LISTENING = /^ *\d+: ([\dA-F]+):([\dA-F]{4}) [\dA-F]+:0000 0A /gm;
/** As the kernel writes them: any address, 127.0.0.1 in either family, and ::1. */
const ON_LOOPBACK = /^(0+|(0{16}FFFF0000)?0100007F|0{24}01000000)$/;

const watchers = new Set<(ports: number[]) => void>();
let nextLook: { timer: NodeJS.Timeout; isSoon: boolean } | undefined;

async function listeningPorts(): Promise<number[]> {
  const tables = await Promise.all(
    ['tcp', 'tcp6'].map((name) => readFile(`/proc/net/${name}`, 'latin1').catch(() => '')),
  );
  const ports = [...tables.join('').matchAll(LISTENING)]
    .filter(([, address = '']) => ON_LOOPBACK.test(address))
    .map(([, , port = '']) => Number.parseInt(port, 16));
  return [...new Set(ports)].filter((port) => port !== PROXY_PORT).sort((a, b) => a - b);
}

/** `watcher` is given the ports at once, and after each later look. Returns the way to stop. */
export function watchPorts(watcher: (ports: number[]) => void): () => void {
  watchers.add(watcher);
  void look();
  return () => watchers.delete(watcher);
}

/** Says that a call has ended, or that a program has printed. It costs nothing while nobody watches. */
export function portsMayHaveChanged(): void {
  if (watchers.size > 0 && !nextLook?.isSoon) plan(SOON_MS);
}

function plan(ms: number): void {
  clearTimeout(nextLook?.timer);
  nextLook = { timer: setTimeout(look, ms), isSoon: ms === SOON_MS };
}

async function look(): Promise<void> {
  if (watchers.size === 0) {
    nextLook = undefined;
    return;
  }
  plan(QUIET_MS);
  const ports = await listeningPorts();
  for (const watcher of watchers) watcher(ports);
}
