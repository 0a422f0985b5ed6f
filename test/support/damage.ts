import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** Flips one bit of the first blob that holds some text. */
export function flipBitOf(text, { dataDir }) {
  const paths = readdirSync(join(dataDir, 'blobs')).map((name) => join(dataDir, 'blobs', name));
  const path = paths.find((each) => readFileSync(each).includes(text));
  const bytes = readFileSync(path);
  bytes[bytes.indexOf(text)] ^= 1;
  writeFileSync(path, bytes);
}
