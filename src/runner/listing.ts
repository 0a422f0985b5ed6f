// What the runner remembers of one folder. A workspace can hold a million files, so entries are packed into arrays.

export interface Entry {
  ctime: number;
  mtime: number;
  size: number;
  inode: number;
  mode: number;
  /** How many names it has. A folder has one. */
  links: number;
  /** This name's share of what it takes on disk. */
  bytes: number;
  /** Set for a folder. */
  listing?: Listing;
}

const [CTIME, MTIME, SIZE, INODE, MODE, LINKS, BYTES, FIELDS] = [0, 1, 2, 3, 4, 5, 6, 7];

/** It never changes, so one scan shares with the last every folder in which nothing happened. */
export class Listing {
  static readonly EMPTY = new Listing([], new Float64Array(), [], false);

  /** These three cover the folders within it too. */
  readonly bytes: number = 0;
  readonly count: number = 0;
  readonly hasHardLinks: boolean = false;

  private constructor(
    /** In order. */
    readonly names: readonly string[],
    private readonly numbers: Float64Array,
    private readonly listings: readonly (Listing | undefined)[],
    /** Whether the folder has just these names for as long as its metadata stays the same. */
    readonly isCertain: boolean,
  ) {
    for (let row = 0; row < names.length; row++) {
      const inner = listings[row];
      this.bytes += this.number(row, BYTES) + (inner?.bytes ?? 0);
      this.count += 1 + (inner?.count ?? 0);
      this.hasHardLinks ||= inner?.hasHardLinks ?? this.number(row, LINKS) > 1;
    }
  }

  get(name: string): Entry | undefined {
    const row = this.rowFor(name);
    if (this.names[row] !== name) return undefined;
    return {
      ctime: this.number(row, CTIME),
      mtime: this.number(row, MTIME),
      size: this.number(row, SIZE),
      inode: this.number(row, INODE),
      mode: this.number(row, MODE),
      links: this.number(row, LINKS),
      bytes: this.number(row, BYTES),
      listing: this.listings[row],
    };
  }

  /** The paths of all the folders within it. */
  *folders(prefix = ''): Generator<string> {
    for (const [row, inner] of this.listings.entries()) {
      if (!inner) continue;
      yield prefix + this.names[row];
      yield* inner.folders(`${prefix}${this.names[row]}/`);
    }
  }

  /** A name with no entry is removed. */
  edited(edits: ReadonlyMap<string, Entry | undefined>, isCertain: boolean): Listing {
    if (edits.size === 0)
      return isCertain === this.isCertain
        ? this
        : new Listing(this.names, this.numbers, this.listings, isCertain);

    let length = this.names.length;
    for (const [name, entry] of edits)
      length += Number(entry !== undefined) - Number(this.names[this.rowFor(name)] === name);
    const names = new Array<string>(length);
    const listings = new Array<Listing | undefined>(length);
    const numbers = new Float64Array(length * FIELDS);

    let [from, to] = [0, 0];
    const keepUntil = (end: number): void => {
      if (from < end) numbers.set(this.numbers.subarray(from * FIELDS, end * FIELDS), to * FIELDS);
      for (; from < end; from++, to++) {
        names[to] = this.names[from] ?? '';
        listings[to] = this.listings[from];
      }
    };
    for (const name of [...edits.keys()].sort()) {
      keepUntil(this.rowFor(name));
      if (this.names[from] === name) from++;
      const entry = edits.get(name);
      if (!entry) continue;
      const { ctime, mtime, size, inode, mode, links, bytes } = entry;
      numbers.set([ctime, mtime, size, inode, mode, links, bytes], to * FIELDS);
      names[to] = name;
      listings[to++] = entry.listing;
    }
    keepUntil(this.names.length);
    return new Listing(names, numbers, listings, isCertain);
  }

  private number(row: number, field: number): number {
    return this.numbers[row * FIELDS + field] ?? 0;
  }

  /** Where the name is, or would go. */
  private rowFor(name: string): number {
    let [low, high] = [0, this.names.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.names[middle] ?? '') < name) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
