// The layout of SQLite's write-ahead log: https://www.sqlite.org/fileformat2.html#walformat

const [HEADER_BYTES, FRAME_HEADER_BYTES] = [32, 24];

/** The start of a log, up to the commit in frame number `count`. Nothing, unless every checksum so far is right. */
export function intactFrames(log: Buffer, count: number): Buffer | undefined {
  if (count === 0) return Buffer.alloc(0);
  if (log.length < HEADER_BYTES) return undefined;
  const frameBytes = FRAME_HEADER_BYTES + log.readUInt32BE(8);
  const end = HEADER_BYTES + count * frameBytes;
  if (log.length < end || frameBytes % 8 !== 0) return undefined;

  const isBigEndian = log.readUInt32BE(0) % 2 === 1;
  const word = (at: number): number => (isBigEndian ? log.readUInt32BE(at) : log.readUInt32LE(at));
  let [first, second] = [0, 0];
  const add = (from: number, to: number): void => {
    for (let at = from; at < to; at += 8) {
      first = (first + word(at) + second) >>> 0;
      second = (second + word(at + 4) + first) >>> 0;
    }
  };

  add(0, HEADER_BYTES - 8);
  for (let frame = HEADER_BYTES; frame < end; frame += frameBytes) {
    add(frame, frame + 8);
    add(frame + FRAME_HEADER_BYTES, frame + frameBytes);
    if (first !== log.readUInt32BE(frame + 16) || second !== log.readUInt32BE(frame + 20)) return undefined;
  }
  const endsInCommit = log.readUInt32BE(end - frameBytes + 4) > 0;
  return endsInCommit ? log.subarray(0, end) : undefined;
}
