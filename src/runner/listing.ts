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

/** A listing as plain data. */
export type PackedListing = [
  names: readonly string[],
  numbers: Float64Array,
  listings: (PackedListing | undefined)[],
  isCertain: boolean,
];

/** It never changes, so one scan shares with the last every folder in which nothing happened. */
export class Listing {
  static readonly EMPTY = new Listing([], new Float64Array(), [], false);

  /** These cover the folders within it too. */
  readonly bytes: number = 0;
  readonly count: number = 0;
  /** The range of its files' inodes, by their low 32 bits. */
  private readonly lowest: number = 2 ** 32;
  private readonly highest: number = 0;

  private constructor(
    /** In order. */
    readonly names: readonly string[],
    private readonly numbers: Float64Array,
    /** Empty if it has no folders. */
    private readonly listings: readonly (Listing | undefined)[],
    /** Whether the folder has just these names for as long as its metadata stays the same. */
    readonly isCertain: boolean,
  ) {
    for (let row = 0; row < names.length; row++) {
      const inner = listings[row];
      this.bytes += this.number(row, BYTES) + (inner?.bytes ?? 0);
      this.count += 1 + (inner?.count ?? 0);
      const inode = this.number(row, INODE) >>> 0;
      this.lowest = Math.min(this.lowest, inner?.lowest ?? inode);
      this.highest = Math.max(this.highest, inner?.highest ?? inode);
    }
  }

  static unpack([names, numbers, listings, isCertain]: PackedListing): Listing {
    const inner = listings.map((packed) => packed && Listing.unpack(packed));
    // A copy, since a view would keep alive all that it was read from.
    return new Listing(names, numbers.slice(), inner, isCertain);
  }

  pack(): PackedListing {
    return [this.names, this.numbers, this.listings.map((inner) => inner?.pack()), this.isCertain];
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

  /** All within it that is not a folder. */
  *files(prefix = ''): Generator<[path: string, entry: Entry]> {
    for (const name of this.names) {
      const entry = this.get(name);
      if (entry?.listing) yield* entry.listing.files(`${prefix}${name}/`);
      else if (entry) yield [prefix + name, entry];
    }
  }

  /** The paths of the files within it whose inodes have these low 32 bits. */
  pathsOf(inodes: ReadonlySet<number>): string[] {
    const sorted = Uint32Array.from(inodes).sort();
    const paths: string[] = [];
    const search = (listing: Listing, prefix: string): void => {
      for (let row = 0; row < listing.names.length; row++) {
        const inner = listing.listings[row];
        if (!inner) {
          if (inodes.has(listing.number(row, INODE) >>> 0)) paths.push(prefix + listing.names[row]);
        } else if ((sorted[placeOf(inner.lowest, sorted)] ?? Number.POSITIVE_INFINITY) <= inner.highest) {
          search(inner, `${prefix}${listing.names[row]}/`);
        }
      }
    };
    search(this, '');
    return paths;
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
    return new Listing(names, numbers, listings.some(Boolean) ? listings : Listing.EMPTY.listings, isCertain);
  }

  private number(row: number, field: number): number {
    return this.numbers[row * FIELDS + field] ?? 0;
  }

  private rowFor(name: string): number {
    return placeOf(name, this.names);
  }
}

/** Where the value is, or would go. */
function placeOf<Value extends string | number>(value: Value, sorted: ArrayLike<Value>): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sorted[middle] ?? value) < value) low = middle + 1;
    else high = middle;
  }
  return low;
}
