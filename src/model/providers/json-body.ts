/** An escaped backslash, or else the escape of NUL or of half a surrogate pair. */
const ESCAPES = /\\(?:\\|u(0000|d[89a-f][0-9a-f]{2}))/g;

/** JSON that every provider can read. The log keeps such characters; the model sees U+FFFD. */
export function jsonBody(value: unknown): string {
  return readableJson(JSON.stringify(value));
}

export function readableJson(json: string): string {
  return json.includes('\\u')
    ? json.replace(ESCAPES, (whole, refused) => (refused ? '\ufffd' : whole))
    : json;
}
