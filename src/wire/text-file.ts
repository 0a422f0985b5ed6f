/** The longest byte-order mark. Beyond it the library would look for HTML's own declarations. */
const MARK_BYTES = 3;

/** A text file as people save it: in UTF-8, or with a byte-order mark, and any line ends. Gives nothing if it is not one. */
export async function decodeTextFile(bytes: Uint8Array): Promise<string | undefined> {
  const text = decodeAs('utf-8', bytes) ?? decodeAs(await markedEncoding(bytes), bytes);
  return text?.includes('\0') ? undefined : text?.replace(/\r\n?/g, '\n');
}

function decodeAs(encoding: string, bytes: Uint8Array): string | undefined {
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    return undefined;
  }
}

async function markedEncoding(bytes: Uint8Array): Promise<string> {
  const { getEncoding } = await import('encoding-sniffer/sniffer');
  return getEncoding(bytes, { maxBytes: MARK_BYTES, defaultEncoding: 'utf-8' });
}
