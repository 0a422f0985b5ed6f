// Shortening text. No cut parts a surrogate pair.

function isInsidePair(text: string, index: number): boolean {
  return (text.codePointAt(index - 1) ?? 0) > 0xffff;
}

export function firstCharacters(text: string, count: number): string {
  return text.slice(0, isInsidePair(text, count) ? count - 1 : count);
}

export function lastCharacters(text: string, count: number): string {
  const start = Math.max(text.length - count, 0);
  return text.slice(isInsidePair(text, start) ? start + 1 : start);
}

/** Shares `total` out. Whoever wants little gets all of it, and the others get equal parts of the rest. */
export function fairShares(wanted: number[], total: number): number[] {
  let left = total;
  for (const [index, size] of wanted.toSorted((a, b) => a - b).entries()) {
    const equalPart = Math.floor(left / (wanted.length - index));
    if (size > equalPart) return wanted.map((want) => Math.min(want, equalPart));
    left -= size;
  }
  return wanted;
}
