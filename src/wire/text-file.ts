import { getEncoding } from 'encoding-sniffer/sniffer';

/** A text file as people save it: in UTF-8, or with a byte-order mark, and any line ends. Gives nothing if it is not one. */
export function decodeTextFile(bytes: Uint8Array): string | undefined {
  const encoding = getEncoding(bytes, { transportLayerEncodingLabel: 'utf-8' });
  try {
    const text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
    return text.includes('\0') ? undefined : text.replace(/\r\n?/g, '\n');
  } catch {
    return undefined;
  }
}
