import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { BASE64_ENDING, SETTINGS_DIR } from './protocol.js';

/** Writes those that are not there yet. Every user may read them, whatever the server's umask. */
export function writeSettings(files: Record<string, string>): void {
  const umask = process.umask(0o022);
  try {
    for (const [name, text] of Object.entries(files)) {
      const isBinary = name.endsWith(BASE64_ENDING);
      const path = `${SETTINGS_DIR}/${decodeURIComponent(isBinary ? name.slice(0, -BASE64_ENDING.length) : name)}`;
      if (existsSync(path)) continue;
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, text, isBinary ? 'base64' : 'utf8');
    }
  } finally {
    process.umask(umask);
  }
}
