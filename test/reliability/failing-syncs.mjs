// Loaded into a server. Once its log holds the words in FAIL_SYNCS_AFTER, syncs fail until the file `mended` is beside that.

import { existsSync, readFileSync, readlinkSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { dirname, join } from 'node:path';

const sample = await open(import.meta.filename);
const handles = Object.getPrototypeOf(sample);
const { datasync } = handles;
await sample.close();

handles.datasync = async function () {
  const path = readlinkSync(`/proc/self/fd/${this.fd}`);
  const isFailing =
    path.endsWith('-wal') &&
    readFileSync(path).includes(process.env.FAIL_SYNCS_AFTER) &&
    !existsSync(join(dirname(path), 'mended'));
  if (isFailing) throw new Error('EIO: i/o error, fdatasync');
  return datasync.call(this);
};
