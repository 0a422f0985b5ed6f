// Files travel between the runner and the server as a stream of records: two lengths, JSON, and raw bytes.

/** A file's content is cut into pieces of this size, so a file that grows stores only its new end. */
export const CHUNK_BYTES = 1024 * 1024;
const MAX_HEADER_BYTES = 64 * 1024;
const LENGTHS_BYTES = 8;
const WRITE_BYTES = 256 * 1024;

/** The ids of a user and a group, in the machine. */
export type Owner = [user: number, group: number];

/** Paths and link targets are bytes, one to a character, since a name need not be UTF-8. */
interface Described {
  /** Begins with the name of one of the saved folders. */
  path: string;
  mode: number;
  mtime: number;
  /** Unset for the usual one, which is root in the system and the agent elsewhere. */
  owner?: Owner;
}

export type FileRecord =
  /** The first record of a scan that lists everything, and not just what changed. */
  | { type: 'reset' }
  /** One that `replaces` the system's own folder has none of that one's contents. */
  | ({ type: 'folder'; replaces?: true } & Described)
  /** Something that the system came with, and that was deleted. */
  | ({ type: 'hidden' } & Described)
  | ({ type: 'symlink'; target: string } & Described)
  /** What the saved folders take on disk, whether they hold paths that are too long to be saved, and that no job runs. */
  | { type: 'usage'; bytes: number; tooDeep: boolean; atRest: boolean }
  /**
   * Carries the first chunk. A chunk with no bytes is all zeros. Files with the same `link` are one
   * file under several names, and one that is the `sameAs` an earlier path carries nothing. A chunk that is
   * `kept` is not sent: the checkpoint that the scan starts from has it at the same path and offset.
   */
  | ({ type: 'file'; size: number; link?: string; sameAs?: string; kept?: true } & Described)
  /** Carries the next chunk of the last file. */
  | { type: 'more'; kept?: true }
  | { type: 'removed'; path: string }
  /** Without this, the stream was cut short. */
  | { type: 'end' };

export type Framed<Header = FileRecord> = [header: Header, body?: Buffer];

export async function* encodeRecords(
  records: AsyncIterable<Framed> | Iterable<Framed>,
): AsyncGenerator<Buffer> {
  let parts: Buffer[] = [];
  let size = 0;
  for await (const [header, body = Buffer.alloc(0)] of records) {
    const json = Buffer.from(JSON.stringify(header));
    const lengths = Buffer.allocUnsafe(LENGTHS_BYTES);
    lengths.writeUInt32BE(body.length, lengths.writeUInt32BE(json.length));
    parts.push(lengths, json, body);
    size += LENGTHS_BYTES + json.length + body.length;
    if (size < WRITE_BYTES && header.type !== 'end') continue;
    yield Buffer.concat(parts);
    [parts, size] = [[], 0];
  }
}

/** `read` checks each header, where the writer is not trusted. Throws unless the stream has an `end`. */
export async function* decodeRecords(
  stream: AsyncIterable<Buffer>,
  read: (json: string) => FileRecord,
): AsyncGenerator<Required<Framed>> {
  let waiting: Buffer[] = [];
  let size = 0;
  let needed = LENGTHS_BYTES;
  let ended = false;
  for await (const chunk of stream) {
    waiting.push(chunk);
    size += chunk.length;
    if (size < needed) continue;
    let bytes = Buffer.concat(waiting);
    for (needed = LENGTHS_BYTES; bytes.length >= needed; needed = LENGTHS_BYTES) {
      const [headerSize, bodySize] = [bytes.readUInt32BE(0), bytes.readUInt32BE(4)];
      if (ended || headerSize > MAX_HEADER_BYTES || bodySize > CHUNK_BYTES)
        throw new Error('A record is malformed.');
      needed += headerSize + bodySize;
      if (bytes.length < needed) break;
      const header = read(bytes.toString('utf8', LENGTHS_BYTES, needed - bodySize));
      if (header.type === 'end') ended = true;
      else yield [header, bytes.subarray(needed - bodySize, needed)];
      bytes = bytes.subarray(needed);
    }
    [waiting, size] = [[bytes], bytes.length];
  }
  if (!ended) throw new Error('The stream of files was cut short.');
}
